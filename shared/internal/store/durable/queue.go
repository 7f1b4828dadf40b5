package durable

import (
	"time"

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
