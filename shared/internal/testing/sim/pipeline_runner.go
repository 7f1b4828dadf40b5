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

// runner returns a worker's runner, whose handler takes time and sometimes fails.
func (a pipelineClient) runner() *pipelines.Runner {
	if runner := a.audit.runners[a.App]; runner != nil {
		return runner
	}
	function := a.audit.input.function
	function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
		if a.chance(0.1) {
			a.sleep(a.upTo(2 * time.Second))
		}
		if a.spendFault(a.audit.input.flakiness) {
			return nil, errFlaky
		}
		return a.audit.input.function.Handler(ctx, activations)
	}
	a.audit.runners[a.App] = pipelines.NewRunner(a.Pipelines, []process.Function{function})
	return a.audit.runners[a.App]
}

// deliver takes the pipeline's messages. It drives the runner one commit at a time, so that trouble can come between any two.
func (a *pipelineAudit) deliver(w *worker, delivery port.Delivery, frame task.DispatchRequest) bool {
	ours := frame.Labels[task.LabelPipeline] != ""
	if ours {
		pipelineClient{w.actor, a}.run(w.queue, delivery, frame)
	}
	return ours
}

func (a pipelineClient) run(queue string, delivery port.Delivery, frame task.DispatchRequest) {
	var run *pipelines.Run
	claim := &intent{accept: &frame}
	err := a.perform("claim the pipeline", claim, func(ctx context.Context) (err error) {
		run, err = a.runner().Claim(ctx, queue, frame)
		return err
	})
	if err != nil || !a.deleteMessage(queue, delivery) || run == nil {
		return
	}
	for more := true; more && err == nil; {
		if a.spendFault(a.behaviour.trouble) {
			switch a.IntN(4) {
			case 0:
				a.count(runnerDied)
				a.boot()
				return
			case 1:
				a.leave(run, claim)
				return
			default:
				a.pause(claim)
			}
		}
		if a.chance(0.3) && errors.Is(a.perform("beat for the pipeline", &intent{under: claim}, run.Beat), errCrashed) {
			return
		}
		err = a.perform("process input", &intent{under: claim}, func(ctx context.Context) (err error) {
			more, err = run.ProcessNext(ctx)
			return err
		})
	}
	if err != nil && !errors.Is(err, errCrashed) {
		a.leave(run, claim)
	}
}

func (a pipelineClient) leave(run *pipelines.Run, claim *intent) {
	a.count(runnerYielded)
	_ = a.perform("yield the pipeline", &intent{under: claim}, run.Yield)
}

func (a pipelineClient) pause(claim *intent) {
	if a.stall(func() bool { return a.audit.pipeline.holder != nil && a.audit.pipeline.holder != claim }) {
		a.count(runnerStale)
	}
}
