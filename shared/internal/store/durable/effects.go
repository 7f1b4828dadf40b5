package durable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// outboxOf returns the outbox that a record embeds, or an empty one if it has none.
func outboxOf[T any](value *T) *record.Outbox {
	if holder, has := any(value).(interface{ Effects() *record.Outbox }); has && value != nil {
		return holder.Effects()
	}
	return &noOutbox
}

// noOutbox stands in for the outbox of a kind that has none. It is never changed.
var noOutbox record.Outbox

// fillOutbox adds the effects that must be stored to the outbox, and returns all the effects, now with their ids.
func (b *Backend) fillOutbox(outbox *record.Outbox, effects []record.Effect) []record.Effect {
	for i := range effects {
		if !effects[i].Stored() {
			continue
		}
		if outbox == &noOutbox {
			panic("a rule asked for a stored effect, but its record embeds no record.Outbox")
		}
		effects[i].ID = b.NewNonce()[:8]
		outbox.Add(b.Moment(), effects[i])
	}
	return effects
}

// Follow carries out the effects of changes that were committed, and updates each to its record's
// latest state. Their messages go in one call for each queue. Whatever fails is still covered by a deadline.
func (t table[T]) Follow(ctx context.Context, changes ...*Committed[T]) error {
	sendErr := t.dispatch(ctx, changes)
	if sendErr == nil {
		sendErr = t.recordBackloggedSends(ctx, changes)
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *Committed[T]) bool {
		return !slices.ContainsFunc(c.Effects, func(e record.Effect) bool { return e.Kind != record.DispatchEffect })
	})
	return errors.Join(sendErr, t.backend.Each(ctx, len(changes), func(i int) error {
		c := changes[i]
		// Older effects are left to whoever caused them, unless a new event to the same record must come after them.
		err := t.flushOutbox(ctx, &c.Stored, slices.DeleteFunc(slices.Clone(outboxOf(c.Value).Pending), func(pending record.Effect) bool {
			return !slices.ContainsFunc(c.Effects, func(e record.Effect) bool { return e.Stored() && e.Target() == pending.Target() })
		}))
		if c.Has(record.AdvanceEffect) && c.Value != nil {
			err = errors.Join(err, t.kind.Advance(ctx, c.Stored))
		}
		return err
	}))
}

// FollowUp is Follow for a request, which has succeeded whatever happens to its effects. It
// goes on for a short while if the caller leaves, and only logs what it leaves to the sweeper.
func (t table[T]) FollowUp(ctx context.Context, changes ...*Committed[T]) {
	first := slices.IndexFunc(changes, func(c *Committed[T]) bool { return len(c.Effects) > 0 })
	if first < 0 {
		return
	}
	ctx, cancel := Detach(t.backend.withBudget(ctx, requestBudget))
	defer cancel()
	if err := unlessOutOfTime(t.Follow(ctx, changes...)); err != nil {
		t.backend.Log.WarnContext(ctx, "an effect is left to the sweeper", "record", changes[first].Key.Partition, "error", err)
	}
}

// flushOutbox carries out stored effects, and removes those that succeed from the record's outbox.
// Events to one record go in order, and none is sent until those before it have arrived.
func (t table[T]) flushOutbox(ctx context.Context, stored *Stored[T], effects []record.Effect) error {
	byTarget := map[string][]record.Effect{}
	for _, effect := range effects {
		byTarget[effect.Target()] = append(byTarget[effect.Target()], effect)
	}
	targets, done := slices.Sorted(maps.Keys(byTarget)), map[string]bool{}
	var mu sync.Mutex
	err := t.backend.Each(ctx, len(targets), func(i int) error {
		for _, effect := range byTarget[targets[i]] {
			if err := t.backend.carryOut(ctx, effect); err != nil {
				return err
			}
			mu.Lock()
			done[effect.ID] = true
			mu.Unlock()
		}
		return nil
	})
	if len(done) == 0 {
		return err
	}
	c, removeErr := t.InTurn(ctx, stored.Key, func() (Committed[T], error) {
		return t.Commit(ctx, *stored, IfExists(func(value *T) record.Change { return outboxOf(value).Remove(done) }))
	})
	if removeErr == nil {
		*stored = c.Stored
	}
	return errors.Join(err, removeErr)
}

func (b *Backend) carryOut(ctx context.Context, effect record.Effect) error {
	if b.OutOfTime(ctx) {
		return ErrOutOfTime
	}
	to := port.Key{Partition: effect.To, Sort: mainSort}
	switch receive := b.kinds[kindOf(to)].receive; {
	case effect.Kind == record.RemoveBlobEffect:
		return b.Ports.Blobs.Delete(ctx, effect.Blob)
	case effect.Kind == record.DeliverEffect && receive != nil:
		return receive(ctx, to, effect.Event)
	default:
		return fmt.Errorf("%w: this release does not know its effect %q to %q", ErrUnreadable, effect.Kind, kindOf(to))
	}
}
