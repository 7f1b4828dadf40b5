package limits

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// candidate is a task that wants to start, while it is judged by the limits.
type candidate struct {
	// stored is the task as last seen. It has no Revision while its Value belongs to a caller, and must then be read before it is changed.
	stored storedTask
	// data is the task's, if that is at hand.
	data jsontext.Value
	// These are from the task as it was first seen.
	ticket, offer string
	wait          rules.LimitWait
	// order is when it began to wait, or begins if it must.
	order int64
	// rows are the rows that it is known to have. first is set if it was woken because it is first at that key.
	rows  []*row
	first keyID

	keys []*keyRef
	line *keyRef
	// blocker is a key that has no room for it. inLine is set if it must wait in its line, and not at the blocker.
	blocker *keyRef
	inLine  bool
	// held names the keys and the line in which it has a slot.
	held []keyID
	// startsAt is when its rates allow its claim, if it may start.
	startsAt record.Time
}

// newCandidate takes the order from the task if it has waited before.
func newCandidate(stored storedTask, order int64) *candidate {
	t := stored.Value
	c := &candidate{stored: stored, ticket: t.Ticket(), offer: t.Offer(), wait: t.LimitWait()}
	if c.order = cmp.Or(c.wait.Order, order); c.wait.Row != "" {
		c.rows = []*row{parkedRow(c.wait)}
	}
	return c
}

func (c *candidate) name() string { return c.stored.Key.Partition }

func (c *candidate) position() string { return positionOf(c.stored.Value.Priority, c.order) }

// ticketFor returns the ticket under which the candidate has a slot in a key.
// A line's slot is kept while the task is parked, so it has none.
func (c *candidate) ticketFor(id keyID) string {
	if id[:groupLength] == lineGroup {
		return ""
	}
	return c.ticket
}

// place returns where the candidate must wait, or nil if it may start.
func (c *candidate) place() *keyRef {
	if c.inLine {
		return c.line
	}
	return c.blocker
}

// round is the work on limits that one request, message or sweep causes.
type round struct {
	*Service
	set *declaredSet
	// toWake holds the keys that may have room for waiters, or need an alarm.
	toWake []keyID
	mu     sync.Mutex // for wakeLater
}

// newRound begins with declared limits of at least the given version.
func (s *Service) newRound(ctx context.Context, version int64) (*round, error) {
	r := &round{Service: s}
	return r, r.learn(ctx, version)
}

// learn reads the declared limits again if a record shows that there are newer ones.
func (r *round) learn(ctx context.Context, version int64) error {
	if r.set != nil {
		version = max(version, r.set.Version)
	}
	set, err := r.declared.AtLeast(ctx, version)
	if err == nil {
		r.set = set
	}
	return err
}

func (r *round) now() record.Time { return r.backend.Moment().Now }

// admit judges candidates by the limits. Each gets a slot in all its keys, or is parked and has none.
// One that has waited and gets its slots is sent to workers. The caller sends the others.
func (r *round) admit(ctx context.Context, candidates []*candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.position(), b.position()) })
	keys, err := r.readKeysOf(ctx, candidates)
	if err != nil {
		return err
	}
	for _, c := range candidates {
		if err := r.plan(ctx, c, keys); err != nil {
			return err
		}
	}
	if err := r.takeSlots(ctx, candidates); err != nil {
		return err
	}
	err = errors.Join(r.unpark(ctx, candidates), r.park(ctx, candidates))
	return errors.Join(err, r.tidy(ctx, candidates))
}

// plannedKey is a copy of a key's record, in which the candidates take slots before any is written.
type plannedKey struct {
	*slots.Key
	// next holds the first waiters, once they have been read.
	next []*row
	read bool
}

// readKeysOf works out the keys and the line of each candidate, and reads them.
func (r *round) readKeysOf(ctx context.Context, candidates []*candidate) (map[keyID]*plannedKey, error) {
	var newest int64
	for _, c := range candidates {
		newest = max(newest, c.wait.Version)
	}
	if err := r.learn(ctx, newest); err != nil {
		return nil, err
	}
	err := r.backend.Each(ctx, len(candidates), func(i int) (err error) {
		c := candidates[i]
		c.keys, err = r.keysOf(ctx, r.set, c.stored.Value, c.data)
		c.line = lineOf(c.keys, c.stored.Value.Priority)
		return err
	})
	if err != nil {
		return nil, err
	}
	keys := map[keyID]*plannedKey{}
	var records []port.Key
	for _, c := range candidates {
		for _, ref := range append(slices.Clip(c.keys), c.line) {
			if ref != nil && keys[ref.id] == nil {
				keys[ref.id], records = &plannedKey{Key: ref.blank.Clone()}, append(records, ref.id.record())
			}
		}
	}
	if len(records) == 0 {
		return keys, nil
	}
	found, err := r.keys.GetMany(ctx, records)
	if err != nil {
		return nil, err
	}
	for _, stored := range found {
		if stored.Value != nil {
			keys[idOf(stored.Key)].Key, newest = stored.Value, max(newest, stored.Value.Version)
		}
	}
	if known := r.set.Version; newest > known {
		if err := r.learn(ctx, newest); err != nil {
			return nil, err
		}
		if r.set.Version > known {
			return r.readKeysOf(ctx, candidates)
		}
	}
	return keys, nil
}

// plan decides whether a candidate may start, and if so takes its slots in the copies of its keys.
func (r *round) plan(ctx context.Context, c *candidate, keys map[keyID]*plannedKey) (err error) {
	for _, ref := range c.keys {
		k := keys[ref.id]
		var open bool
		if k.Holds(c.name(), c.ticket) {
			c.held = append(c.held, ref.id)
			_, open = k.StartsAt(ref.bounds, r.now())
		} else if k.Room(ref.bounds, r.now()) > 0 {
			if open, err = r.isNext(ctx, c, ref.id, k); err != nil {
				return err
			}
		}
		// A task that has a place stays there if it can.
		if !open && (c.blocker == nil || string(ref.id) == c.wait.Key) {
			c.blocker = ref
		}
	}
	// A task that has a slot anywhere has had its turn in its line.
	if c.line != nil && len(c.held) == 0 && !keys[c.line.id].Holds(c.name(), "") {
		next, err := r.isNext(ctx, c, c.line.id, keys[c.line.id])
		if err != nil {
			return err
		}
		if !next {
			c.inLine, c.blocker = true, cmp.Or(c.blocker, c.keys[0])
		}
	}
	if c.blocker == nil {
		for _, ref := range c.keys {
			keys[ref.id].Take(ref.bounds, r.now(), c.name(), c.ticket)
			at, _ := keys[ref.id].StartsAt(ref.bounds, r.now())
			c.startsAt = max(c.startsAt, at)
		}
	}
	return nil
}

// isNext reports whether no waiter of a key comes before the candidate.
func (r *round) isNext(ctx context.Context, c *candidate, id keyID, k *plannedKey) (_ bool, err error) {
	if k.Waiting == 0 || c.first == id {
		return true, nil
	}
	if !k.read {
		if k.next, _, err = r.nextRows(ctx, id, k.Key, 1); err != nil {
			return false, err
		}
		k.read = true
	}
	return len(k.next) == 0 || c.position() <= k.next[0].position(), nil
}

// takeSlots writes what plan decided. A candidate that loses a slot to another process is blocked after all.
// One that is blocked then takes a slot in its line, or else waits in the line.
func (r *round) takeSlots(ctx context.Context, candidates []*candidate) error {
	err := r.take(ctx, candidates, func(c *candidate) []*keyRef {
		if c.blocker != nil {
			return nil
		}
		return c.keys
	}, func(c *candidate, lost *keyRef) { c.blocker = lost })
	if err != nil {
		return err
	}
	return r.take(ctx, candidates, func(c *candidate) []*keyRef {
		if c.blocker == nil || c.line == nil || c.inLine {
			return nil
		}
		return []*keyRef{c.line}
	}, func(c *candidate, _ *keyRef) { c.inLine = true })
}

// take gives each candidate a slot in the keys that it wants, with one write for each key, and calls lose where there is no room.
func (r *round) take(ctx context.Context, candidates []*candidate, wants func(*candidate) []*keyRef, lose func(*candidate, *keyRef)) error {
	refs, takers := map[keyID]*keyRef{}, map[keyID][]*candidate{}
	for _, c := range candidates {
		for _, ref := range wants(c) {
			if !slices.Contains(c.held, ref.id) {
				refs[ref.id], takers[ref.id] = ref, append(takers[ref.id], c)
			}
		}
	}
	ids := slices.Sorted(maps.Keys(refs))
	written := make([]*slots.Key, len(ids))
	err := r.backend.Each(ctx, len(ids), func(i int) (err error) {
		ref := refs[ids[i]]
		written[i], err = r.changeKey(ctx, r.set, ref.id, &ref.blank, func(k *slots.Key, now record.Time) (changed bool) {
			for _, c := range takers[ref.id] {
				if ticket := c.ticketFor(ref.id); !k.Holds(c.name(), ticket) && k.Take(ref.bounds, now, c.name(), ticket) {
					if changed = true; c.rowAt(ref.id) != nil {
						k.AddWaiters(-1)
					}
				}
			}
			return changed
		})
		return err
	})
	if err != nil {
		return err
	}
	for i, id := range ids {
		for _, c := range takers[id] {
			if written[i] == nil || !written[i].Holds(c.name(), c.ticketFor(id)) {
				lose(c, refs[id])
				continue
			}
			c.held = append(c.held, id)
			if own := c.rowAt(id); own != nil {
				own.subtracted = true
			}
		}
	}
	return nil
}

// rowAt returns the candidate's row at a key, or nil.
func (c *candidate) rowAt(id keyID) *row {
	if i := slices.IndexFunc(c.rows, func(r *row) bool { return r.at == id }); i >= 0 {
		return c.rows[i]
	}
	return nil
}
