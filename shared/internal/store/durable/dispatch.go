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
	c, err := t.Commit(ctx, stored, IfExists(func(value *T) record.Change {
		d := dispatchOf(value)
		if _, queued := t.kind.Queued(value); !queued || d.Due != seen.Due || d.Message != seen.Message {
			return record.Change{}
		}
		return d.Resent(m, notBefore)
	}))
	return c.Stored, err
}
