package limits

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
)

const (
	reviewPage = 100
	// settleTime is how long after a change every process has the new limits.
	settleTime = durable.DeclarationsCacheLife + 5*time.Second
)

// review is the record of the work that a change to a limit leaves: going through its keys, and waking the waiters that may now start.
// That is done at once, and again when no process can be parking tasks by the old limits.
type review struct {
	Limit string `json:"limit"`
	// ID is new for each change.
	ID string `json:"id"`
	// EveryWaiter is set if the limit's match has changed. A waiter anywhere in a key, or in a line, may then be free of it.
	EveryWaiter bool `json:"every,omitzero"`
	// SettledAt is when the last pass may begin, and LastPass is set once it has.
	SettledAt record.Time    `json:"settled"`
	LastPass  bool           `json:"last,omitzero"`
	Cursor    reviewCursor   `json:"cursor,omitzero"`
	Due       record.Time    `json:"due"`
	Unknown   jsontext.Value `json:",embed"`
}

// reviewCursor is how far a pass has come. The shards of the lines follow those of the limit.
type reviewCursor struct {
	Shard int `json:"shard,omitzero"`
	// Key is the last key that is done, and Row is the last waiter that is done in the key RowOf.
	Key   string `json:"key,omitzero"`
	Row   string `json:"row,omitzero"`
	RowOf keyID  `json:"row_of,omitzero"`
}

// beginReview stores that a limit is changing. Its deadline covers the work from then on.
func (s *Service) beginReview(ctx context.Context, limit string, everyWaiter bool) (durable.Stored[review], error) {
	id := s.backend.NewNonce()
	c, err := s.reviews.Change(ctx, durable.KeyOf(kindReview, groupOf(limit)), func(v *review, _ bool) (record.Change, error) {
		m := s.backend.Moment()
		*v = review{Limit: limit, ID: id, EveryWaiter: everyWaiter || v.EveryWaiter, SettledAt: m.Now.Add(settleTime), Due: m.AfterGrace()}
		return record.Write(), nil
	})
	return c.Stored, err
}

// sweepReview goes on with a review for as long as its budget lasts, and stores how far it came.
func (s *Service) sweepReview(ctx context.Context, stored durable.Stored[review]) (leaseExpired bool, err error) {
	next := *stored.Value
	if next.Cursor == (reviewCursor{}) && s.backend.Moment().Now >= next.SettledAt {
		next.LastPass = true
	}
	r := &round{Service: s}
	if r.set, err = s.declared.Read(ctx); err != nil {
		return false, err
	}
	passErr := r.pass(ctx, &next)
	switch {
	case passErr != nil:
		next.Due = r.now()
	case next.LastPass:
		return false, s.reviews.Delete(ctx, stored)
	default:
		next.Cursor, next.Due = reviewCursor{}, next.SettledAt
	}
	_, err = s.reviews.Commit(ctx, stored, durable.IfExists(func(v *review) record.Change {
		if v.ID != next.ID {
			return record.Change{}
		}
		*v = next
		return record.Write()
	}))
	if errors.Is(passErr, durable.ErrOutOfTime) {
		return false, err
	}
	return false, errors.Join(passErr, err)
}

// pass goes through the keys from the review's cursor on, and moves the cursor as it does.
func (r *round) pass(ctx context.Context, v *review) error {
	// The waiters of a pause go first, so that they take their places at the keys before those choose.
	r.wakeLater(pauseOf(v.Limit))
	if err := r.wakeAll(ctx); err != nil {
		return err
	}
	for cursor := &v.Cursor; cursor.Shard < shards || (v.EveryWaiter && cursor.Shard < 2*shards); {
		group := groupOf(v.Limit)
		if cursor.Shard >= shards {
			group = lineGroup
		}
		keys, next, err := r.readKeys(ctx, group, cursor.Shard%shards, cursor.Key, reviewPage)
		if err != nil {
			return err
		}
		for _, stored := range keys {
			if err := r.reviewKey(ctx, v, stored); err != nil {
				return err
			}
			cursor.Key = stored.Key.Sort
		}
		if cursor.Key = next; next == "" {
			cursor.Shard++
		}
	}
	return nil
}

func (r *round) reviewKey(ctx context.Context, v *review, stored storedKey) error {
	id, cursor := idOf(stored.Key), &v.Cursor
	if stored.Value.Waiting == 0 {
		return nil
	}
	if cursor.RowOf != id {
		cursor.Row, cursor.RowOf = "", id
	}
	for more := v.EveryWaiter; more; {
		if r.backend.OutOfTime(ctx) {
			return durable.ErrOutOfTime
		}
		rows, err := r.readRows(ctx, id, cursor.Row, reviewPage)
		if err == nil {
			_, err = r.judgeRows(ctx, rows, "")
		}
		if err != nil {
			return err
		}
		if more = len(rows) == reviewPage; more {
			cursor.Row = rows[reviewPage-1].Key.Sort
		}
	}
	if r.needsWaking(id, stored.Value) {
		if r.backend.OutOfTime(ctx) {
			return durable.ErrOutOfTime
		}
		r.wakeLater(id)
	}
	return r.wakeAll(ctx)
}
