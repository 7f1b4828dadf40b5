package api

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/limits"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/stats/bulk"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
)

const testWindow = 30 * time.Second

var errCut = errors.New("connection reset")

// interceptor stands between the service and its ports, and makes a call by running do.
type interceptor func(call porttest.Call, do func() error) error

// service is the real handler on a loopback listener, with the queues "default"
// and "other". Its embedded caller is an admin.
type service struct {
	caller
	config  Config
	backend *durable.Backend
	clock   *clock
	log     logBuffer
	around  atomic.Pointer[interceptor]
}

// clock moves only when told to, and by a millisecond for each request, so that lists have one order.
type clock struct{ ms atomic.Int64 }

func newClock() *clock {
	c := &clock{}
	c.ms.Store(time.Now().UnixMilli())
	return c
}

func (c *clock) now() time.Time          { return time.UnixMilli(c.ms.Load()).UTC() }
func (c *clock) advance(d time.Duration) { c.ms.Add(d.Milliseconds()) }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func start(t *testing.T) *service {
	c := newClock()
	return startOn(t, memory.New(c.now), c)
}

// onBothAdapters runs a test in memory, and through the AWS adapters on moto.
func onBothAdapters(t *testing.T, test func(*testing.T, *service)) {
	t.Run("memory", func(t *testing.T) { test(t, start(t)) })
	t.Run("moto", func(t *testing.T) { test(t, startOn(t, mototest.Ports(t), newClock())) })
}

func startOn(t *testing.T, ports port.Ports, c *clock) *service {
	s := &service{clock: c}
	s.intercept(nil)
	s.backend = durable.New(durable.Config{
		Ports: porttest.Intercept(ports, func(_ context.Context, call porttest.Call, do func() error) error {
			return (*s.around.Load())(call, do)
		}),
		Queues: map[string]durable.Queue{
			"default": {HeartbeatWindow: testWindow},
			"other":   {MaxAttemptTimeout: 10 * time.Minute},
		},
		Now: c.now,
		Log: slog.New(slog.NewJSONHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	s.backend.Ports.Feed = ports.Feed
	s.caller = caller{t: t, clock: c}
	s.config = s.newProcess()
	s.caller = s.listen(s.config).withToken(s.newToken(task.Grant{Role: task.RoleAdmin}).Secret)
	return s
}

// newProcess shares nothing with the first but the storage, as a second Lambda instance would.
func (s *service) newProcess() Config {
	config := Config{Tasks: tasks.New(s.backend), Pipelines: pipelines.New(s.backend), Tokens: access.New(s.backend), Log: s.backend.Log}
	config.Stats = stats.New(s.backend, config.Tasks, config.Pipelines)
	config.Operations = bulk.New(s.backend, config.Tasks, config.Stats.Scopes)
	config.Hooks = hooks.New(s.backend, config.Tasks)
	config.Limits = limits.New(s.backend, config.Tasks, false)
	config.Schedules = schedules.New(s.backend, config.Tasks)
	return config
}

// listen returns a caller without a token.
func (s *service) listen(config Config) caller {
	listener := httptest.NewServer(New(config))
	s.t.Cleanup(listener.Close)
	return caller{t: s.t, clock: s.clock, server: listener}
}

// intercept replaces the interceptor; nil passes every call on.
func (s *service) intercept(around interceptor) {
	if around == nil {
		around = func(_ porttest.Call, do func() error) error { return do() }
	}
	s.around.Store(&around)
}

// failing makes every call of one kind fail without effect.
func failing(op porttest.Op, err error) interceptor {
	return func(call porttest.Call, do func() error) error {
		if call.Op == op {
			return err
		}
		return do()
	}
}

// failAfter lets some calls through and fails the rest. It counts them all.
func (s *service) failAfter(healthy int64) *atomic.Int64 {
	var calls atomic.Int64
	s.intercept(func(_ porttest.Call, do func() error) error {
		if calls.Add(1) > healthy {
			return errCut
		}
		return do()
	})
	return &calls
}

func (s *service) newToken(grant task.Grant) task.Token {
	s.t.Helper()
	token, err := s.config.Tokens.Create(s.t.Context(), grant)
	if err != nil {
		s.t.Fatal(err)
	}
	return token
}

// as returns a caller with a new token.
func (s *service) as(grant task.Grant) caller { return s.withToken(s.newToken(grant).Secret) }

func (s *service) sweepAfter(d time.Duration) {
	s.clock.advance(d)
	s.backend.Sweep(s.t.Context())
}

func workerOf(queues ...string) task.Grant { return task.Grant{Role: task.RoleWorker, Queues: queues} }

func clientOf(tenantID string) task.Grant {
	return task.Grant{Role: task.RoleClient, TenantID: tenantID}
}
