package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/stats/bulk"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// world is a deployment in memory, on synctest's clock.
type world struct {
	*app.App
	t          *testing.T
	ctx        context.Context
	ports      port.Ports
	stats      *stats.Service
	operations *bulk.Service
	serial     int

	mu sync.Mutex
	// dispatches holds the time of each message that an operation sent to the queue "default".
	dispatches []time.Time
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, ctx: t.Context(), ports: memory.New(time.Now)}
		w.App = newApp(w.ports)
		w.stats = stats.New(w.Backend, w.Tasks, w.Pipelines)
		w.operations = bulk.New(w.Backend, w.Tasks, w.stats.Scopes)
		test(t, w)
	})
}

func newApp(ports port.Ports) *app.App {
	return app.New(durable.Config{Ports: ports, AnyQueue: &durable.Queue{HeartbeatWindow: 30 * time.Second}, Format: 2})
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// serve runs a built-in worker. kill cuts it off from storage at once, as the end of its process would.
func (w *world) serve() (kill func()) {
	var dead atomic.Bool
	feed, err := newApp(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if dead.Load() {
			return errors.New("killed")
		}
		if call.Op == porttest.OpSend && call.Queue == "default" {
			w.mu.Lock()
			w.dispatches = append(w.dispatches, time.Now())
			w.mu.Unlock()
		}
		return do()
	})).BuiltInFeed()
	w.ok(err)
	ctx, stop := context.WithCancel(w.ctx)
	var serving sync.WaitGroup
	serving.Go(func() { feed.Poll(ctx) })
	w.t.Cleanup(serving.Wait)
	return func() {
		dead.Store(true)
		stop()
	}
}

func (w *world) submit(tenant string) task.Task {
	w.serial++
	submitted, _, err := w.Tasks.Submit(w.ctx, &task.SubmitTask{
		TenantID: tenant, Namespace: "billing", Queue: "default", Program: task.Program{ID: "export", Version: "1"},
		Data: fmt.Append(nil, w.serial), RetryPolicy: task.RetryPolicy{MaxAttempts: 1}, AttemptTimeoutMS: 60_000,
	}, tasks.Options{})
	w.ok(err)
	return submitted
}

// endAll gives every queued task the outcome, and counts them.
func (w *world) endAll(outcome task.Outcome) (count int) {
	for ; ; count++ {
		claim, err := w.Tasks.Poll(w.ctx, "default", 0, nil)
		if w.ok(err); claim == nil {
			return count
		}
		lease, err := tasks.ParseLease(claim.Lease)
		w.ok(errors.Join(err, w.Tasks.Settle(w.ctx, lease, outcome)))
	}
}

var failure = task.Outcome{Kind: task.OutcomeFailed, Error: "no"}

func (w *world) failMany(count int) {
	for range count {
		w.submit("acme")
	}
	w.endAll(failure)
}

func (w *world) get(t task.Task) task.Task {
	found, err := w.Tasks.Get(w.ctx, tasks.Scope{}, t.TaskID, 0)
	w.ok(err)
	return found
}

func (w *world) start(op task.Operation) task.Task {
	w.ok(w.stats.CatchUp(w.ctx))
	started, _, err := w.operations.Start(w.ctx, op, "")
	w.ok(err)
	return started
}

// finish calls meanwhile each second until the operation has succeeded, and checks its result.
func (w *world) finish(op task.Task, want task.OperationResult, meanwhile func()) {
	w.t.Helper()
	for seconds := 0; !op.State.Ended() && seconds < 1000; seconds, op = seconds+1, w.get(op) {
		time.Sleep(time.Second)
		meanwhile()
	}
	var got task.OperationResult
	err := json.Unmarshal(op.Result, &got)
	if err != nil || got != want || *op.Progress != (task.Progress{Done: want.Done, Total: want.Done}) {
		w.t.Errorf("the operation is %s with %s and %+v (%v), want %+v", op.State, op.Result, op.Progress, op.Error, want)
	}
}

var retryFailed = task.Operation{
	Action: task.ActionRetry, Filter: task.Filter{TenantID: "acme", Namespace: "billing", State: task.Failed}, PerSecond: 20,
}

func TestARetryKeepsItsPaceAndRetriesEachOnceThoughItsWorkerIsKilled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const count = 700
		w.failMany(count)
		op, kill, seconds, ran := w.start(retryFailed), w.serve(), 0, 0
		w.finish(op, task.OperationResult{Done: count}, func() {
			ran += w.endAll(failure) // Each is failed again, and so matches the filter again.
			if seconds++; seconds == 7 || seconds == 61 {
				kill()
				kill = w.serve()
			}
			w.Backend.Sweep(w.ctx)
		})
		if ran += w.endAll(failure); ran != count {
			t.Errorf("%d tasks ran again, want %d", ran, count)
		}
		history, err := w.Tasks.Attempts(w.ctx, tasks.Scope{}, op.TaskID, tasks.Paging{})
		w.ok(err)
		if lost := slices.DeleteFunc(history.Items, func(a task.Attempt) bool { return a.Outcome != task.OutcomeLost }); len(lost) != 2 {
			t.Errorf("%d kills met an attempt, want 2", len(lost))
		}
		for i := retryFailed.PerSecond; i < len(w.dispatches); i++ {
			if span := w.dispatches[i].Sub(w.dispatches[i-retryFailed.PerSecond]); span < time.Second {
				t.Fatalf("%d retries came within %v", retryFailed.PerSecond+1, span)
			}
		}
	})
}

func TestAnUndisturbedOperationReachesItsPaceAndShowsProgress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.failMany(400)
		op, began := w.start(retryFailed), time.Now()
		w.serve()
		time.Sleep(10 * time.Second)
		if p := w.get(op).Progress; p.Total != 400 || p.Done < 180 || p.Done > 200 {
			t.Errorf("halfway, the progress is %+v", p)
		}
		w.finish(op, task.OperationResult{Done: 400}, func() {})
		if took := w.get(op).EndedAt.Sub(began); took != 20*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

func TestOnlyTasksThatMatchedAtTheStartAreTouched(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		final := w.submit("acme")
		w.endAll(task.Outcome{Kind: task.OutcomeFailed, Error: "no", Final: true})
		matching, foreign := w.submit("acme"), w.submit("globex")
		w.endAll(failure)
		failsLater := w.submit("acme")
		retry := retryFailed
		retry.ProgramVersion = "2"
		if count, err := w.operations.Count(w.ctx, retry); err != nil || count != (task.OperationCount{Count: 1, Skipped: 1, Complete: true}) {
			t.Errorf("the dry run gave %+v, %v", count, err)
		}
		op := w.start(retry)
		time.Sleep(time.Second)
		createdLater := w.submit("acme")
		w.endAll(failure)
		w.serve()
		w.finish(op, task.OperationResult{Done: 1, Skipped: 1}, func() {})
		if got := w.get(matching); got.State != task.Queued || got.Program.Version != "2" {
			t.Errorf("the matching task is %s at %s", got.State, got.Program)
		}
		others := map[string]task.Task{"final": final, "foreign": foreign, "failed later": failsLater, "created later": createdLater}
		for name, other := range others {
			if w.get(other).RunID != other.RunID {
				t.Errorf("the task that is %s was retried", name)
			}
		}
	})
}

func TestACancelAcrossTenantsLeavesItselfAndLaterTasksAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const tenants = 40
		for i := range tenants {
			w.submit(fmt.Sprint("tenant", i))
		}
		everything := w.start(task.Operation{Action: task.ActionCancel, Filter: task.Filter{Since: time.Unix(1, 0)}, PerSecond: 100})
		own := w.start(task.Operation{Action: task.ActionCancel, Filter: task.Filter{TenantID: "idle", Namespace: "billing"}, PerSecond: 100})
		time.Sleep(time.Second)
		later := w.submit("tenant1")
		w.serve()
		w.finish(everything, task.OperationResult{Done: tenants}, func() {})
		w.finish(own, task.OperationResult{}, func() {})
		if state := w.get(later).State; state != task.Queued {
			t.Errorf("the later task is %s", state)
		}
	})
}

func TestACancelledOperationStopsWithinASecond(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.failMany(200)
		op := w.start(retryFailed)
		w.serve()
		time.Sleep(3 * time.Second)
		_, err := w.Tasks.Cancel(w.ctx, tasks.Scope{}, op.TaskID)
		w.ok(err)
		time.Sleep(time.Minute)
		if ran := w.endAll(failure); ran < 59 || ran > 80 {
			t.Errorf("%d tasks were retried", ran)
		}
	})
}
