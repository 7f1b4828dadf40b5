package stats

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

var epoch = time.Date(2030, time.January, 1, 9, 0, 0, 0, time.UTC)

// world is a deployment in memory whose clock moves only when told to. Only the calls of its Service are metered.
type world struct {
	*Service
	t      testing.TB
	ctx    context.Context
	app    *app.App
	ports  port.Ports
	usage  *porttest.Usage
	now    time.Time
	serial int
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, ctx: t.Context(), now: epoch}
	w.ports = memory.New(func() time.Time { return w.now })
	// Compressing every task would take most of these tests' time.
	uncompressed := w.config(w.ports)
	uncompressed.BilledWrites = false
	w.app = app.New(uncompressed)
	var metered port.Ports
	metered, w.usage = porttest.Meter(w.ports)
	metered.Feed = w.ports.Feed
	w.Service = w.serviceOn(metered)
	w.ok(w.StartFeed())
	return w
}

func (w *world) config(ports port.Ports) durable.Config {
	return durable.Config{
		Ports: ports, AnyQueue: &durable.Queue{}, Now: func() time.Time { return w.now }, Format: 2, BilledWrites: true, Parallelism: 1,
	}
}

func (w *world) serviceOn(ports port.Ports) *Service {
	a := app.New(w.config(ports))
	return New(a.Backend, a.Tasks, a.Pipelines)
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) submission(tenant, program string) *task.SubmitTask {
	w.serial++
	return &task.SubmitTask{
		TenantID: tenant, Namespace: "billing", Queue: "default", Program: task.Program{ID: program, Version: "1"},
		Data: fmt.Append(nil, w.serial), RetryPolicy: task.RetryPolicy{MaxAttempts: 2}, AttemptTimeoutMS: day.Milliseconds(),
	}
}

func (w *world) submit(tenant, program string) task.Task {
	return w.submitWith(w.submission(tenant, program), tasks.Options{})
}

func (w *world) submitWith(submission *task.SubmitTask, options tasks.Options) task.Task {
	submitted, _, err := w.app.Tasks.Submit(w.ctx, submission, options)
	w.ok(err)
	return submitted
}

func (w *world) fanOut(members, concurrency int) task.Task {
	f := &task.SubmitFanOut{TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{
		Program: task.Program{ID: "member", Version: "1"}, Queue: "default", MaxConcurrency: concurrency, Mode: task.AllSettled,
		RetryPolicy: task.RetryPolicy{MaxAttempts: 1}, AttemptTimeoutMS: day.Milliseconds(),
	}}
	for i := range members {
		f.Items = append(f.Items, json.RawMessage(fmt.Sprint(i)))
	}
	submitted, _, err := w.app.Tasks.SubmitFanOut(w.ctx, tasks.Scope{}, f, "")
	w.ok(err)
	return submitted
}

func (w *world) claim(programs ...task.Program) tasks.Lease {
	w.t.Helper()
	claim, err := w.app.Tasks.Poll(w.ctx, "default", 0, programs)
	if w.ok(err); claim == nil {
		w.t.Fatal("there is nothing to claim")
		return tasks.Lease{}
	}
	lease, err := tasks.ParseLease(claim.Lease)
	w.ok(err)
	return lease
}

var success = task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte("null")}

func failure(text string) task.Outcome {
	return task.Outcome{Kind: task.OutcomeFailed, Error: text, Retryable: new(false)}
}

// work claims the next attempt and ends it.
func (w *world) work(outcome task.Outcome) { w.ok(w.app.Tasks.Settle(w.ctx, w.claim(), outcome)) }

func (w *world) cancel(t task.Task) {
	_, err := w.app.Tasks.Cancel(w.ctx, tasks.Scope{}, t.TaskID)
	w.ok(err)
}

func (w *world) retry(t task.Task) {
	_, err := w.app.Tasks.Retry(w.ctx, tasks.Scope{}, t.TaskID, task.Retry{RunID: t.RunID})
	w.ok(err)
}

func (w *world) stats(q TrendQuery) task.Stats {
	w.t.Helper()
	stats, err := w.Trends(w.ctx, q)
	w.ok(err)
	return stats
}

func (w *world) groups(q Selection) []task.FailureGroup {
	w.t.Helper()
	page, err := w.Failures(w.ctx, q, tasks.Paging{Limit: tasks.MaxPageLimit})
	w.ok(err)
	return page.Items
}

func (w *world) waiting() (count int64, oldest time.Duration) {
	queues := []task.QueueStats{{Queue: "default"}}
	w.ok(w.AddWaiting(w.ctx, queues))
	return *queues[0].WaitingTasks, time.Duration(*queues[0].OldestWaitMS) * time.Millisecond
}

// takeChanges removes all that is in the feed, for a test that delivers it itself.
func (w *world) takeChanges() port.Changes {
	changes, err := w.ports.Feed.Read(w.ctx, 1<<30)
	w.ok(err)
	w.ok(w.ports.Feed.Drop(w.ctx))
	return changes
}

func countsOf(f task.Figures) Counts {
	return Counts{Submitted: f.Submitted, Succeeded: f.Succeeded, Failed: f.Failed, Cancelled: f.Cancelled, Retried: f.Retried}
}
