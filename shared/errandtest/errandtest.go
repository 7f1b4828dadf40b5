// Package errandtest runs a whole Errand service inside a test: the real API
// and workers, on storage in memory, with a clock that can jump ahead.
package errandtest

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/worker"
)

const sweepEvery = 250 * time.Millisecond

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Service is a running service. Any queue name works, and no token is needed.
//
// Its queues need no heartbeats, so that a jump of the clock never makes a healthy
// worker look dead. Attempt timeouts do apply.
type Service struct {
	// Client talks to the service.
	Client *client.Client
	// URL is on a loopback port, for clients and workers of your own.
	URL string

	host      *host.Host
	backend   *durable.Backend
	schedules *schedules.Service
	// memory is the storage itself, and queues is the wrapper through which the service uses it.
	memory port.Ports
	queues *watchedQueues
	// offset is how far the service's clock is ahead of the real one.
	offset  atomic.Int64
	crashes *crashes
	buses   *buses

	// mu is held to sweep or to move the clock. No attempt starts meanwhile.
	mu      sync.Mutex
	running int
	changed sync.Cond
	closed  bool
}

// New starts a service with these workers in it, and stops it when the test ends.
func New(t TB, workers ...*worker.Worker) *Service {
	t.Helper()
	s, err := Start(workers...)
	if err != nil {
		t.Fatalf("errandtest: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start is New for TestMain and for examples. The caller must call Close.
func Start(workers ...*worker.Worker) (*Service, error) {
	s := &Service{crashes: &crashes{}, buses: &buses{}}
	s.changed.L = &s.mu
	s.memory = memory.New(s.Now)
	s.queues = &watchedQueues{Queues: s.memory.Queues, service: s, served: map[string]bool{durable.BuiltInQueue: true}}
	ports := port.Ports{Store: s.memory.Store, Queues: s.queues, Blobs: s.memory.Blobs, Feed: s.memory.Feed}
	// Errors are the service's own faults; a failed attempt is an ordinary part of a test.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	parts := app.New(durable.Config{Ports: ports, AnyQueue: &durable.Queue{}, Now: s.Now, Log: log, Format: durable.NewestFormat})
	parts.Deliver = delivery.NewHandler(parts.Backend, parts.Hooks, delivery.Config{Allowed: delivery.Loopback, Bus: s.buses.put})
	s.backend, s.schedules = parts.Backend, parts.Schedules
	// The host gets no SweepEvery: a sweep of its own could be half done when the service is judged idle.
	config := host.Config{App: parts, Addr: "127.0.0.1:0", Open: true, OnBuiltInBusy: s.addRunning}
	for _, w := range workers {
		watched := *(*executor.Worker)(w) // A copy, since parallel tests may share a worker.
		watched.OnBusy, watched.NeverSlow, watched.WrapLine = s.addRunning, true, s.crashes.wrap
		config.Workers, s.queues.served[watched.Settings().Queue] = append(config.Workers, &watched), true
	}
	var err error
	if s.host, err = host.Start(config); err != nil {
		return nil, err
	}
	s.URL = s.host.URL
	s.sweepRegularly()
	if s.Client, err = client.New(client.Options{URL: s.URL}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Now is the service's time: the real one, plus every jump so far. Handlers read it with Job.Now.
func (s *Service) Now() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) }

// Advance moves the service's clock forward, and sweeps. It ends the delays,
// timeouts and retention periods that have already begun; one that a handler has
// yet to ask for will count from the new time. It does not wait for handlers, except at the ticks of schedules.
//
// The clock stops at each tick on the way, so a month gives a month of ticks. There it waits as RunFor does, so
// that one tick's task ends before the next tick. Once handlers have held it up for five seconds, it waits no more.
func (s *Service) Advance(d time.Duration) {
	d = s.passTicks(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moveBy(d)
	s.host.Sweep(context.Background())
}

// moveBy moves the clock, and wakes the receivers whose delayed messages may now be due.
func (s *Service) moveBy(d time.Duration) {
	s.queues.mu.Lock()
	defer s.queues.mu.Unlock()
	s.offset.Add(int64(max(d, 0)))
	memory.Wake(s.memory)
}

// sweepRegularly meets the deadlines that pass in real time, until Close.
func (s *Service) sweepRegularly() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.host.Sweep(context.Background())
		time.AfterFunc(sweepEvery, s.sweepRegularly)
	}
}

// Close stops the service. It may be repeated.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	s.host.Close()
}
