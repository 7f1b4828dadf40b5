package sim

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// relay is a kind of record that exists only here. It shows how a kind is added, and tests the commit
// loop's outbox by itself: a relay that is started starts the next one of its chain, by an event.
type relay struct {
	record.Outbox
	StartedAt record.Time `json:"started"`
}

var relayTakenOver = newEvent("the sweeper carries out a stored effect")

var _ = addKind("relay", 2, 2, func(w *world) kind {
	length := w.between(2, 8)
	keyOf := func(i int) port.Key { return durable.KeyOf("relay", strconv.Itoa(i)) }
	// start holds each process's way to start a relay, and started is the model.
	start := map[*actor]func(context.Context, int) error{}
	started := map[port.Key]bool{}
	return kind{
		booted: func(a *actor) {
			var table durable.Table[relay]
			start[a] = func(ctx context.Context, i int) error {
				_, err := table.Change(ctx, keyOf(i), func(r *relay, exists bool) (record.Change, error) {
					if exists {
						return record.Change{}, nil
					}
					if r.StartedAt = a.Backend.Moment().Now; i+1 == length {
						return record.Write(), nil
					}
					return record.Write(record.Deliver(keyOf(i+1), i+1)), nil
				})
				return err
			}
			table = durable.Register(a.Backend, durable.Kind[relay]{
				Names: []string{"relay"},
				Place: func(r *relay) durable.Placement { return durable.Placement{TTL: r.StartedAt.Add(24 * time.Hour).UTC()} },
				Receive: func(ctx context.Context, _ port.Key, event []byte) error {
					i, _ := record.Decode[int](event)
					return start[a](ctx, *i)
				},
			})
		},
		workload: func() {
			w.spawn("client", func(a *actor) {
				_ = a.performUntilAnswered("start the chain", &intent{}, func(ctx context.Context) error { return start[a](ctx, 0) })
			})
		},
		written: func(by author, writes []port.Write) {
			if key := writes[0].Record.Key; strings.HasPrefix(key.Partition, "relay#") && !started[key] {
				if started[key] = true; by.sweeps {
					w.count(relayTakenOver)
				}
			}
		},
		checkAllEnded: func() {
			if len(started) > 0 && len(started) != length {
				w.failf("stranded: %d relays of %d have started", len(started), length)
			}
		},
	}
})
