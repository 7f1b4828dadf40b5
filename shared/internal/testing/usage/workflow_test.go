package usage

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// workflowLength is enough steps for some to move into pages. A figure for one step is the mean over them.
const workflowLength = 30

// workflowLives each take a workflow with so many steps of one kind to its success, through the worker library.
var workflowLives = map[string]func(d *deployment, steps int){
	"step": func(d *deployment, steps int) {
		d.serve(steps, func(ctx context.Context, job worker.AnyJob, name string) error {
			_, err := worker.Step(ctx, job, name, func(context.Context, string) (string, error) { return "ch_3MmlLrLkdIwHu7ix", nil })
			return err
		})
		d.wantSuccess(runOne(d, small))
	},
	"sleep":          sleeping(time.Second),
	"sleep_long":     sleeping(24 * time.Hour),
	"signal":         signalled(worker.Forever),
	"signal_timeout": signalled(72 * time.Hour),
	"child": func(d *deployment, steps int) {
		d.serve(steps, func(ctx context.Context, job worker.AnyJob, name string) error {
			_, err := worker.Call[int](ctx, job, name, task.Program{ID: "child", Version: "1"}, 1042)
			return err
		})
		id := runOne(d, small)
		for range 2 * steps {
			d.work(1)
		}
		d.wantSuccess(id)
	},
}

func sleeping(duration time.Duration) func(*deployment, int) {
	return func(d *deployment, steps int) {
		d.serve(steps, func(ctx context.Context, job worker.AnyJob, name string) error {
			return worker.Sleep(ctx, job, name, duration)
		})
		id := runOne(d, small)
		for range steps {
			if d.advance(duration); duration > 15*time.Minute { // SQS cannot delay a message for longer, so the sweeper sends it.
				d.sweep(durable.ClassRest)
			}
			d.work(1)
		}
		d.wantSuccess(id)
	}
}

func signalled(timeout time.Duration) func(*deployment, int) {
	return func(d *deployment, steps int) {
		d.serve(steps, func(ctx context.Context, job worker.AnyJob, name string) error {
			_, err := worker.Await[map[string]bool](ctx, job, name, timeout, worker.SignalName("approval"))
			return err
		})
		id := runOne(d, small)
		for range steps {
			d.advance(time.Hour)
			d.request(http.MethodPost, "/v1/tasks/"+id+"/signals", `{"name":"approval","data":{"granted":true}}`, http.StatusAccepted)
			d.work(1)
		}
		d.wantSuccess(id)
	}
}

// serve makes the program of small a workflow that takes so many steps. It must be called before anything that is to be counted.
func (d *deployment) serve(steps int, step func(ctx context.Context, job worker.AnyJob, name string) error) {
	w := worker.New()
	worker.Handle(w, small.Program.ID, small.Program.Version, func(ctx context.Context, job *worker.Job[any]) (any, error) {
		for i := range steps {
			if err := step(ctx, job, fmt.Sprint("step-", i)); err != nil {
				return nil, err
			}
		}
		return job.Data, nil
	})
	worker.Handle(w, "child", "1", func(_ context.Context, job *worker.Job[int]) (int, error) { return job.Data, nil })
	process := app.New(d.sweeper.Config)
	var err error
	d.feed, err = process.Feed((*executor.Worker)(w))
	must(d.tb, err)

	// A process reads the deployment's format once in its life, which is not counted.
	must(d.tb, process.Backend.RequireFormat(d.tb.Context(), 2, "steps"))
	d.request(http.MethodPost, "/v1/tasks/00000000-0000-8000-8000-000000000000/signals", `{"name":"none"}`, http.StatusNotFound)
	d.add("requests", -1)
	d.meter.Take()
}

// wantSuccess checks a task's state, and counts nothing for that.
func (d *deployment) wantSuccess(id string) {
	d.collect(1)
	found, err := tasks.New(d.sweeper).Get(d.tb.Context(), tasks.Scope{}, id, 0)
	if d.meter.Take(); err != nil || found.State != task.Succeeded {
		d.tb.Fatalf("the workflow is %s with %v: %v", found.State, found.Error, err)
	}
}

// countWorkflow returns what each step adds to a plain task, up to the task's removal.
func countWorkflow(tb testing.TB, name string, steps int) figures {
	used := countLife(tb, func(d *deployment) { workflowLives[name](d, steps) })
	for unit, plain := range countLife(tb, lives["task"]) {
		used[unit] = (used[unit] - plain) / float64(steps)
	}
	return used
}

func TestAStepASleepAndASignalStayWithinTheirWriteUnitsAndNeedNoSweeperToExpire(t *testing.T) {
	for name, want := range map[string]struct{ writeUnits, calls float64 }{"step": {1, 1}, "sleep_long": {7, 6}, "signal": {5, 7}} {
		if used := countWorkflow(t, name, 2); used["write-units"] > want.writeUnits || used["calls"] > want.calls {
			t.Errorf("each %s used %v, want at most %v write units and %v calls", name, used, want.writeUnits, want.calls)
		}
	}
}

// BenchmarkWorkflow reports counts, which are exact; its times mean nothing.
func BenchmarkWorkflow(b *testing.B) {
	for name := range workflowLives {
		for _, steps := range []int{1, workflowLength} {
			b.Run(fmt.Sprint(name, "_x", steps), func(b *testing.B) {
				for unit, figure := range countWorkflow(b, name, steps) {
					b.ReportMetric(figure, unit)
				}
			})
		}
	}
}
