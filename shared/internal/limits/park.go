package limits

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

const (
	// exactWaiters is how many waiters of a key are counted exactly when the key is listed.
	exactWaiters = 1000
	// pauseSample keeps a pause's record from being written for every task that it parks. Past
	// exactWaiters only one park in this many writes it, and counts for the others too.
	pauseSample = 16
)

// changeTask commits a rule on a candidate's task, unless the task has been claimed, ended, parked or sent since it was first seen.
func (r *round) changeTask(
	ctx context.Context, c *candidate, rule func(*rules.Task, record.Moment) record.Change,
) (committed durable.Committed[rules.Task], err error) {
	stored := c.stored
	if stored.Revision == port.Absent {
		if stored, err = r.tasks.Get(ctx, stored.Key); err != nil {
			return committed, err
		}
	}
	committed, err = r.tasks.Commit(ctx, stored, durable.IfExists(func(t *rules.Task) record.Change {
		if !t.WantsClaim() || t.Offer() != c.offer {
			return record.Change{}
		}
		return rule(t, r.backend.Moment())
	}))
	if err != nil {
		// The write's fate is unknown, so nothing may be taken from the task. Deadlines put it right.
		c.stored.Revision, c.rows, c.held = port.Absent, nil, nil
		return durable.Committed[rules.Task]{}, err
	}
	c.stored = committed.Stored
	return committed, nil
}

// unpark sends the candidates that have waited, and now have their slots, to workers.
func (r *round) unpark(ctx context.Context, candidates []*candidate) error {
	woken := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.blocker != nil || len(c.rows) == 0 })
	changes := make([]*durable.Committed[rules.Task], len(woken))
	for i := range changes {
		changes[i] = &durable.Committed[rules.Task]{}
	}
	err := r.backend.Each(ctx, len(woken), func(i int) (err error) {
		*changes[i], err = r.changeTask(ctx, woken[i], func(t *rules.Task, m record.Moment) record.Change {
			return t.Unpark(m, woken[i].order, r.set.Version)
		})
		return err
	})
	return errors.Join(err, r.tasks.Follow(ctx, changes...))
}

// park makes the blocked candidates wait. It writes their rows, then their keys, and then the tasks.
// So from the moment that a task is parked, whoever makes room at its key also finds it.
func (r *round) park(ctx context.Context, candidates []*candidate) error {
	blocked := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.blocker == nil })
	added := make([]*row, len(blocked))
	err := r.backend.Each(ctx, len(blocked), func(i int) (err error) {
		added[i], err = r.addRow(ctx, blocked[i])
		return err
	})
	if err == nil {
		err = r.countRows(ctx, blocked, added)
	}
	if err != nil {
		return err
	}
	return r.backend.Each(ctx, len(blocked), func(i int) (err error) {
		c := blocked[i]
		if added[i] == nil {
			return r.stay(ctx, c)
		}
		wait := rules.LimitWait{
			Order: c.order, Version: r.set.Version, Limit: c.blocker.blank.Limit, Key: string(added[i].at), Row: added[i].Key.Sort,
		}
		if c.line != nil {
			wait.Line = string(c.line.id)
		}
		c.rows = append(c.rows, added[i])
		_, err = r.changeTask(ctx, c, func(t *rules.Task, m record.Moment) record.Change { return t.Park(m, wait) })
		return err
	})
}

// addRow writes the row in which a blocked candidate is to wait. It returns nil if the task is parked in the right place already.
func (r *round) addRow(ctx context.Context, c *candidate) (_ *row, err error) {
	place, line := c.place(), keyID("")
	if c.line != nil {
		line = c.line.id
	}
	hasSlots := slices.ContainsFunc(c.held, func(id keyID) bool { return id != line })
	if keyID(c.wait.Key) == place.id && keyID(c.wait.Line) == line && !hasSlots {
		own := c.rows[0]
		if own.Value == nil {
			if own.Stored, err = r.waiters.Get(ctx, own.Key); err != nil {
				return nil, err
			}
		}
		if own.Value != nil {
			return nil, r.renewRow(ctx, own)
		}
	}
	added := &row{at: place.id}
	value := &waiter{Task: c.name(), Offer: c.offer, ExpiresAt: r.now().Add(rowLife)}
	if !c.inLine {
		value.Line = line
	}
	added.Stored, err = r.waiters.Create(ctx, rowKey(place.id, c.position()+r.backend.NewNonce()[:6]), value)
	return added, err
}

func (r *round) renewRow(ctx context.Context, own *row) error {
	c, err := r.waiters.Commit(ctx, own.Stored, durable.IfExists(func(w *waiter) record.Change {
		if w.ExpiresAt.Sub(r.now()) > rowLife/2 {
			return record.Change{}
		}
		w.ExpiresAt = r.now().Add(rowLife)
		return record.Write()
	}))
	if err == nil {
		own.Stored = c.Stored
	}
	return err
}

// stay is for a parked task that keeps its place. If its own deadline brought it here, that is moved on.
func (r *round) stay(ctx context.Context, c *candidate) error {
	if c.stored.Value.Due > r.now() {
		return nil
	}
	r.wakeLater(c.place().id)
	_, err := r.changeTask(ctx, c, (*rules.Task).StayParked)
	return err
}

// countRows adds new rows to their keys' counts of waiters. added lines up with blocked, and may hold nil.
func (r *round) countRows(ctx context.Context, blocked []*candidate, added []*row) error {
	parked := map[keyID][]*candidate{}
	for i, c := range blocked {
		if added[i] != nil {
			parked[added[i].at] = append(parked[added[i].at], c)
		}
	}
	return r.changeKeys(ctx, slices.Sorted(maps.Keys(parked)), func(id keyID) (*slots.Key, keyRule) {
		count := len(parked[id])
		sampled := id.isPause() && count < pauseSample
		chosen := sampled && r.backend.Random()%pauseSample == 0
		return &parked[id][0].place().blank, func(k *slots.Key, _ record.Time) bool {
			switch {
			case !sampled || k.Waiting <= exactWaiters:
				k.AddWaiters(count)
			case chosen:
				k.AddWaiters(count * pauseSample)
			default:
				return false
			}
			for _, c := range parked[id] {
				noteQueue(k, c.stored.Value.Queue)
			}
			return true
		}
	})
}

// tidy removes the rows and frees the slots that the candidates' tasks, as last seen, can no longer use.
func (r *round) tidy(ctx context.Context, candidates []*candidate) error {
	var left leftovers
	for _, c := range candidates {
		if len(c.rows)+len(c.held) == 0 {
			continue
		}
		t := c.stored.Value
		for _, own := range c.rows {
			if !own.standsFor(t) {
				left.rows = append(left.rows, own)
			}
		}
		held := c.held
		if c.wait.Line != "" && c.wait.Line != c.wait.Key {
			held = append(held, keyID(c.wait.Line))
		}
		for _, id := range held {
			if holder := (slots.Holder{Task: c.name(), Ticket: c.ticketFor(id)}); !stillHolds(t, id, holder, r.now()) {
				left.addSlot(id, holder)
			}
		}
	}
	return r.remove(ctx, left)
}

// stillHolds reports whether a task, which may be nil, can use a slot that it has in a key or a line.
func stillHolds(t *rules.Task, id keyID, holder slots.Holder, now record.Time) bool {
	if id[:groupLength] != lineGroup {
		return t.HasSlot(string(id), holder.Ticket, now)
	}
	return t != nil && t.Parked() && t.LimitWait().Line == string(id) && t.LimitWait().Key != string(id)
}

// leftovers are rows and slots that their tasks can no longer use.
type leftovers struct {
	rows  []*row
	slots map[keyID][]slots.Holder
}

func (l *leftovers) addSlot(id keyID, holder slots.Holder) {
	if l.slots == nil {
		l.slots = map[keyID][]slots.Holder{}
	}
	l.slots[id] = append(l.slots[id], holder)
}

// remove deletes the rows and frees the slots, with one write for each key.
func (r *round) remove(ctx context.Context, left leftovers) error {
	found := make([]bool, len(left.rows))
	rowsErr := r.backend.Each(ctx, len(left.rows), func(i int) (err error) {
		found[i], err = r.removeRow(ctx, left.rows[i])
		found[i] = found[i] && err == nil
		return err
	})
	gone := map[keyID]int{}
	ids := slices.Collect(maps.Keys(left.slots))
	for i, removed := range left.rows {
		if found[i] && !removed.subtracted {
			gone[removed.at]++
			ids = append(ids, removed.at)
		}
	}
	slices.Sort(ids)
	return errors.Join(rowsErr, r.changeKeys(ctx, slices.Compact(ids), func(id keyID) (*slots.Key, keyRule) {
		return nil, func(k *slots.Key, _ record.Time) bool {
			waiting, holders := k.Waiting, len(k.Holders)
			k.AddWaiters(-gone[id])
			for _, holder := range left.slots[id] {
				k.Free(holder.Task, holder.Ticket)
			}
			return k.Waiting != waiting || len(k.Holders) != holders
		}
	}))
}

// changeKeys is changeKey for several keys. It notes those that then have room for waiters or need an alarm.
func (r *round) changeKeys(ctx context.Context, ids []keyID, change func(keyID) (blank *slots.Key, rule keyRule)) error {
	written := make([]*slots.Key, len(ids))
	err := r.backend.Each(ctx, len(ids), func(i int) (err error) {
		blank, rule := change(ids[i])
		written[i], err = r.changeKey(ctx, r.set, ids[i], blank, rule)
		return err
	})
	for i, k := range written {
		if k != nil && r.needsWaking(ids[i], k) {
			r.wakeLater(ids[i])
		}
	}
	return err
}
