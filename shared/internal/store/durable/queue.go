package durable

import (
	"strings"
	"time"

	"github.com/errand/errand/shared/task"
)

// BuiltInQueue is the queue of Errand's own work: the ticks of schedules, and the tasks of built-in programs. It exists
// from format 2 on. Its name ends with a noncharacter, which every request refuses in a name, so users cannot send to it or serve it.
const BuiltInQueue = "(built-in)\ufdd0"

// builtInWindow is the built-in queue's heartbeat window, unless Config gives it another.
const builtInWindow = 30 * time.Second

// ShownQueue returns a queue's name as replies show it.
func ShownQueue(name string) string { return strings.TrimSuffix(name, "\ufdd0") }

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
	if name == BuiltInQueue {
		return Queue{HeartbeatWindow: builtInWindow}, nil
	}
	return Queue{}, task.ErrUnknownQueue.Problemf("the queue %q is not declared in this deployment", name).At("/queue")
}
