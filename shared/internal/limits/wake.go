package limits

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// maxWakes bounds the batches of one round, for a clock that stands still. An alarm carries on with the rest.
const maxWakes = 2000

func (r *round) needsWaking(id keyID, k *slots.Key) bool {
	bounds := r.boundsOf(r.set, id, k)
	return k.Waiting > 0 && (k.Room(bounds, r.now()) > 0 || k.NeedsAlarm(bounds, r.now()) || k.Version > r.set.Version)
}

// wakeLater notes a key for wakeAll. Lines go first, so that their next tasks are at the keys before those choose among their waiters.
func (r *round) wakeLater(id keyID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case slices.Contains(r.toWake, id):
	case id[:groupLength] == lineGroup:
		r.toWake = slices.Insert(r.toWake, 0, id)
	default:
		r.toWake = append(r.toWake, id)
	}
}

// wakeAll wakes the waiters of the noted keys, for as long as these have room. When its time is up it leaves the rest to alarms.
func (r *round) wakeAll(ctx context.Context) error {
	var errs []error
	for wakes := 0; len(r.toWake) > 0 && ctx.Err() == nil; wakes++ {
		id := r.toWake[0]
		r.toWake = r.toWake[1:]
		if wakes >= maxWakes || (wakes > 0 && r.backend.OutOfTime(ctx)) {
			errs = append(errs, r.setAlarm(ctx, id))
		} else {
			errs = append(errs, r.wake(ctx, id))
		}
	}
	return errors.Join(errs...)
}

// wake judges as many of a key's first waiters as it has room for.
func (r *round) wake(ctx context.Context, id keyID) error {
	// Two wakers in one process would pick the same waiters.
	done, err := r.backend.TakeTurn(ctx, port.Key{Partition: rowPartition(id, 0)})
	if err != nil {
		return err
	}
	defer done()
	stored, err := r.keys.Get(ctx, id.record())
	k := stored.Value
	if err != nil || k == nil || k.Waiting == 0 {
		return err
	}
	if err := r.learn(ctx, k.Version); err != nil {
		return err
	}
	bounds := r.boundsOf(r.set, id, k)
	room := k.Room(bounds, r.now())
	if room == 0 && k.NeedsAlarm(bounds, r.now()) {
		return r.setAlarm(ctx, id)
	}
	if room == 0 {
		return nil
	}
	rows, some, err := r.nextRows(ctx, id, k, room)
	if err == nil && !some {
		return r.noteEmpty(ctx, stored)
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	// A lower priority waits for the next batch, by which time lines have sent up their next tasks.
	rows = slices.DeleteFunc(slices.Clone(rows), func(other *row) bool { return other.position()[0] != rows[0].position()[0] })
	moved, err := r.judgeRows(ctx, rows, id)
	if err == nil && moved {
		r.wakeLater(id)
	}
	return err
}

// noteEmpty records that a key has no waiters. That holds only if the key is unchanged since before its rows were read.
func (r *round) noteEmpty(ctx context.Context, stored storedKey) error {
	_, err := r.keys.Commit(ctx, stored, durable.IfExists(func(k *slots.Key) record.Change {
		if k != stored.Value {
			return record.Change{}
		}
		k.Waiting = 0
		return k.Touch(r.backend.Moment(), r.set.Version)
	}))
	return err
}

// judgeRows judges the tasks of some rows, and reports whether any has left its row. first is their key if they are its first waiters.
func (r *round) judgeRows(ctx context.Context, rows []*row, first keyID) (moved bool, err error) {
	var left leftovers
	var readable []*row
	var partitions []string
	for _, next := range rows {
		if next.Value == nil {
			left.rows = append(left.rows, next)
		} else {
			readable, partitions = append(readable, next), append(partitions, next.Value.Task)
		}
	}
	found, err := r.readTasks(ctx, partitions)
	if err != nil {
		return false, err
	}
	var candidates []*candidate
	byTask := map[string]*candidate{}
	for i, next := range readable {
		if !next.standsFor(found[i].Value) {
			left.rows = append(left.rows, next)
			continue
		}
		c := byTask[partitions[i]]
		if c == nil {
			c = newCandidate(found[i], next.order())
			c.first, byTask[partitions[i]], candidates = first, c, append(candidates, c)
		}
		if c.wait.Row == next.Key.Sort {
			c.rows[0] = next
		} else {
			c.rows = append(c.rows, next)
		}
	}
	err = errors.Join(r.admit(ctx, candidates), r.remove(ctx, left))
	return len(left.rows) > 0 || slices.ContainsFunc(candidates, (*candidate).hasMoved), err
}

// hasMoved reports whether the task has been parked, sent or ended since it was first seen.
func (c *candidate) hasMoved() bool {
	t := c.stored.Value
	return t == nil || !t.WantsClaim() || t.Offer() != c.offer
}
