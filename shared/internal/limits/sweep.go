package limits

import (
	"context"
	"errors"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
)

// sweepKey deals with a key whose deadline has passed. It frees the slots that their tasks can no longer use,
// finishes the waking that a crash cut short, and removes the record of a key that is no longer in use.
func (s *Service) sweepKey(ctx context.Context, stored storedKey) (leaseExpired bool, err error) {
	id := idOf(stored.Key)
	r, err := s.newRound(ctx, stored.Value.Version)
	if err != nil {
		return false, err
	}
	unused, halfWoken, err := r.checkHolders(ctx, id, stored.Value.Holders)
	if err != nil {
		return false, err
	}
	hasRows := stored.Value.Waiting > 0
	if !hasRows {
		// A crash may have come between a row and its count.
		rows, err := s.readRows(ctx, id, "", 1)
		if err != nil {
			return false, err
		}
		hasRows = len(rows) > 0
	}
	if !hasRows && stored.Value.Idle(s.backend.Moment(), r.boundsOf(r.set, id, stored.Value)) {
		return false, s.keys.Delete(ctx, stored)
	}
	_, err = s.keys.InTurn(ctx, stored.Key, func() (durable.Committed[slots.Key], error) {
		return s.keys.Commit(ctx, stored, durable.IfExists(func(k *slots.Key) record.Change {
			for _, holder := range unused {
				k.Free(holder.Task, holder.Ticket)
			}
			if hasRows {
				k.Waiting = max(k.Waiting, 1)
			}
			m := s.backend.Moment()
			change := k.Checked(m, r.boundsOf(r.set, id, k))
			if k != stored.Value {
				return k.Touch(m, r.set.Version) // The other writer's work is not checked yet.
			}
			return change
		}))
	})
	if err != nil {
		return false, err
	}
	if hasRows {
		r.wakeLater(id)
	}
	return false, errors.Join(r.admit(ctx, halfWoken), r.wakeAll(ctx))
}

// checkHolders reads the tasks of a key's holders. It returns the slots that they cannot use,
// and those tasks that have a slot and are still parked.
func (r *round) checkHolders(
	ctx context.Context, id keyID, holders []slots.Holder,
) (unused []slots.Holder, halfWoken []*candidate, err error) {
	partitions := make([]string, len(holders))
	for i, holder := range holders {
		partitions[i] = holder.Task
	}
	found, err := r.readTasks(ctx, partitions)
	if err != nil {
		return nil, nil, err
	}
	for i, holder := range holders {
		switch t := found[i].Value; {
		case !stillHolds(t, id, holder, r.now()):
			unused = append(unused, holder)
		case t.Parked() && holder.Ticket == t.Ticket():
			halfWoken = append(halfWoken, newCandidate(found[i], 0))
		}
	}
	return unused, halfWoken, nil
}
