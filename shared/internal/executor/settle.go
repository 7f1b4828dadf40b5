package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// settleTimeout leaves time to upload the largest fan-out.
	settleTimeout = 5 * time.Minute
	// stopSettleTimeout is how long a stop waits for an outcome to be recorded.
	stopSettleTimeout = 10 * time.Second
)

// retryBackoff spaces out the repeats of a call to the service that fails.
var retryBackoff = backoff.Policy{First: 100 * time.Millisecond, Max: 5 * time.Second}

// settle records an outcome, or a failure if the service refuses the outcome. Heartbeats go on meanwhile.
func (a *Attempt) settle(worker context.Context, outcome task.Outcome) task.OutcomeKind {
	ctx, cancel := context.WithTimeout(a.calls, settleTimeout)
	defer cancel()
	defer context.AfterFunc(worker, func() { time.AfterFunc(stopSettleTimeout, cancel) })()

	err := a.record(ctx, outcome)
	if isRefusal(err) && !errors.Is(err, task.ErrLeaseLost) && !isAccessProblem(err) {
		outcome = PermanentFailure(fmt.Errorf("the handler's outcome (%s) was refused: %w", outcome.Kind, nameStep(err, outcome.Store)))
		err = a.record(ctx, outcome)
	}
	// A handler's error may quote a payload, so only the task shows its text.
	switch {
	case err != nil:
		a.Log.WarnContext(ctx, "an outcome was not recorded", "outcome", outcome.Kind, "error", err)
		return task.OutcomeLost
	case outcome.Kind == task.OutcomeFailed:
		a.Log.WarnContext(ctx, "an attempt failed", "program", a.Program().String())
	default:
		a.Log.DebugContext(ctx, "an attempt ended", "outcome", outcome.Kind)
	}
	return outcome.Kind
}

// reportStopped tells the service that the handler of an attempt that was taken away has returned. Undos and the
// slots of limits wait for that, or else for the lease to run out. The service refuses the outcome itself.
func (a *Attempt) reportStopped() {
	if a.abandoned {
		return
	}
	ctx, cancel := context.WithTimeout(a.calls, stopSettleTimeout)
	defer cancel()
	if err := a.Line.Settle(ctx, task.Outcome{Kind: task.OutcomeSnoozed}); err != nil && !isRefusal(err) {
		a.Log.WarnContext(ctx, "the service was not told that the attempt has stopped", "error", err)
	}
}

func (a *Attempt) record(ctx context.Context, outcome task.Outcome) error {
	keepsCheckpoint := outcome.Kind != task.OutcomeSucceeded && outcome.Kind != task.OutcomeContinued
	if unsaved := a.unsaved.Load(); unsaved != nil && keepsCheckpoint && outcome.Checkpoint == nil {
		outcome.Checkpoint = *unsaved
	}
	if err := request.CheckOutcome(&outcome); err != nil {
		return err
	}
	return retry(ctx, settleTimeout, func() error { return a.Line.Settle(ctx, outcome) })
}

// isRefusal reports an answer that asking again cannot change.
func isRefusal(err error) bool {
	problem, answered := errors.AsType[*task.Problem](err)
	return answered && problem.Status < http.StatusInternalServerError && problem.Code != task.ErrThrottled
}

func isAccessProblem(err error) bool {
	return errors.Is(err, task.ErrUnauthenticated) || errors.Is(err, task.ErrForbidden)
}

// retry repeats a call until it succeeds or is refused, or patience or ctx ends. It adds
// no jitter: attempts end at different times anyway, and the simulation must replay.
func retry(ctx context.Context, patience time.Duration, call func() error) error {
	end := time.Now().Add(patience)
	for failures := 1; ; failures++ {
		err := call()
		if err == nil || isRefusal(err) || time.Now().After(end) || backoff.Sleep(ctx, retryBackoff.Delay(failures)) != nil {
			return err
		}
	}
}
