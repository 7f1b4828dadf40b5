package tasks

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

const (
	// stagingLife is far longer than any request can take to name the blobs that it stored.
	stagingLife = time.Hour
	// removePage is the records removed between looks at the clock.
	removePage = 500
)

// trash is a deadline for what no task's own record answers for: an uploaded
// page, the blobs of a submission that may never land, or an expired task's remains.
type trash struct {
	owner
	// ExpiresAt is the expiry of the task to remove. If it is zero, or the task
	// has been retried since, the task stays and so does all that it owns.
	ExpiresAt rules.Time     `json:"exp,omitzero"`
	Upload    string         `json:"upload,omitzero"`
	Due       rules.Time     `json:"due"`
	Unknown   jsontext.Value `json:",embed"`
}

// marker lets a fan-out's records be found when its task expires. It is written
// before the fan-out is pinned.
type marker struct {
	FanOutID string `json:"fan"`
	// Members counts down as they are removed.
	Members int            `json:"members"`
	Lanes   int            `json:"lanes"`
	Unknown jsontext.Value `json:",embed"`
}

func placeTrash(t *trash) durable.Placement { return durable.Placement{Due: t.Due.UTC()} }

func remainsOf(t *rules.Task) trash { return trash{owner: ownerOf(&t.Spec), ExpiresAt: t.ExpiresAt} }

func (e *Service) discard(ctx context.Context, t trash, after time.Duration) (durable.Stored[trash], error) {
	t.Due = e.now().Add(after)
	return e.trash.Create(ctx, durable.KeyOf(kindTrash, fmt.Sprintf("%s%s#%d", t.Nonce, t.Upload, t.ExpiresAt)), &t)
}

// coverCreation sees that nothing is orphaned, whether or not draft comes to
// replace expired, which may be nil.
func (e *Service) coverCreation(ctx context.Context, draft *rules.Task, hasBlobs bool, expired *rules.Task) (err error) {
	if hasBlobs {
		_, err = e.discard(ctx, trash{owner: ownerOf(&draft.Spec)}, stagingLife)
	}
	if err == nil && expired != nil && expired.Extras {
		_, err = e.discard(ctx, remainsOf(expired), e.backend.Grace)
	}
	return err
}

// remove deletes an expired task and all that it owns.
func (e *Service) remove(ctx context.Context, t *rules.Task) error {
	stored, err := e.discard(ctx, remainsOf(t), 0)
	if err != nil {
		return err
	}
	return e.empty(ctx, stored)
}

func (e *Service) sweepTrash(ctx context.Context, record port.Record) (expired bool, err error) {
	stored, err := e.trash.Decode(record)
	if err != nil {
		return false, err
	}
	return false, e.empty(ctx, stored)
}

// empty may stop part-way, since the trash stays due until it is done.
func (e *Service) empty(ctx context.Context, stored durable.Stored[trash]) (err error) {
	if t := stored.Value; t.Upload != "" {
		err = e.backend.Ports.Blobs.Delete(ctx, uploadKey(t.Upload))
	} else {
		err = e.removeOwned(ctx, t, e.now().Add(sweepBudget))
	}
	if err == nil {
		err = e.backend.Ports.Store.Delete(ctx, stored.Key, stored.Revision)
	}
	return unlessOutOfTime(unlessConflict(err))
}

// removeOwned deletes the task's record first: while that exists, it can be retried.
func (e *Service) removeOwned(ctx context.Context, t *trash, until rules.Time) error {
	store := e.backend.Ports.Store
	current, err := e.tasks.Get(ctx, taskKey(t.TaskID))
	if err != nil {
		return err
	}
	if current.Value != nil && current.Value.Nonce == t.Nonce {
		if t.ExpiresAt == 0 || t.ExpiresAt != current.Value.ExpiresAt {
			return nil
		}
		if err := store.Delete(ctx, current.Key, current.Revision); err != nil {
			return err
		}
	}
	err = e.drain(ctx, t.markerSpan(1), until, func(markers []port.Record) error { return e.removeFanOutPage(ctx, markers[0]) })
	if err == nil {
		err = e.drain(ctx, t.historySpan(removePage), until, func(history []port.Record) error { return e.deleteAll(ctx, history) })
	}
	if err != nil {
		return err
	}
	return e.backend.Ports.Blobs.DeleteFolder(ctx, t.folder())
}

// drain calls shrink with the first page of span until there is none.
func (e *Service) drain(ctx context.Context, span port.Span, until rules.Time, shrink func([]port.Record) error) error {
	for {
		records, err := e.backend.Ports.Store.Range(ctx, span)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := shrink(records); err != nil {
			return err
		}
		if e.now() >= until {
			return errOutOfTime
		}
	}
}

// removeFanOutPage removes a page of a marker's members or, with the last, its lanes and itself.
func (e *Service) removeFanOutPage(ctx context.Context, record port.Record) error {
	stored, err := e.markers.Decode(record)
	if err != nil {
		return err
	}
	mark := stored.Value
	left := max(mark.Members-removePage, 0)
	var keys []port.Key
	for index := left; index < mark.Members; index++ {
		keys = append(keys, memberKey(mark.FanOutID, index))
	}
	for lane := 0; left == 0 && lane < mark.Lanes; lane++ {
		keys = append(keys, laneKey(mark.FanOutID, lane))
	}
	records, err := e.backend.Ports.Store.GetMany(ctx, keys)
	if err == nil {
		err = e.deleteAll(ctx, records)
	}
	if err != nil {
		return err
	}
	if mark.Members = left; left == 0 {
		return e.backend.Ports.Store.Delete(ctx, stored.Key, stored.Revision)
	}
	write, err := e.markers.Replace(stored, mark)
	if err != nil {
		return err
	}
	return e.backend.Commit(ctx, write)
}

func (e *Service) deleteAll(ctx context.Context, records []port.Record) error {
	return e.backend.Each(ctx, len(records), func(i int) error {
		if records[i].Revision == port.Absent {
			return nil
		}
		return e.backend.Ports.Store.Delete(ctx, records[i].Key, records[i].Revision)
	})
}
