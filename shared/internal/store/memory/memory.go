// Package memory implements the ports in memory, for tests and simulations.
// Equal calls under an equal clock give equal replies. Indexes never lag, and a
// TTL never removes a record, both of which the ports allow.
package memory

import (
	"time"

	"github.com/errand/errand/shared/internal/store/broker"
	"github.com/errand/errand/shared/internal/store/port"
)

// VisibilityTimeout is how long a message that is received and not deleted takes to come back.
const VisibilityTimeout = broker.VisibilityTimeout

const treeDegree = 16

// New returns empty ports whose message delays follow now. They start no goroutine.
func New(now func() time.Time) port.Ports {
	b := broker.New(&journal{messages: map[uint64]broker.Stored{}}, now)
	s := newStore()
	p := port.Checked(port.Ports{Store: s, Queues: b, Blobs: newBlobs(), Feed: &s.feed})
	p.Queues = wakeableQueues{Queues: p.Queues, wake: b.Wake}
	return p
}

// Wake makes blocked receivers notice that the clock has moved. It panics
// unless p is what New returned, with no wrapper around it.
func Wake(p port.Ports) {
	queues, ok := p.Queues.(wakeableQueues)
	if !ok {
		panic("memory.Wake needs the ports that memory.New returned")
	}
	queues.wake()
}

type wakeableQueues struct {
	port.Queues
	wake func()
}
