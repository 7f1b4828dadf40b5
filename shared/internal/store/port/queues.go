package port

import (
	"context"
	"time"
)

// Limits of the queues, which are SQS's.
const (
	MaxMessageBytes = 1 << 20
	MaxDelay        = 15 * time.Minute
	MaxReceive      = 10
	MaxReceiveWait  = 20 * time.Second
)

// Message announces work.
type Message struct {
	// Body is UTF-8 without U+FFFE, U+FFFF or controls other than tab, CR and LF.
	Body []byte
	// Delay may be rounded up to whole seconds, never down.
	Delay time.Duration
	// Group is ASCII and shares a queue fairly between tenants; it may be empty.
	Group string
	// Priority is a wish: a queue may deliver its messages in any order.
	Priority Priority
	// Trace is an X-Ray header; it may be empty.
	Trace string
}

// Delivery is a received message. Unless it is deleted, it comes back.
type Delivery struct {
	Body    []byte
	Trace   string
	Receipt string
}

// Depth is an approximate count of one queue's messages.
type Depth struct {
	Queue                                 string
	Ready, Delayed, InFlight, DeadLetters int64
}

// Queues delivers messages at least once and in any order. Queue names are
// Errand's own, so they may hold any text.
type Queues interface {
	// Send is durable no later than the next write of a record that begins after it
	// returns. After an error, any of the messages may have been sent.
	Send(ctx context.Context, queue string, messages ...Message) error
	// Receive returns up to limit messages as soon as there is one, or none
	// after wait.
	Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]Delivery, error)
	// Delete removes a delivered message. It need not be durable, and an old
	// receipt is no error.
	Delete(ctx context.Context, queue, receipt string) error
	// Depths reports every queue that the adapter knows, in order of name.
	Depths(ctx context.Context) ([]Depth, error)
}
