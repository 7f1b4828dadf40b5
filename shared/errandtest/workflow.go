package errandtest

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// Signal sends a task a signal whose data passes through encoding/json. It may come before its wait.
// Send it before RunUntilIdle, which moves the clock to the wait's timeout if nothing else can happen.
func (s *Service) Signal(ctx context.Context, id, name string, data any) error {
	raw, err := json.Marshal(data)
	if err != nil {
		return fmt.Errorf("errandtest: the data of the signal %q: %w", name, err)
	}
	return s.Client.Signal(ctx, id, task.Signal{Name: name, Data: raw}, client.SignalOptions{})
}

// StandIn returns a copy of w in which handler serves program, whether or not w has a handler for it. Give the copy
// to New to test a workflow without its real children or undos. For a child on another queue, pass a new worker of that queue.
func StandIn[In, Out any](
	w *worker.Worker, program task.Program, handler func(context.Context, *worker.Job[In]) (Out, error),
) *worker.Worker {
	replaced := (*worker.Worker)((*executor.Worker)(w).Without(program))
	worker.Handle(replaced, program.ID, program.Version, handler)
	return replaced
}

// CrashAfterEveryStep makes the workers that were given to New lose their attempt each time that they have stored a step, so that
// the handler starts from the top. A workflow must end as it would have without that. A crash spends no attempt and takes no time.
func (s *Service) CrashAfterEveryStep() { s.crashes.after.Store(true) }

// CrashBeforeEveryStepIsStored makes those workers lose their attempt once for each worker.Step, after its function has
// returned and before its outcome is stored. So every function runs twice with the same key, and must have its effect once.
func (s *Service) CrashBeforeEveryStepIsStored() { s.crashes.before.Store(true) }

// crashes says where attempts are to be lost.
type crashes struct {
	before, after atomic.Bool
	// crashedBefore holds the effect keys of the steps whose outcome has been dropped once.
	crashedBefore sync.Map
}

func (c *crashes) wrap(claim *task.Claim, line executor.Line) executor.Line {
	return crashingLine{Line: line, claim: claim, crashes: c}
}

// crashingLine is an attempt's connection to the service, which loses the attempt as it stores steps.
type crashingLine struct {
	executor.Line
	claim   *task.Claim
	crashes *crashes
}

func (l crashingLine) StoreSteps(ctx context.Context, entries []task.StepEntry) ([]task.Step, error) {
	if l.crashes.before.Load() && l.hasNewWork(entries) {
		return nil, l.crash(ctx)
	}
	steps, err := l.Line.StoreSteps(ctx, entries)
	if err == nil && l.crashes.after.Load() {
		return nil, l.crash(ctx)
	}
	return steps, err
}

// hasNewWork reports whether entries has the outcome of a function that no crash has dropped yet, and notes them all as dropped.
func (l crashingLine) hasNewWork(entries []task.StepEntry) (found bool) {
	for _, entry := range entries {
		if entry.Kind() == task.StepWork {
			_, dropped := l.crashes.crashedBefore.LoadOrStore(task.StepEffectKey(l.claim.StepsKey, entry.Name), true)
			found = found || !dropped
		}
	}
	return found
}

// crash gives the attempt back to the service, and returns the error that tells the handler so.
func (l crashingLine) crash(ctx context.Context) error {
	if err := l.Settle(ctx, task.Outcome{Kind: task.OutcomeSnoozed}); err != nil {
		return err
	}
	return task.ErrLeaseLost.Problemf("errandtest has crashed the attempt")
}
