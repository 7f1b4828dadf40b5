package durable

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// NewTable is Register for a kind that only has a placement.
func NewTable[T any](b *Backend, place func(*T) Placement) Table[T] {
	return Register(b, Kind[T]{Place: place})
}

// Sweeper is Kind.OnDeadline for a record that has not been decoded.
type Sweeper func(ctx context.Context, record port.Record) (expired bool, err error)

// AddSweepers registers kinds that have only a Sweeper.
func (b *Backend) AddSweepers(sweepers map[string]Sweeper) {
	for name, sweep := range sweepers {
		b.kinds[name] = registered{sweep: sweep}
	}
}

// Commit applies writes outside the commit loop.
func (b *Backend) Commit(ctx context.Context, writes ...port.Write) error {
	return b.write(ctx, writes)
}

// Announce sends a frame to the queue that its labels name.
func (b *Backend) Announce(ctx context.Context, frame task.DispatchRequest, delay time.Duration, trace string) error {
	body, err := frame.MarshalJSON()
	if err != nil {
		return err
	}
	return b.Ports.Queues.Send(ctx, frame.Labels[task.LabelQueue],
		port.Message{Body: body, Delay: min(max(delay, 0), port.MaxDelay), Group: Digest(frame.Labels[task.LabelTenantID]), Trace: trace})
}

// Apply is Commit for a function that returns the next value, or nil for no change.
func (t Table[T]) Apply(ctx context.Context, current Stored[T], change func(*T) (*T, error)) (Stored[T], error) {
	c, err := t.Commit(ctx, current, func(value *T, exists bool) (record.Change, error) {
		seen := value
		if !exists {
			seen = nil
		}
		next, err := change(seen)
		if err != nil || next == nil {
			return record.Change{}, err
		}
		*value = *next
		return record.Write(), nil
	})
	return c.Stored, err
}

// MessageOf makes the message of a frame.
func MessageOf(frame task.DispatchRequest, delay time.Duration, trace string) (port.Message, error) {
	body, err := frame.MarshalJSON()
	return port.Message{Body: body, Delay: min(max(delay, 0), port.MaxDelay), Group: Digest(frame.Labels[task.LabelTenantID]), Trace: trace}, err
}
