package tasks

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
)

const (
	// stagingLife is far longer than any request can take to name the blobs that it stored.
	stagingLife = time.Hour
	// removePage is the records removed between looks at the clock.
	removePage = 500
)

// trash is a record whose deadline removes what no task's own record would: an uploaded page,
// the blobs of a submission that may never be written, or all that an expired task owns.
type trash struct {
	work.Owner
	// ExpiresAt is the expiry of the task to remove. If it is zero, or the task
	// has been retried since, the task stays and so does all that it owns.
	ExpiresAt record.Time `json:"exp,omitzero"`
	// NoBlobs saves the listing of the task's folder, which costs more than all the rest of a removal.
	NoBlobs bool `json:"no_blobs,omitzero"`
	// Upload is the id of an uploaded page. About is nil if format 1 code took the page.
	Upload  string         `json:"upload,omitzero"`
	About   *upload        `json:"about,omitzero"`
	Due     record.Time    `json:"due"`
	Unknown jsontext.Value `json:",embed"`
}

// marker is written before a fan-out starts. It lets the fan-out's records be found when its task expires.
type marker struct {
	FanOutID string `json:"fan"`
	// Members counts down as they are removed.
	Members int `json:"members"`
	Lanes   int `json:"lanes"`
	// Sums holds the hash of each page of items. They are not in the plan, which is written for every member.
	Sums    []string       `json:"sums,omitempty"`
	Unknown jsontext.Value `json:",embed"`
}

func (t *trash) key() port.Key {
	return durable.KeyOf(kindTrash, fmt.Sprintf("%s%s#%d", t.Nonce, t.Upload, t.ExpiresAt))
}

func (t *trash) place() durable.Placement { return durable.Placement{Due: t.Due.UTC()} }

func remainsOf(t *rules.Task) trash {
	return trash{Owner: t.Owner(), ExpiresAt: t.ExpiresAt, NoBlobs: !t.Extras}
}

// discard stores a trash record that is due after the given time.
func (s *Service) discard(ctx context.Context, t trash, after time.Duration) (durable.Stored[trash], error) {
	t.Due = s.now().Add(after)
	return s.trash.Create(ctx, t.key(), &t)
}

// coverCreation comes before a new task is stored. It arranges the removal of the task's blobs, in case
// its record is never written, and of all that the expired task with the same id owns, if there is one.
func (s *Service) coverCreation(ctx context.Context, draft *rules.Task, hasBlobs bool, expired *rules.Task) (err error) {
	if hasBlobs {
		_, err = s.discard(ctx, trash{Owner: draft.Owner()}, stagingLife)
	}
	if err == nil && expired != nil && expired.NeedsSweeper() {
		_, err = s.discard(ctx, remainsOf(expired), s.backend.Grace)
	}
	return err
}

// remove deletes an expired task and all that it owns.
func (s *Service) remove(ctx context.Context, t *rules.Task) error {
	if len(t.Pending) > 0 {
		return nil // Its effects come first, and the sweep has already reported why they failed.
	}
	stored, err := s.discard(ctx, remainsOf(t), 0)
	if err == nil {
		_, err = s.emptyTrash(ctx, stored)
	}
	return err
}

// emptyTrash removes what a trash record names, and then the record. It may stop part-way, since the record stays due.
func (s *Service) emptyTrash(ctx context.Context, stored durable.Stored[trash]) (leaseExpired bool, err error) {
	if t := stored.Value; t.Upload != "" {
		err = s.backend.Ports.Blobs.Delete(ctx, uploadKey(t.Upload))
	} else {
		err = s.removeOwned(ctx, t)
	}
	if durable.IsConflict(err) {
		return false, nil // Another sweeper is at the same work, or the task has been retried.
	}
	if err != nil {
		return false, err
	}
	return false, s.trash.Delete(ctx, stored)
}

// removeOwned deletes a task and all that it owns. The record goes first, because the task can be retried while that exists.
func (s *Service) removeOwned(ctx context.Context, t *trash) error {
	store := s.backend.Ports.Store
	current, err := s.tasks.Get(ctx, taskKey(t.TaskID))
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
	err = s.drain(ctx, ownedSpan(t.Owner, markerSection, 1), s.removeFanOutPage)
	if err == nil {
		// All that is left under the task's nonce: its history, its steps and the keys of its signals.
		err = s.drain(
			ctx,
			port.Span{Partition: current.Key.Partition, After: t.Nonce + "#", Before: t.Nonce + "$", Limit: removePage},
			s.backend.DeleteAll,
		)
	}
	if err != nil || t.NoBlobs {
		return err
	}
	return s.backend.Ports.Blobs.DeleteFolder(ctx, t.Folder())
}

// drain calls remove with the first records of span, again and again, until there are none.
func (s *Service) drain(ctx context.Context, span port.Span, remove func(context.Context, []port.Record) error) error {
	for {
		records, err := s.backend.Ports.Store.Range(ctx, span)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := remove(ctx, records); err != nil {
			return err
		}
		if s.backend.OutOfTime(ctx) {
			return durable.ErrOutOfTime
		}
	}
}

// removeFanOutPage removes a page of a marker's members or, with the last, its lanes and itself.
func (s *Service) removeFanOutPage(ctx context.Context, markers []port.Record) error {
	stored, err := s.markers.Decode(markers[0])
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
	records, err := s.backend.Ports.Store.GetMany(ctx, keys)
	if err == nil {
		err = s.backend.DeleteAll(ctx, records)
	}
	if err != nil {
		return err
	}
	if left == 0 {
		return s.markers.Delete(ctx, stored)
	}
	_, err = s.markers.Commit(ctx, stored, durable.IfExists(func(mark *marker) record.Change {
		mark.Members = min(mark.Members, left)
		return record.Write()
	}))
	return err
}
