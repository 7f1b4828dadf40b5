package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
)

const (
	// abandonAfter is how long a handler has to return once its context has ended.
	abandonAfter = 15 * time.Second
	// Before a hard deadline, a handler's context ends at handlerMargin and the
	// handler is abandoned at settleMargin.
	handlerMargin = 5 * time.Second
	settleMargin  = 3 * time.Second
)

// The causes for which a handler's context ends, besides task.ErrLeaseLost.
var (
	ErrStopping  = errors.New("the worker is stopping")
	errTimedOut  = errors.New("the attempt ran past its timeout")
	errOutOfTime = errors.New("the worker's own time ran out")
	errUnheard   = errors.New("the service could not be reached for a whole heartbeat window")
	errAbandoned = errors.New("the handler did not return after its context ended")
)

// Attempt is a claim while its handler runs.
type Attempt struct {
	Claim *task.Claim
	Line  Line
	// Log carries the task, the run and the attempt.
	Log *slog.Logger

	// calls has the feed's values and hard deadline, but does not end with a stop.
	calls  context.Context
	cancel context.CancelCauseFunc
	// silence cancels the handler unless beats put it off. It is nil if the attempt is untracked.
	silence *time.Timer
	beating sync.Mutex

	mu         sync.Mutex
	checkpoint json.RawMessage
	unsaved    bool
}

// Program returns the program to run.
func (a *Attempt) Program() task.Program {
	return task.Program{ID: a.Claim.Dispatch.ActivityType, Version: a.Claim.Dispatch.Labels[task.LabelProgramVersion]}
}

// Run takes a claim to its recorded outcome, and returns the outcome's kind.
// Cancelling ctx is a graceful stop. A deadline on it is when the process may
// be frozen or killed, and Run returns before then.
func (w *Worker) Run(ctx context.Context, claim *task.Claim, line Line, log *slog.Logger) task.OutcomeKind {
	frame := &claim.Dispatch
	a := &Attempt{Claim: claim, Line: line, checkpoint: claim.Checkpoint}
	a.Log = log.With("task_id", frame.WorkflowID, "run_id", frame.RunID, "ordinal", frame.Ordinal, "attempt", frame.Attempt)

	var release context.CancelFunc
	a.calls, release = withoutStop(ctx)
	defer release()
	handlerCtx, release := a.handlerContext(ctx)
	defer release()

	changed, stopWatching := line.Watch()
	defer a.keepAlive(changed)()
	outcome := a.await(handlerCtx, w.handler(a.Program()))
	stopWatching()

	switch cause := context.Cause(handlerCtx); {
	case errors.Is(cause, task.ErrLeaseLost):
		a.Log.InfoContext(ctx, "the attempt was taken away", "cause", cause)
		return task.OutcomeLost
	case cause == nil || outcome.Kind != task.OutcomeFailed:
	case errors.Is(cause, ErrStopping):
		outcome = task.Outcome{Kind: task.OutcomeSnoozed}
	default:
		outcome.Error = fmt.Sprintf("%v: %s", cause, outcome.Error)
	}
	return a.settle(ctx, outcome)
}

// withoutStop keeps a context's values and deadline.
func withoutStop(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

func (a *Attempt) handlerContext(feed context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(a.calls)
	a.cancel = cancel
	if feed.Err() != nil {
		cancel(ErrStopping)
	}
	unhook := context.AfterFunc(feed, func() { cancel(ErrStopping) })

	end, cause := time.Now().Add(time.Duration(a.Claim.AttemptTimeoutMS)*time.Millisecond), errTimedOut
	if deadline, set := feed.Deadline(); set && deadline.Add(-handlerMargin).Before(end) {
		end, cause = deadline.Add(-handlerMargin), errOutOfTime
	}
	ctx, release := context.WithDeadlineCause(ctx, end, cause)
	return ctx, func() {
		unhook()
		release()
		cancel(nil)
	}
}

// await runs the handler, and gives up on one that ignores the end of its context.
func (a *Attempt) await(ctx context.Context, handler Handler) task.Outcome {
	if ctx.Err() != nil {
		return Failure(errors.New("the handler was not called"))
	}
	done := make(chan task.Outcome, 1)
	go a.call(ctx, handler, done)
	select {
	case outcome := <-done:
		return outcome
	case <-ctx.Done():
	}
	patience := abandonAfter
	if deadline, set := a.calls.Deadline(); set {
		patience = min(patience, time.Until(deadline)-settleMargin)
	}
	select {
	case outcome := <-done:
		return outcome
	case <-time.After(patience):
		a.Log.ErrorContext(ctx, "a handler ignores the end of its context, and is left running")
		return Failure(errAbandoned)
	}
}

func (a *Attempt) call(ctx context.Context, handler Handler, done chan<- task.Outcome) {
	outcome := Failure(errors.New("the handler ended its goroutine without returning"))
	defer func() {
		if cause := recover(); cause != nil {
			// The panic's value may quote a payload, so it goes to the task and not to the log.
			stack := string(debug.Stack())
			a.Log.ErrorContext(ctx, "a handler panicked", "stack", stack)
			outcome = Failure(fmt.Errorf("panic: %v\n%s", cause, stack))
		}
		done <- outcome
	}()
	outcome = handler(ctx, a)
}

// Failure is the outcome for an error that a later attempt may not meet.
func Failure(err error) task.Outcome {
	return task.Outcome{Kind: task.OutcomeFailed, Error: err.Error()}
}

// PermanentFailure is the outcome for an error that every attempt would meet.
func PermanentFailure(err error) task.Outcome {
	outcome := Failure(err)
	outcome.Retryable = new(false)
	return outcome
}
