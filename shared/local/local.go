// Package local runs the whole service inside one process, on durable embedded
// storage. It is what "errand dev" runs, and lets you do the same with your own
// handlers and process functions.
package local

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/pebble"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const (
	defaultAddr     = "127.0.0.1:8787"
	defaultDataDir  = ".errand"
	defaultWindow   = 30 * time.Second
	minWindow       = 100 * time.Millisecond
	sweepsPerWindow = 4
	// maxSweepPause keeps delayed work on time under a long window.
	maxSweepPause = time.Minute
)

// Options configures the service. The zero value is that of "errand dev", without its examples.
type Options struct {
	// Addr defaults to 127.0.0.1:8787; port 0 picks a free one. Without Auth it must be a loopback address.
	Addr string
	// DataDir defaults to .errand. Only one process at a time can use it.
	DataDir string
	// HeartbeatWindow is how long a worker may be silent, on every queue. Default
	// 30 seconds, and at least 100 ms.
	HeartbeatWindow time.Duration
	// Untracked turns heartbeats off, so only its timeout ends a dead worker's attempt.
	Untracked bool
	// Auth requires tokens, and writes an admin's to DataDir/admin-token.
	Auth bool
	// Workers run in this process, each on its own Options.Queue.
	Workers []*worker.Worker
	// HookNetworks are the private networks, besides loopback, that a hook's URL may lead to.
	HookNetworks []netip.Prefix
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// Service is a running service.
type Service struct {
	host *host.Host
	db   *pebble.DB
}

// Start opens the data directory, and returns once the service is listening. If the disk is
// too full for that, it says so in the log and waits for space.
// An error for a wrong option matches task.ErrInvalidInput.
func Start(options Options) (*Service, error) {
	options.Addr, options.DataDir = cmp.Or(options.Addr, defaultAddr), cmp.Or(options.DataDir, defaultDataDir)
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	db, err := pebble.OpenWithLog(options.DataDir, options.Log)
	if err != nil {
		return nil, err
	}
	window := cmp.Or(options.HeartbeatWindow, defaultWindow)
	queue := durable.Queue{HeartbeatWindow: window}
	if options.Untracked {
		queue.HeartbeatWindow = 0
	}
	config := host.Config{
		App: app.New(durable.Config{
			Ports: db.Ports(), AnyQueue: &queue, Grace: min(window, maxSweepPause), Log: options.Log,
			Format: durable.NewestFormat,
		}),
		Addr:       options.Addr,
		Open:       !options.Auth,
		SweepEvery: min(window/sweepsPerWindow, maxSweepPause),
	}
	config.App.Deliver = delivery.NewHandler(config.App.Backend, config.App.Hooks, delivery.Config{
		Allowed: slices.Concat(delivery.Loopback, options.HookNetworks),
	})
	for _, w := range options.Workers {
		config.Workers = append(config.Workers, (*executor.Worker)(w))
	}
	s := &Service{db: db}
	if s.host, err = host.Start(config); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if options.Auth {
		if err := ensureAdminToken(s.host.Tokens, options.DataDir); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (o *Options) check() error {
	refuse := task.ErrInvalidInput.Problemf
	name, _, err := net.SplitHostPort(o.Addr)
	address, _ := netip.ParseAddr(name)
	switch {
	case err != nil:
		return refuse("the address %q is not like %s", o.Addr, defaultAddr)
	case !o.Auth && name != "localhost" && !address.IsLoopback():
		return refuse("the address %q is not a loopback one, and without authentication anyone who reached it would be an admin", o.Addr)
	case o.Untracked && o.HeartbeatWindow != 0:
		return refuse("an untracked service has no heartbeat window")
	case o.HeartbeatWindow != 0 && o.HeartbeatWindow < minWindow:
		return refuse("the heartbeat window is %v, and must be at least %v", o.HeartbeatWindow, minWindow)
	default:
		return nil
	}
}

// URL returns the address of the API and the console.
func (s *Service) URL() string { return s.host.URL }

// Close stops the workers gracefully and releases the data directory. It may be repeated.
// On a full disk it returns an error within a second, and the stop completes when there is space.
// Ending the process before then loses nothing that was acknowledged.
func (s *Service) Close() error {
	closed := make(chan error, 1)
	go func() {
		s.host.Close()
		closed <- s.db.Close()
	}()
	for ticks := time.Tick(time.Second); ; {
		select {
		case err := <-closed:
			return err
		case <-ticks:
			if s.db.Stuck() {
				return fmt.Errorf("stopped before the last writes ended: %w", pebble.ErrCannotWrite)
			}
		}
	}
}
