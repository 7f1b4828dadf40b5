// Package host puts the HTTP API in front of an app.App, and can run the whole service in one process:
// the API, the sweeper and some workers. It is apart from package app so that workers do not link the API.
package host

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/server/api"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/stats/bulk"
	"github.com/errand/errand/shared/internal/store/durable"
)

const shutdownTimeout = 10 * time.Second

// Config is what to run.
type Config struct {
	App  *app.App
	Addr string
	// Open treats every caller as an admin.
	Open    bool
	Workers []*executor.Worker
	// OnBuiltInBusy, if set, is the OnBusy of the built-in worker.
	OnBuiltInBusy func(delta int)
	// SweepEvery is the pause between sweeps, the first of which is at once.
	SweepEvery time.Duration
}

// Host is a running service.
type Host struct {
	// URL has the port that was bound.
	URL    string
	Tokens *access.Tokens

	backend *durable.Backend
	server  *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// API returns the HTTP API of a, and the tokens that it accepts. If open is set, every caller is an admin.
func API(a *app.App, open bool) (http.Handler, *access.Tokens) {
	config := apiConfig(a, open)
	return api.New(config), config.Tokens
}

func apiConfig(a *app.App, open bool) api.Config {
	statistics := stats.New(a.Backend, a.Tasks, a.Pipelines)
	return api.Config{
		Tasks: a.Tasks, Pipelines: a.Pipelines, Schedules: a.Schedules, Tokens: access.New(a.Backend), Open: open, Log: a.Backend.Log,
		Stats: statistics, Operations: bulk.New(a.Backend, a.Tasks, statistics.Scopes), Hooks: a.Hooks, Limits: a.Limits,
	}
}

// Start returns once the service is listening.
func Start(config Config) (*Host, error) {
	b := config.App.Backend
	served := apiConfig(config.App, config.Open)
	handler, h := api.New(served), &Host{Tokens: served.Tokens, backend: b}
	if err := served.Stats.StartFeed(); err != nil {
		return nil, err
	}

	builtIn, err := config.App.BuiltInWorker()
	if err != nil {
		return nil, err
	}
	if config.OnBuiltInBusy != nil {
		builtIn.OnBusy = config.OnBuiltInBusy
	}
	config.Workers = append(config.Workers, builtIn)
	feeds := make([]*executor.Direct, len(config.Workers))
	for i, w := range config.Workers {
		if feeds[i], err = config.App.Feed(w); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", config.Addr)
	if err != nil {
		return nil, err
	}
	h.URL = "http://" + listener.Addr().String()

	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.server, listener = newServer(ctx, handler, listener)
	h.running.Go(func() {
		if err := h.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			b.Log.Error("the service has stopped listening", "error", err)
		}
	})
	for _, feed := range feeds {
		h.running.Go(func() { feed.Poll(ctx) })
	}
	h.running.Go(func() { served.Stats.Follow(ctx) })
	// Leases have a loop of their own, so that no backlog delays noticing a lost one.
	for _, class := range []durable.Class{durable.ClassLease, durable.ClassRest} {
		h.running.Go(func() { h.keepSweeping(ctx, class, config.SweepEvery) })
	}
	return h, nil
}

func (h *Host) keepSweeping(ctx context.Context, class durable.Class, every time.Duration) {
	for ticks := time.Tick(every); ; {
		h.backend.Sweep(ctx, class)
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// Sweep deals with all that is due now.
func (h *Host) Sweep(ctx context.Context) durable.Report { return h.backend.Sweep(ctx) }

// Close stops gracefully. Afterwards nothing uses the ports.
func (h *Host) Close() {
	h.stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		h.server.Close()
	}
	h.running.Wait()
}
