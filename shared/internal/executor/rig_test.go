package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

const window = 40 * time.Second

var (
	program   = task.Program{ID: "job", Version: "1"}
	errBroken = errors.New("the connection broke")
	success   = task.Outcome{Kind: task.OutcomeSucceeded}
)

// rig is a service and its sweeper on synctest's clock. Workers reach the same
// ports as another process would.
type rig struct {
	t       *testing.T
	config  durable.Config
	service *tasks.Service
	// failPuts is how many of the workers' next writes are throttled.
	failPuts atomic.Int64
	log      bytes.Buffer
	running  sync.WaitGroup
}

func inBubble(t *testing.T, queue durable.Queue, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, config: durable.Config{Ports: memory.New(time.Now), AnyQueue: &queue, Parallelism: 1, Format: durable.NewestFormat}}
		b := durable.New(r.config)
		r.service = tasks.New(b)
		r.running.Go(func() {
			for ticks := time.Tick(window / 4); t.Context().Err() == nil; {
				select {
				case <-ticks:
					b.Sweep(t.Context())
				case <-t.Context().Done():
				}
			}
		})
		t.Cleanup(r.running.Wait)
		test(r)
	})
}

func tracked(t *testing.T, test func(*rig)) {
	inBubble(t, durable.Queue{HeartbeatWindow: window}, test)
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// pass lets time go by, and all that it causes happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) worker(concurrency int, handler executor.Handler) *executor.Worker {
	log := slog.New(slog.NewJSONHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	w := executor.NewWorker(executor.Settings{Queue: "q", Concurrency: concurrency, Log: log})
	r.ok(w.Handle(program, handler))
	return w
}

func (r *rig) feed(concurrency int, handler executor.Handler) *executor.Direct {
	return r.direct(r.worker(concurrency, handler))
}

func (r *rig) direct(w *executor.Worker) *executor.Direct {
	config := r.config
	config.Ports = porttest.Intercept(config.Ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if call.Op == porttest.OpPut && r.failPuts.Add(-1) >= 0 {
			return port.ErrThrottled
		}
		return do()
	})
	b := durable.New(config)
	feed, err := executor.NewDirect(w, b, tasks.New(b), pipelines.New(b))
	r.ok(err)
	return feed
}

// poll starts a polling worker. Its stop returns when the worker has.
func (r *rig) poll(concurrency int, handler executor.Handler) (stop func()) {
	feed := r.feed(concurrency, handler)
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan struct{})
	r.running.Go(func() {
		defer close(done)
		feed.Poll(ctx)
	})
	return func() {
		cancel()
		<-done
	}
}

func (r *rig) submit(data string, maxAttempts int, timeout time.Duration) string {
	r.t.Helper()
	return r.submitTo(program, data, maxAttempts, timeout)
}

func (r *rig) submitTo(program task.Program, data string, maxAttempts int, timeout time.Duration) string {
	r.t.Helper()
	made, _, err := r.service.Submit(r.t.Context(), &task.SubmitTask{
		TenantID: "t", Namespace: "n", Queue: "q", Program: program, Data: json.RawMessage(data),
		RetryPolicy: task.RetryPolicy{MaxAttempts: maxAttempts}, AttemptTimeoutMS: timeout.Milliseconds(),
	}, tasks.Options{})
	r.ok(err)
	return made.TaskID
}

func (r *rig) get(id string) task.Task {
	r.t.Helper()
	found, err := r.service.Get(r.t.Context(), tasks.Scope{}, id, 0)
	r.ok(err)
	return found
}

// history returns the outcomes of a task's attempts, oldest first.
func (r *rig) history(id string) string {
	r.t.Helper()
	page, err := r.service.Attempts(r.t.Context(), tasks.Scope{}, id, tasks.Paging{})
	r.ok(err)
	var outcomes []string
	for _, a := range slices.Backward(page.Items) {
		outcomes = append(outcomes, fmt.Sprintf("%d:%s", a.Attempt, a.Outcome))
	}
	return strings.Join(outcomes, " ")
}

// ending is how and when a handler's context ended.
type ending struct {
	cause error
	after time.Duration
}

// obedient is a handler that works until its context ends.
func obedient(endings chan<- ending) executor.Handler {
	return func(ctx context.Context, _ *executor.Attempt) task.Outcome {
		start := time.Now()
		<-ctx.Done()
		endings <- ending{context.Cause(ctx), time.Since(start)}
		return executor.Failure(ctx.Err())
	}
}
