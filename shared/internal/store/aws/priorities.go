package aws

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// idleWait is how long a receiver of a queue with priorities waits at one SQS queue before it looks at the others again.
const idleWait = 2 * time.Second

// prioritySuffixes end the names of the two further SQS queues. They also start the receipts of their messages.
var prioritySuffixes = [port.PriorityCount]string{port.High: "-high", port.Low: "-low"}

// priorityQueues is the state of a queue that has an SQS queue for each priority.
type priorityQueues struct {
	urls [port.PriorityCount]string
	// receives counts the receives, and latest is the priority that last had messages.
	receives atomic.Uint64
	latest   atomic.Uint32
}

func newPriorityQueues(resources Resources) map[string]*priorityQueues {
	all := map[string]*priorityQueues{}
	for name, start := range resources.Priorities {
		all[name] = &priorityQueues{urls: [...]string{
			port.Normal: resources.Queues[name], port.High: start + prioritySuffixes[port.High], port.Low: start + prioritySuffixes[port.Low],
		}}
	}
	return all
}

// urlFor returns the SQS queue for messages of a priority. A queue without priorities has one for them all.
func (q *queues) urlFor(queue string, priority port.Priority) (*string, error) {
	if p := q.priorities[queue]; p != nil {
		return &p.urls[priority], nil
	}
	return q.url(queue)
}

// splitReceipt undoes what receiveInOrder adds to a receipt.
func splitReceipt(receipt string) (port.Priority, string) {
	for _, priority := range []port.Priority{port.High, port.Low} {
		if rest, found := strings.CutPrefix(receipt, prioritySuffixes[priority]+" "); found {
			return priority, rest
		}
	}
	return port.Normal, receipt
}

// receiveInOrder looks at each priority's SQS queue without waiting, and then waits briefly at the one that last had messages.
// It cannot wait at all three together: a message that reached a wait which was then given up would stay hidden for a minute.
func (q *queues) receiveInOrder(ctx context.Context, p *priorityQueues, limit int, wait time.Duration) ([]port.Delivery, error) {
	from := func(priority port.Priority, seconds int32) ([]port.Delivery, error) {
		deliveries, err := q.receive(ctx, &p.urls[priority], limit, seconds)
		for i := range deliveries {
			if p.latest.Store(uint32(priority)); priority != port.Normal {
				deliveries[i].Receipt = prioritySuffixes[priority] + " " + deliveries[i].Receipt
			}
		}
		return deliveries, err
	}
	order := port.ReceiveOrder(p.receives.Add(1))
	for end := time.Now().Add(wait); ; {
		for _, priority := range order {
			if deliveries, err := from(priority, 0); len(deliveries) > 0 || err != nil {
				return deliveries, err
			}
		}
		deliveries, err := from(port.Priority(p.latest.Load()), max(wholeSeconds(min(time.Until(end), idleWait)), 1))
		if len(deliveries) > 0 || err != nil || !time.Now().Before(end) {
			return deliveries, err
		}
	}
}

// addPriorityDepths adds the messages of a queue's further SQS queues to its depth. They share its dead-letter queue.
func (q *queues) addPriorityDepths(ctx context.Context, depth *port.Depth) error {
	p := q.priorities[depth.Queue]
	if p == nil {
		return nil
	}
	for _, priority := range []port.Priority{port.High, port.Low} {
		var more port.Depth
		if _, err := q.count(ctx, p.urls[priority], depthAttributes(&more)); err != nil {
			return err
		}
		depth.Ready, depth.Delayed, depth.InFlight = depth.Ready+more.Ready, depth.Delayed+more.Delayed, depth.InFlight+more.InFlight
	}
	return nil
}
