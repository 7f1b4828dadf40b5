package durable

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

// Queue is the settings of one queue.
type Queue struct {
	// HeartbeatWindow is how long a worker may be silent; zero means untracked.
	HeartbeatWindow time.Duration
	// MaxAttemptTimeout is the most that its Lambda worker can run; zero means no limit.
	MaxAttemptTimeout time.Duration
}

// Queue returns a queue's settings, or the problem unknown_queue.
func (b *Backend) Queue(name string) (Queue, error) {
	if queue, declared := b.Queues[name]; declared {
		return queue, nil
	}
	if b.AnyQueue != nil {
		return *b.AnyQueue, nil
	}
	return Queue{}, task.ErrUnknownQueue.Problemf("the queue %q is not declared in this deployment", name).At("/queue")
}

// Announce sends a frame to the queue that its labels name.
func (b *Backend) Announce(ctx context.Context, frame task.DispatchRequest, delay time.Duration, trace string) error {
	message, err := MessageOf(frame, delay, trace)
	if err != nil {
		return err
	}
	return b.Ports.Queues.Send(ctx, frame.Labels[task.LabelQueue], message)
}

// MessageOf wraps a frame. A delay past the queue's limit is cut to it, and the
// receiver sends the frame on.
func MessageOf(frame task.DispatchRequest, delay time.Duration, trace string) (port.Message, error) {
	body, err := frame.MarshalJSON()
	return port.Message{
		Body:  body,
		Delay: min(max(delay, 0), port.MaxDelay),
		Group: Digest(frame.Labels[task.LabelTenantID]),
		Trace: trace,
	}, err
}
