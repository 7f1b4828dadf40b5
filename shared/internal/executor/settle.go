package executor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// settleTimeout leaves time to upload the largest fan-out.
	settleTimeout = 5 * time.Minute
	// stopSettleTimeout is how long a stop waits for an outcome to be recorded.
	stopSettleTimeout = 10 * time.Second

	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
)

// settle records an outcome, or the failure that it cannot be recorded. Beats go on meanwhile.
func (a *Attempt) settle(feed context.Context, outcome task.Outcome) task.OutcomeKind {
	ctx, cancel := context.WithTimeout(a.calls, settleTimeout)
	defer cancel()
	defer context.AfterFunc(feed, func() { time.AfterFunc(stopSettleTimeout, cancel) })()

	err := a.record(ctx, outcome)
	if isRefusal(err) && !errors.Is(err, task.ErrLeaseLost) && !isAccessProblem(err) {
		outcome = PermanentFailure(fmt.Errorf("the handler's outcome (%s) was refused: %w", outcome.Kind, err))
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

func (a *Attempt) record(ctx context.Context, outcome task.Outcome) error {
	if outcome.Checkpoint == nil && outcome.Kind != task.OutcomeSucceeded && outcome.Kind != task.OutcomeContinued {
		outcome.Checkpoint = a.unsavedCheckpoint()
	}
	if err := request.CheckOutcome(&outcome); err != nil {
		return err
	}
	return persist(ctx, settleTimeout, func() error { return a.Line.Settle(ctx, outcome) })
}

// isRefusal reports an answer that asking again cannot change.
func isRefusal(err error) bool {
	problem, answered := errors.AsType[*task.Problem](err)
	return answered && problem.Status < http.StatusInternalServerError && problem.Code != task.ErrThrottled
}

func isAccessProblem(err error) bool {
	return errors.Is(err, task.ErrUnauthenticated) || errors.Is(err, task.ErrForbidden)
}

// persist repeats a call until it succeeds or is refused, or patience or ctx ends.
func persist(ctx context.Context, patience time.Duration, call func() error) error {
	end := time.Now().Add(patience)
	for pause := (backoff{}); ; {
		if err := call(); err == nil || isRefusal(err) || time.Now().After(end) || !pause.wait(ctx) {
			return err
		}
	}
}

// backoff is pauses that double, with jitter. The zero value starts with the shortest.
type backoff struct{ last time.Duration }

// wait reports false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, firstPause), lastPause)
	select {
	case <-time.After(b.last/2 + rand.N(b.last/2)):
		return true
	case <-ctx.Done():
		return false
	}
}
