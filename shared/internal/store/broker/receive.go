package broker

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// Receive implements port.Queues. Delays follow the broker's clock, and wait
// follows the real one.
func (b *Broker) Receive(ctx context.Context, name string, limit int, wait time.Duration) ([]port.Delivery, error) {
	deadline := time.Now().Add(wait)
	for {
		now := b.now()
		b.mu.Lock()
		if err := b.stopped; err != nil {
			b.mu.Unlock()
			return nil, err
		}
		q := b.queue(name)
		positions, left := q.take(now, limit), time.Until(deadline)
		if len(positions) > 0 || left <= 0 {
			b.mu.Unlock()
			return b.load(positions)
		}
		woken, timeout := q.addWaiter(), q.untilNextDue(now, left)
		b.mu.Unlock()
		if err := b.sleep(ctx, q, woken, timeout); err != nil {
			return nil, err
		}
	}
}

func (b *Broker) sleep(ctx context.Context, q *queue, woken chan struct{}, timeout time.Duration) error {
	select {
	case <-woken:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q.removeWaiter(woken)
	err := ctx.Err()
	if err != nil {
		// This receiver may have been woken for a message that it now leaves.
		q.wake(q.readyLen())
	}
	return err
}

func (b *Broker) load(positions []position) ([]port.Delivery, error) {
	var deliveries []port.Delivery
	for _, s := range positions {
		message, err := b.journal.Load(s.id)
		if errors.Is(err, port.ErrNotFound) {
			continue // we stalled past the visibility timeout, and another receiver dealt with it
		}
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, port.Delivery{Body: message.Body, Trace: message.Trace, Receipt: s.receipt()})
	}
	return deliveries, nil
}
