package hooks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const (
	day = 24 * time.Hour
	// toIdle starts tasks on a queue that no worker serves, so that they stay as they were started.
	toIdle = `"to":{"task":{"queue":"idle","program":{"id":"echo","version":"1"}}}`
	// failing is the data with which the program "fail" fails at once.
	failing = `{"permanent":true}`
)

var (
	acme       = tasks.Scope{TenantID: "acme", Namespace: "billing"}
	errCrashed = errors.New("the process has crashed")
)

// world is a deployment whose clock moves, and whose workers work, only when a test says so. Its embedded process is a healthy one.
type world struct {
	*instance
	t        *testing.T
	ports    port.Ports
	ms       atomic.Int64
	log      strings.Builder
	logger   *slog.Logger
	delivery delivery.Config
}

// instance is one process of the deployment, with a worker for the queue "default" and one for the built-in queue.
type instance struct {
	*app.App
	feeds map[string]*executor.Direct
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, delivery: delivery.Config{Allowed: delivery.Loopback}}
	w.ms.Store(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	w.ports, w.logger = memory.New(w.now), slog.New(slog.NewTextHandler(&w.log, nil))
	w.restart()
	return w
}

func (w *world) now() time.Time { return time.UnixMilli(w.ms.Load()).UTC() }

// restart replaces the healthy process, which then has the world's present delivery settings.
func (w *world) restart() { w.instance = w.newInstance(w.ports) }

func (w *world) newInstance(ports port.Ports) *instance {
	a := app.New(durable.Config{Ports: ports, AnyQueue: &durable.Queue{}, Format: durable.NewestFormat, Now: w.now, Log: w.logger})
	a.Deliver = delivery.NewHandler(a.Backend, a.Hooks, w.delivery)
	programs := worker.New()
	examples.Register(programs)
	worker.Handle(programs, "fail-widely", "1", failWidely)
	programs.Process(repeater)
	runtime := (*executor.Worker)(programs)
	runtime.NeverSlow = true
	return &instance{a, map[string]*executor.Direct{"default": must(a.Feed(runtime)), durable.BuiltInQueue: must(a.BuiltInFeed())}}
}

// crashing returns a process whose calls all fail after the first few, and a function that reports whether it got that far.
func (w *world) crashing(healthyCalls int64) (_ *instance, crashed func() bool) {
	var calls atomic.Int64
	return w.newInstance(porttest.Intercept(w.ports, func(_ context.Context, _ porttest.Call, do func() error) error {
		if calls.Add(1) > healthyCalls {
			return errCrashed
		}
		return do()
	})), func() bool { return calls.Load() > healthyCalls }
}

// workOnce has a process deal with one batch of a queue's messages, and reports whether there was one.
func (w *world) workOnce(in *instance, queue string) bool {
	ctx := w.t.Context()
	messages := must(w.ports.Queues.Receive(ctx, queue, port.MaxReceive, 0))
	if failed := in.feeds[queue].Handle(ctx, messages); len(failed) == 0 {
		for _, message := range messages {
			wantEqual(w.t, "deleting a message", w.ports.Queues.Delete(ctx, queue, message.Receipt), nil)
		}
	}
	return len(messages) > 0
}

// pass moves the clock, sweeps, and does all the work that is due.
func (w *world) pass(d time.Duration) {
	w.ms.Add(d.Milliseconds())
	w.Backend.Sweep(w.t.Context())
	for busy := true; busy; {
		busy = w.workOnce(w.instance, "default") || w.workOnce(w.instance, durable.BuiltInQueue)
	}
}

func (w *world) put(name, body string, args ...any) task.Hook {
	hook, _, err := w.Hooks.Put(w.t.Context(), name, must(request.Hook(fmt.Appendf(nil, body, args...))))
	return must(hook, err)
}

// submit submits a new task to the queue "default". It moves the clock a little, so that lists have one order.
func (w *world) submit(program, data string) task.Task {
	var submission task.SubmitTask
	err := submission.Decode(fmt.Appendf(nil,
		`{"tenant_id":"acme","namespace":"billing","queue":"default","program":{"id":%q,"version":"1"},"data":%s}`, program, data))
	submitted, _, err := w.Tasks.Submit(w.t.Context(), must(&submission, err), tasks.Options{IdempotencyKey: fmt.Sprint(w.ms.Add(1))})
	return must(submitted, err)
}

func (w *world) get(id string) task.Task {
	return must(w.Tasks.Get(w.t.Context(), tasks.Scope{}, id, 0))
}

// listed returns acme's tasks on a queue, newest first and with their payloads.
func (w *world) listed(queue string) (all []task.Task) {
	for paging := (tasks.Paging{Limit: tasks.MaxPageLimit}); ; {
		page := must(w.Tasks.List(w.t.Context(), tasks.Filter{Scope: acme, Queue: queue}, paging))
		for _, item := range page.Items {
			all = append(all, w.get(item.TaskID))
		}
		if page.NextCursor == nil {
			return all
		}
		paging.Cursor = *page.NextCursor
	}
}

func (w *world) deliveries(hook string) []task.Task {
	return must(w.Hooks.Deliveries(w.t.Context(), hook, "", tasks.Paging{})).Items
}

func eventOf[T any](body []byte) *task.Event[T] {
	event := &task.Event[T]{}
	return must(event, json.Unmarshal(body, event))
}

// failWidely fails, and so do its child and its detached task.
func failWidely(ctx context.Context, job *worker.Job[json.RawMessage]) (int, error) {
	fail, data := task.Program{ID: "fail", Version: "1"}, json.RawMessage(failing)
	if _, err := worker.Detach(ctx, job, "detached", fail, data); err != nil {
		return 0, err
	}
	_, err := worker.Call[int](ctx, job, "child", fail, data)
	return 0, err
}
