package sim

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	errFlaky = errors.New("the handler is flaky")

	runnerDied    = newEvent("a runner dies")
	runnerYielded = newEvent("a runner yields")
	runnerStale   = newEvent("a paused runner wakes after a takeover")
)

// functions returns the run's function, if it has one, with a handler that takes time and sometimes fails.
func (a *actor) functions() []process.Function {
	if a.feed == nil {
		return nil
	}
	function := a.feed.function
	function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
		if a.chance(0.1) {
			a.sleep(a.upTo(2 * time.Second))
		}
		if a.strikes(a.feed.flakiness) {
			return nil, errFlaky
		}
		return a.feed.function.Handler(ctx, activations)
	}
	return []process.Function{function}
}

func (w worker) runPipeline(delivery port.Delivery, frame task.DispatchRequest) {
	var run *pipelines.Run
	claim := &intent{accept: &frame}
	err := w.perform("claim the pipeline", claim, func(ctx context.Context) (err error) {
		run, err = w.runner.Claim(ctx, w.queue, frame)
		return err
	})
	if err != nil || !w.acknowledge(delivery) || run == nil {
		return
	}
	for more := true; more && err == nil; {
		if w.strikes(w.habits.trouble) {
			switch w.IntN(4) {
			case 0:
				w.count(runnerDied)
				w.boot()
				return
			case 1:
				w.leave(run, claim)
				return
			default:
				w.pause(claim)
			}
		}
		if w.chance(0.3) && errors.Is(w.perform("beat for the pipeline", &intent{runner: claim}, run.Beat), errCrashed) {
			return
		}
		err = w.perform("step the pipeline", &intent{runner: claim}, func(ctx context.Context) (err error) {
			more, err = run.ProcessNext(ctx)
			return err
		})
	}
	if err != nil && !errors.Is(err, errCrashed) {
		w.leave(run, claim)
	}
}

func (w worker) leave(run *pipelines.Run, claim *intent) {
	w.count(runnerYielded)
	_ = w.perform("yield the pipeline", &intent{runner: claim}, run.Yield)
}

func (w worker) pause(claim *intent) {
	if w.stall(func() bool { return w.audit.stream.holder != nil && w.audit.stream.holder != claim }) {
		w.count(runnerStale)
	}
}
