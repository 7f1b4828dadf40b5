package durable

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

var priorities = map[task.Priority]port.Priority{task.PriorityHigh: port.High, task.PriorityLow: port.Low}

// dispatchOf returns the record.Dispatch that every kind with a Frame embeds.
func dispatchOf[T any](value *T) *record.Dispatch {
	return any(value).(interface{ Dispatching() *record.Dispatch }).Dispatching()
}

// dispatch sends the messages that the changes ask for, in one call for each queue.
func (t table[T]) dispatch(ctx context.Context, changes []*Committed[T]) error {
	var errs []error
	byQueue := map[string][]port.Message{}
	for _, c := range changes {
		i := slices.IndexFunc(c.Effects, func(e record.Effect) bool { return e.Kind == record.DispatchEffect })
		if i < 0 {
			continue
		}
		frame, trace, err := t.kind.Frame(ctx, c.Value)
		message := port.Message{Delay: min(c.Effects[i].Delay, port.MaxDelay), Trace: trace}
		if err == nil {
			frame.Labels[task.LabelMessage] = dispatchOf(c.Value).Label()
			message.Group = Digest(frame.Labels[task.LabelTenantID])
			message.Priority = priorities[task.Priority(frame.Labels[task.LabelPriority])]
			message.Body, err = frame.MarshalJSON()
		}
		if errs = append(errs, err); err == nil {
			queue := frame.Labels[task.LabelQueue]
			byQueue[queue] = append(byQueue[queue], message)
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
		errs = append(errs, t.backend.Ports.Queues.Send(ctx, queue, byQueue[queue]...))
	}
	return errors.Join(errs...)
}

// resend sends the message of a queued record again if its deadline has passed.
// It sends before it writes, because the write says that a send succeeded.
func (t table[T]) resend(ctx context.Context, stored Stored[T]) (Stored[T], error) {
	m := t.backend.Moment()
	notBefore, queued := t.kind.Queued(stored.Value)
	seen := *dispatchOf(stored.Value)
	if !queued || seen.Due == 0 || seen.Due > m.Now {
		return stored, nil
	}
	send := record.Change{Effects: []record.Effect{{Kind: record.DispatchEffect, Delay: max(notBefore.Sub(m.Now), 0)}}}
	if err := t.dispatch(ctx, []*Committed[T]{{stored, send}}); err != nil {
		return stored, err
	}
	return t.recordSent(ctx, stored, seen)
}

// recordBackloggedSends puts off the resend of messages that were just sent for work in a backlog. See record.Dispatch.Backlogged.
func (t table[T]) recordBackloggedSends(ctx context.Context, changes []*Committed[T]) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *Committed[T]) bool {
		return !c.Has(record.DispatchEffect) || !dispatchOf(c.Value).Backlogged
	})
	return t.backend.Each(ctx, len(changes), func(i int) error {
		stored, err := t.Get(ctx, changes[i].Key) // A copy, since the caller still uses the change's value.
		if err == nil {
			_, err = t.recordSent(ctx, stored, *dispatchOf(changes[i].Value))
		}
		return err
	})
}

// recordSent records that a message was sent, unless the record has moved on from it.
func (t table[T]) recordSent(ctx context.Context, stored Stored[T], sent record.Dispatch) (Stored[T], error) {
	c, err := t.Commit(ctx, stored, IfExists(func(value *T) record.Change {
		d := dispatchOf(value)
		notBefore, queued := t.kind.Queued(value)
		if !queued || d.Due != sent.Due || d.Message != sent.Message {
			return record.Change{}
		}
		return d.Resent(t.backend.Moment(), notBefore)
	}))
	return c.Stored, err
}
