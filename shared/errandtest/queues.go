package errandtest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// watchedQueues passes calls on to the queues in memory. It notes when each delayed message
// to a served queue is due, so that the clock can stop there, and tells the service of each delete.
type watchedQueues struct {
	port.Queues
	service *Service
	// served holds the queues of the workers that were given to New, and the built-in one.
	served map[string]bool

	// mu also keeps the clock from jumping in the middle of a send.
	mu sync.Mutex
	// due is sorted.
	due []time.Time
}

func (q *watchedQueues) Send(ctx context.Context, queue string, messages ...port.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.Queues.Send(ctx, queue, messages...)
	for _, message := range messages {
		if message.Delay > 0 && q.served[queue] && !isTick(message) {
			due := q.service.Now().Add(message.Delay) // Read after the send, so never before the queue's own time.
			i, _ := slices.BinarySearchFunc(q.due, due, time.Time.Compare)
			q.due = slices.Insert(q.due, i, due)
		}
	}
	return err
}

func (q *watchedQueues) Delete(ctx context.Context, queue, receipt string) error {
	defer q.service.addRunning(0)
	return q.Queues.Delete(ctx, queue, receipt)
}

// firstDueAfter returns the time of the first message that is due after now, and forgets the earlier ones.
func (q *watchedQueues) firstDueAfter(now time.Time) (due time.Time, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; len(q.due) > 0; q.due = q.due[1:] {
		if q.due[0].After(now) {
			return q.due[0], true
		}
	}
	return time.Time{}, false
}
