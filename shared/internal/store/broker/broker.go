// Package broker schedules the messages of queues that live in this process:
// delays, visibility and blocked receivers. It keeps 24 bytes for each
// message and leaves the bodies to a Journal. It starts no goroutine.
package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// VisibilityTimeout is how long a received message stays hidden. It is longer
// than any wait, so a blocked receiver need not be woken when another one takes a message.
const VisibilityTimeout = port.MaxReceiveWait + 10*time.Second

// Stored is a message as a Journal keeps it.
type Stored struct {
	ID    uint64
	Queue string
	// Due is zero for a message without a delay, which no change of the clock can hold back.
	Due   time.Time
	Body  []byte
	Trace string
	// Group and Priority decide its turn.
	Group    string
	Priority port.Priority
}

// Journal keeps the messages. Each id is appended once and removed at most once.
type Journal interface {
	// Append must not keep the bodies' slices.
	Append(messages []Stored) error
	// Load returns a message that the caller may keep, or port.ErrNotFound.
	Load(id uint64) (Stored, error)
	Remove(id uint64) error
}

// Broker implements port.Queues. Any name is a queue.
type Broker struct {
	journal Journal
	now     func() time.Time
	lastID  atomic.Uint64

	mu      sync.Mutex // never held across a call of the journal
	queues  map[string]*queue
	stopped error
}

// New returns a Broker with no messages.
func New(journal Journal, now func() time.Time) *Broker {
	return &Broker{journal: journal, now: now, queues: map[string]*queue{}}
}

// Restore schedules a message that the journal already holds. Call it in order
// of id, before any other method.
func (b *Broker) Restore(message Stored) {
	b.lastID.Store(message.ID)
	b.queue(message.Queue).add(message, b.now())
}

// Send implements port.Queues.
func (b *Broker) Send(_ context.Context, name string, messages ...port.Message) error {
	now := b.now()
	stored := make([]Stored, len(messages))
	for i, message := range messages {
		stored[i] = Stored{
			ID: b.lastID.Add(1), Queue: name, Body: message.Body, Trace: message.Trace, Group: message.Group, Priority: message.Priority,
		}
		if message.Delay > 0 {
			stored[i].Due = now.Add(message.Delay)
		}
	}
	if err := b.journal.Append(stored); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queue(name)
	for _, message := range stored {
		q.add(message, now)
	}
	return nil
}

// Delete implements port.Queues.
func (b *Broker) Delete(_ context.Context, name, receipt string) error {
	s, err := parseReceipt(receipt)
	if err != nil {
		return err
	}
	b.mu.Lock()
	removed, err := b.queue(name).remove(s), b.stopped
	b.mu.Unlock()
	if err != nil || !removed {
		return err
	}
	return b.journal.Remove(s.id)
}

// Depths implements port.Queues.
func (b *Broker) Depths(context.Context) ([]port.Depth, error) {
	now := b.now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped != nil {
		return nil, b.stopped
	}
	depths := make([]port.Depth, 0, len(b.queues))
	for _, name := range slices.Sorted(maps.Keys(b.queues)) {
		q := b.queues[name]
		q.promote(now)
		depths = append(depths, port.Depth{
			Queue: name, Ready: int64(q.readyLen()), Delayed: int64(q.delayed.Len()), InFlight: int64(q.inFlight.Len()),
		})
	}
	return depths, nil
}

// Wake makes every blocked receiver read the clock again.
func (b *Broker) Wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.queues {
		q.wake(len(q.waiters))
	}
}

// Stop makes blocked and later receivers return err.
func (b *Broker) Stop(err error) {
	b.mu.Lock()
	b.stopped = err
	b.mu.Unlock()
	b.Wake()
}

func (b *Broker) queue(name string) *queue {
	q := b.queues[name]
	if q == nil {
		q = newQueue()
		b.queues[name] = q
	}
	return q
}
