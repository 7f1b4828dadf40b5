package tasks_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/pebble"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

const (
	window    = 30 * time.Second
	grace     = time.Minute
	retention = 30 * 24 * time.Hour
)

type fault func(call porttest.Call, do func() error) error

// world is a deployment with a fake clock, and one process of it.
type world struct {
	*tasks.Service
	t       *testing.T
	ctx     context.Context
	backend *durable.Backend
	// raw is the adapters themselves, and usage counts what the engines ask of them.
	raw   port.Ports
	usage *porttest.Usage

	mu      sync.Mutex
	now     time.Time
	fault   fault
	delayed []delayedMessage
	// written holds every key and blob that was ever put, and dueShards the deadline partitions among them.
	written   map[port.Key]bool
	blobs     map[string]bool
	dueShards map[string]bool
}

type delayedMessage struct {
	queue   string
	message port.Message
	due     time.Time
}

// everywhere runs a test on each set of adapters.
func everywhere(t *testing.T, test func(*world)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(inMemory(t)) })
	t.Run("embedded", func(t *testing.T) {
		db, err := pebble.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		test(newWorld(t, db.Ports()))
	})
	t.Run("moto", func(t *testing.T) { test(newWorld(t, mototest.Ports(t))) })
}

// inMemory is for tests of more calls than moto answers in a few seconds.
func inMemory(t *testing.T) *world { return newWorld(t, memory.New(time.Now)) }

func newWorld(t *testing.T, raw port.Ports) *world {
	w := &world{
		t: t, ctx: t.Context(), raw: raw, now: time.Now().Truncate(time.Second).UTC(),
		written: map[port.Key]bool{}, blobs: map[string]bool{}, dueShards: map[string]bool{},
	}
	var ports port.Ports
	ports, w.usage = porttest.Meter(porttest.Intercept(raw, w.intercept))
	w.backend = durable.New(durable.Config{
		Ports: ports, Now: w.clock, Grace: grace, Retention: retention, Format: durable.NewestFormat,
		Queues: map[string]durable.Queue{
			"default": {HeartbeatWindow: window},
			"other":   {MaxAttemptTimeout: 10 * time.Minute},
		},
	})
	w.Service = tasks.New(w.backend)
	return w
}

// process returns the engine of another process, which shares no memory with this one.
func (w *world) process() *tasks.Service { return tasks.New(durable.New(w.backend.Config)) }

func (w *world) clock() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

func (w *world) setFault(f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = f
}

// before runs action once, just before the first call that matches.
func (w *world) before(matches func(porttest.Call) bool, action func()) {
	var fired atomic.Bool
	w.t.Cleanup(func() {
		if !fired.Load() {
			w.t.Error("the call to interrupt was never made")
		}
	})
	w.setFault(func(call porttest.Call, do func() error) error {
		if matches(call) && !fired.Swap(true) {
			action()
		}
		return do()
	})
}

func is(op porttest.Op) func(porttest.Call) bool {
	return func(call porttest.Call) bool { return call.Op == op }
}

func (w *world) intercept(ctx context.Context, call porttest.Call, do func() error) error {
	w.mu.Lock()
	f := w.fault
	for _, write := range call.Writes {
		w.written[write.Record.Key] = true
		w.dueShards[write.Record.Indexes[port.IndexDue].Partition] = true
	}
	if call.Op == porttest.OpPutBlob {
		w.blobs[call.Blob] = true
	}
	// A sweep asks 128 shards, and moto is slow to say that they are empty.
	empty := call.Op == porttest.OpQuery && call.Index == port.IndexDue && !w.dueShards[call.Span.Partition]
	w.mu.Unlock()
	switch {
	case empty:
		return nil
	case call.Op == porttest.OpSend:
		do = func() error { return w.send(ctx, call.Queue, call.Messages) }
	}
	if f != nil {
		return f(call, do)
	}
	return do()
}

// send holds delayed messages back itself, so that delays follow the fake clock.
func (w *world) send(ctx context.Context, queue string, messages []port.Message) error {
	var ready []port.Message
	w.mu.Lock()
	for _, message := range messages {
		if message.Delay > port.MaxDelay {
			w.t.Errorf("a message has a delay of %v", message.Delay)
		}
		if message.Delay == 0 {
			ready = append(ready, message)
		} else {
			w.delayed = append(w.delayed, delayedMessage{queue, message, w.now.Add(message.Delay)})
		}
	}
	w.mu.Unlock()
	if len(ready) == 0 {
		return nil
	}
	return w.raw.Queues.Send(ctx, queue, ready...)
}

// advance moves the clock without sweeping.
func (w *world) advance(d time.Duration) {
	w.mu.Lock()
	w.now = w.now.Add(d)
	held, now := w.delayed, w.now
	w.delayed = nil
	w.mu.Unlock()
	for _, h := range held {
		h.message.Delay = max(h.due.Sub(now), 0)
		w.ok(w.send(w.ctx, h.queue, []port.Message{h.message}))
	}
}

// pass moves the clock and sweeps.
func (w *world) pass(d time.Duration) durable.Report {
	w.t.Helper()
	w.advance(d)
	report := w.sweep()
	if report.Errors > 0 || !report.Complete {
		w.t.Fatalf("the sweep had trouble: %+v", report)
	}
	return report
}

// sweep uses a backend of its own, so that it can run while a write of this process is held up with its lock taken.
func (w *world) sweep() durable.Report {
	sweeper := durable.New(w.backend.Config)
	tasks.New(sweeper)
	return sweeper.Sweep(w.ctx)
}

// remains counts the records and blobs that are still stored, and that no TTL will remove.
func (w *world) remains() (count int) {
	for key := range w.written {
		if record, err := w.raw.Store.Get(w.ctx, key); err == nil && record.TTL.IsZero() {
			count++
		}
	}
	for key := range w.blobs {
		if _, err := w.raw.Blobs.Get(w.ctx, key); err == nil {
			count++
		}
	}
	return count
}
