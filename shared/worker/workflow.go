package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

// AnyJob is a *Job of any type of data. The functions for steps take it, and so can your own.
type AnyJob interface{ workflow() *workflow }

func (j *Job[T]) workflow() *workflow { return j.flow }

// ErrSuspended is matched by the error of a wait that has not ended. Return that error: the task
// then gives up its worker, and the handler is called again from the top when the wait is over.
var ErrSuspended = errors.New("the task is suspended")

var errHandlerReturned = errors.New("the handler has returned, so it can start no step; wait for your goroutines before you return")

// workflow holds the steps of a run during one call of its handler. It is safe for concurrent use.
type workflow struct {
	attempt *executor.Attempt
	// retries is from WithBackoff, or zero.
	retries backoff.Policy
	// attemptErr returns why the attempt's context has ended, or nil.
	attemptErr func() error
	// afterAttempt calls a function once the attempt's context has ended.
	afterAttempt func(func())
	// working counts the steps whose functions run or whose outcomes are being stored.
	working sync.WaitGroup
	// storing is held while steps are sent, so that they reach the service in the order of queued. Take it before mu.
	storing sync.Mutex
	// storeErr is why steps could not be stored. No more are sent after it. storing guards it.
	storeErr error

	mu sync.Mutex
	// stored holds the run's steps by name, and is nil until the handler first uses one.
	// A step that is pending here may have ended since, in which case suspending for it wakes the task at once.
	stored map[string]task.Step
	// used holds the names that this call of the handler has used.
	used map[string]bool
	// queued holds the entries that are yet to be sent. A wait stays here for as long as it can, since a suspension stores it for free.
	queued []task.StepEntry
	// storedNew is set once this attempt has stored a step, which starts the count of attempts again.
	storedNew bool
	// signalWasReady is set if the latest wait for a signal found one at once, so that the next probably will too.
	signalWasReady bool
	// running counts the steps whose functions run, and failed holds the errors that are not stored yet. See storeErrors.
	running int
	failed  []failedWork
	// halt, once set, is the error of every later step, and decides the outcome whatever the handler returns.
	halt     error
	returned bool
}

func newWorkflow(ctx context.Context, a *executor.Attempt, retries backoff.Policy) *workflow {
	return &workflow{
		attempt: a, retries: retries,
		attemptErr: func() error { return context.Cause(ctx) }, afterAttempt: func(f func()) { context.AfterFunc(ctx, f) },
	}
}

// begin takes a step's name for this call of the handler, and reports whether the step is new. It is
// also false if the step may not be used, and then waiting for the step returns why. The caller holds mu.
func (w *workflow) begin(ctx context.Context, name string, kind task.StepKind) (isNew bool) {
	if w.usable(ctx) != nil {
		return false
	}
	step, isStored := w.stored[name]
	switch {
	case w.used[name]:
		_ = w.mistake("the step name %q is used twice; give each step its own name, and in a loop add the index or an id to it", name)
	case isStored && step.Kind != kind:
		_ = w.mistake("the step %q is stored with the kind %s, and the code now asks for %s; give the new step another name",
			name, step.Kind, kind)
	}
	w.used[name] = true
	return !isStored && w.halt == nil
}

// usable returns an error if the handler may not use a step now. It reads the run's steps the first time. The caller holds mu.
func (w *workflow) usable(ctx context.Context) error {
	switch outer, nested := ctx.Value(insideStepKey{w}).(string); {
	case w.halt != nil:
		return w.halt
	case nested:
		return w.mistake("the function of the step %q uses another step, which a replay would skip; move that out of the function", outer)
	case w.returned:
		return errHandlerReturned
	case w.stored != nil:
		return nil
	case w.attempt.Claim.StepsKey == "":
		return w.mistake("this service is too old for steps; upgrade it first")
	}
	steps, err := w.attempt.StoredSteps()
	if err != nil {
		return w.haltWith(serviceError("read the run's steps", err))
	}
	w.stored, w.used = make(map[string]task.Step, len(steps)), map[string]bool{}
	w.remember(steps)
	return nil
}

// remember takes in steps as the service has them. The caller holds mu.
func (w *workflow) remember(steps []task.Step) {
	for _, step := range steps {
		w.stored[step.Name] = step
		if step.Kind == task.StepSignal && (step.Error == nil || step.Error.Code != task.FailureWithdrawn) {
			w.signalWasReady = step.State == task.StepSucceeded && step.EndedAt.Equal(step.CreatedAt)
		}
	}
}

// hasEnded reports whether the step is known to have its outcome. The caller holds mu.
func (w *workflow) hasEnded(name string) bool {
	step, isStored := w.stored[name]
	return isStored && step.State != task.StepPending
}

// mistake fails the task for a fault in its handler's code. An operator can retry it once the code is fixed. The caller holds mu.
func (w *workflow) mistake(format string, args ...any) error {
	return w.haltWith(Permanent(fmt.Errorf(format, args...)))
}

// haltWith ends the attempt with err, unless a more severe one has ended it, and returns the error that stands. The caller holds mu.
func (w *workflow) haltWith(err error) error {
	if w.halt == nil || severity(err) > severity(w.halt) {
		w.halt = err
	}
	return w.halt
}

// severity orders the errors with which steps that run side by side can end one attempt.
func severity(err error) int {
	switch outcome := outcomeOf(err); {
	case outcome.Kind == task.OutcomeSuspended:
		return 0
	case outcome.Kind != task.OutcomeFailed:
		return 1
	case outcome.Retryable == nil:
		return 2
	case !outcome.Final:
		return 3
	default:
		return 4
	}
}

// attemptNumber counts the attempts since the last new step, as the service does. The caller holds mu.
func (w *workflow) attemptNumber() int {
	if w.storedNew {
		return 1
	}
	return w.attempt.Claim.Dispatch.Attempt
}

// run calls the handler, waits for the steps that it left running, and returns the attempt's outcome.
func (w *workflow) run(ctx context.Context, handler func() (json.RawMessage, error)) task.Outcome {
	result, err := w.call(handler)
	w.mu.Lock()
	halt := w.halt
	w.mu.Unlock()
	if errors.Is(halt, ErrSuspended) && !errors.Is(err, ErrSuspended) {
		w.attempt.Log.WarnContext(ctx, "a handler did not return the error that suspends its task, so what it did return was dropped; "+
			"return every error that matches worker.ErrSuspended", "program", w.attempt.Program().String())
	}
	if halt != nil {
		err = halt
	}
	if err == nil {
		return task.Outcome{Kind: task.OutcomeSucceeded, Result: result}
	}
	outcome := outcomeOf(err)
	switch outcome.Kind {
	case task.OutcomeSuspended:
		outcome.Store, err = w.flushAllBut(maxFoldedBytes)
	case task.OutcomeSnoozed, task.OutcomeFanOut:
		err = w.flush() // Children and timers that the handler started must run in the meantime.
	default:
		return outcome
	}
	if err != nil {
		return outcomeOf(err)
	}
	return outcome
}

// call calls the handler, and then waits for its steps. A panic after a halt is dropped: it
// usually comes from the zero value of a step whose error was ignored, and the halt stands.
func (w *workflow) call(handler func() (json.RawMessage, error)) (json.RawMessage, error) {
	defer func() {
		w.mu.Lock()
		halted := w.halt != nil
		w.returned = true
		w.mu.Unlock()
		w.storeErrors()
		if w.working.Wait(); halted {
			_ = recover()
		}
	}()
	return handler()
}
