// Package errandtest runs a whole Errand service inside a test: the real API,
// engine and worker runtime, on storage in memory, with a clock to advance.
package errandtest

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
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
// Its queues are untracked, so that Advance never makes a healthy worker look
// silent. Attempt timeouts do apply.
type Service struct {
	// Client talks to the service.
	Client *client.Client
	// URL is on a loopback port, for clients and workers of your own.
	URL string

	host   *host.Host
	ports  port.Ports
	offset atomic.Int64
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
	s := &Service{}
	s.ports = memory.New(s.Now)
	// Errors are the service's own faults; a failed attempt is an ordinary part of a test.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	config := host.Config{
		App:        app.New(durable.Config{Ports: s.ports, AnyQueue: &durable.Queue{}, Now: s.Now, Log: log, Format: durable.NewestFormat}),
		Addr:       "127.0.0.1:0",
		Open:       true,
		SweepEvery: sweepEvery,
	}
	for _, w := range workers {
		config.Workers = append(config.Workers, (*executor.Worker)(w))
	}
	var err error
	if s.host, err = host.Start(config); err != nil {
		return nil, err
	}
	s.URL = s.host.URL
	if s.Client, err = client.New(client.Options{URL: s.URL}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Now is the service's time: the real one, plus all that Advance has added.
func (s *Service) Now() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) }

// Advance moves the service's clock forward, and sweeps. It ends the delays,
// timeouts and retention periods that have already begun; one that a handler has
// yet to ask for will count from the new time. It does not wait for handlers.
func (s *Service) Advance(d time.Duration) {
	s.offset.Add(int64(max(d, 0)))
	s.host.Sweep(context.Background())
	memory.Wake(s.ports)
}

// Close stops the service. It may be repeated.
func (s *Service) Close() { s.host.Close() }
