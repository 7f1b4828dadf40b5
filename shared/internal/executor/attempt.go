package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/task"
)

const (
	// abandonAfter is how long a handler has to return once its context has ended.
	abandonAfter = 15 * time.Second
	// On Lambda the function has a deadline. A handler's context ends handlerMargin before it,
	// and the handler is abandoned settleMargin before it, which leaves time to record the outcome.
	handlerMargin = 5 * time.Second
	settleMargin  = 3 * time.Second
)

// The causes for which a handler's context ends, besides task.ErrLeaseLost.
var (
	ErrStopping  = errors.New("the worker is stopping")
	errTimedOut  = errors.New("the attempt ran past its timeout")
	errOutOfTime = errors.New("the worker's own time ran out")
	errAbandoned = errors.New("the handler did not return after its context ended")
)

// Attempt is a claim while its handler runs.
type Attempt struct {
	Claim *task.Claim
	Line  Line
	// Log carries the task, the run and the attempt.
	Log *slog.Logger
	// Now is the deployment's clock, which a test may have replaced.
	Now func() time.Time

	// calls is the context for calls to the service. It has the worker's deadline, but outlives a graceful stop.
	calls     context.Context
	heartbeat heartbeat
	progress  progressReporter
	// unsaved is the latest checkpoint until the service has stored it.
	checkpoint, unsaved atomic.Pointer[json.RawMessage]
	retryDelay          atomic.Pointer[time.Duration]
	// abandoned is set if the handler still ran when the attempt ended.
	abandoned bool
}

// SetRetryDelay replaces the retry policy's delay for this attempt. It applies however the
// handler fails, even by a panic, unless the outcome has a delay of its own.
func (a *Attempt) SetRetryDelay(delay time.Duration) { a.retryDelay.Store(&delay) }

// Program returns the program to run.
func (a *Attempt) Program() task.Program {
	return task.Program{ID: a.Claim.Dispatch.ActivityType, Version: a.Claim.Dispatch.Labels[task.LabelProgramVersion]}
}

// run takes a claimed attempt to its recorded outcome, and returns the outcome's kind.
// Cancelling ctx is a graceful stop. A deadline on it is when the process may
// be frozen or killed, and run returns before then.
func (w *Worker) run(ctx context.Context, a *Attempt) task.OutcomeKind {
	frame := &a.Claim.Dispatch
	a.Log = a.Log.With("task_id", frame.WorkflowID, "run_id", frame.RunID, "ordinal", frame.Ordinal, "attempt", frame.Attempt)
	a.checkpoint.Store(&a.Claim.Checkpoint)
	if w.WrapLine != nil {
		a.Line = w.WrapLine(a.Claim, a.Line)
	}
	var release context.CancelFunc
	a.calls, release = withoutStop(ctx)
	defer release()
	handlerCtx, cancel := a.handlerContext(ctx)
	defer cancel(nil)

	changed, stopWatching := a.Line.Watch()
	a.heartbeat = heartbeat{window: time.Duration(frame.HeartbeatWindowMS) * time.Millisecond, send: a.sendHeartbeat, lost: cancel, log: a.Log}
	defer a.heartbeat.start(a.calls, changed)()
	outcome := w.outcomeOf(handlerCtx, a)
	stopWatching()
	a.finishProgress(handlerCtx)

	if cause := context.Cause(handlerCtx); errors.Is(cause, task.ErrLeaseLost) {
		a.Log.InfoContext(ctx, "the attempt was taken away", "cause", cause)
		a.reportStopped()
		return task.OutcomeLost
	}
	return a.settle(ctx, outcome)
}

// outcomeOf runs the handler, unless the attempt is better given back, and returns the outcome to record.
func (w *Worker) outcomeOf(ctx context.Context, a *Attempt) task.Outcome {
	// A stop would fail a task that has only one attempt, so that task starts only if its whole timeout fits.
	stopsAt, willStop := ctx.Value(stopsAtKey{}).(time.Time)
	tooLate := willStop && a.Claim.MaxAttempts == 1 && time.Until(stopsAt).Milliseconds() < a.Claim.AttemptTimeoutMS
	if ctx.Err() != nil || tooLate {
		return task.Outcome{Kind: task.OutcomeSnoozed} // The handler never started, so nothing is spent.
	}
	if delay := w.slowdown.admit(a); delay > 0 {
		return task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: delay.Milliseconds()}
	}
	began := time.Now()
	outcome := w.await(ctx, a)
	failed, cause := outcome.Kind == task.OutcomeFailed, context.Cause(ctx)
	// On Lambda, which sets a deadline, all instances are alike, so none would do better with the task.
	if _, onLambda := a.calls.Deadline(); cause == nil && !onLambda && !w.NeverSlow {
		retryable := !outcome.Final && (outcome.Retryable == nil || *outcome.Retryable)
		w.slowdown.record(ctx, a, failed && retryable && time.Since(began) < atOnce)
	}
	switch {
	case !failed || outcome.Final:
		return outcome
	case errors.Is(cause, ErrStopping) && a.Claim.MaxAttempts != 1:
		// An interrupted attempt runs again, and spends nothing. A task with one attempt must start at most once, so it fails.
		return task.Outcome{Kind: task.OutcomeSnoozed}
	case cause != nil && outcome.Error != cause.Error():
		outcome.Error = fmt.Sprintf("%v: %s", cause, outcome.Error)
	}
	if delay := a.retryDelay.Load(); delay != nil && outcome.RetryAfterMS == nil {
		outcome.RetryAfterMS = new(delay.Milliseconds())
	}
	return outcome
}

// withoutStop keeps a context's values and deadline, but not its cancellation.
func withoutStop(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

// handlerContext returns a context that ends when the worker stops, the attempt times out, or the worker's deadline nears.
func (a *Attempt) handlerContext(worker context.Context) (context.Context, context.CancelCauseFunc) {
	end, cause := time.Now().Add(time.Duration(a.Claim.AttemptTimeoutMS)*time.Millisecond), errTimedOut
	if deadline, set := worker.Deadline(); set && deadline.Add(-handlerMargin).Before(end) {
		end, cause = deadline.Add(-handlerMargin), errOutOfTime
	}
	ctx, release := context.WithDeadlineCause(a.calls, end, cause)
	ctx, cancel := context.WithCancelCause(ctx)
	if worker.Err() != nil {
		cancel(ErrStopping)
	}
	unhook := context.AfterFunc(worker, func() { cancel(ErrStopping) })
	return ctx, func(cause error) {
		cancel(cause)
		unhook()
		release()
	}
}

// await runs the handler, and abandons one that ignores the end of its context.
func (w *Worker) await(ctx context.Context, a *Attempt) task.Outcome {
	done := make(chan task.Outcome, 1)
	go a.call(ctx, w.handler(a.Program()), done)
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
		a.abandoned = true
		w.abandoned.Add(1)
		go func() {
			<-done
			w.abandoned.Add(-1)
		}()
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

// Failure is the outcome for an error after which the task may be tried again.
func Failure(err error) task.Outcome {
	return task.Outcome{Kind: task.OutcomeFailed, Error: err.Error()}
}

// PermanentFailure is the outcome for an error that another attempt would only repeat.
func PermanentFailure(err error) task.Outcome {
	outcome := Failure(err)
	outcome.Retryable = new(false)
	return outcome
}
