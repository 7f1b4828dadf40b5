package pipelines

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// yieldMargin is the time kept before a deadline for the last commit.
	yieldMargin = 5 * time.Second
	// storeFailureDelay is the pause before the next runner, after the store has failed one.
	storeFailureDelay = 5 * time.Second
)

// Work processes input until the lease is over, and yields early if ctx ends or its deadline nears.
// The caller must call Beat meanwhile, and cancel ctx with the cause task.ErrLeaseLost if the lease is lost.
func (r *Run) Work(ctx context.Context) {
	working := ctx
	if deadline, set := ctx.Deadline(); set {
		var cancel context.CancelFunc
		working, cancel = context.WithDeadline(ctx, deadline.Add(-min(yieldMargin, time.Until(deadline)/2)))
		defer cancel()
	}
	more, err := true, error(nil)
	for more {
		more, err = r.ProcessNext(working)
	}
	if err == nil {
		return
	}
	if r.storeFailed {
		r.backend.Log.WarnContext(ctx, "a runner yields after a fault", "pipeline_id", r.id, "error", err)
	}
	// A run that reaches the worker's deadline counts as timed out only if it got nothing done.
	cause := context.Cause(working)
	r.timedOut = errors.Is(cause, task.ErrLeaseLost) || errors.Is(cause, context.DeadlineExceeded) && r.committed == 0 && !r.progressed()
	ctx, cancel := durable.Detach(ctx)
	defer cancel()
	if err := r.Yield(ctx); err != nil {
		r.backend.Log.WarnContext(ctx, "a lease is left to the sweeper", "pipeline_id", r.id, "error", err)
	}
}

// Yield commits what is done, and leaves the rest to another runner.
func (r *Run) Yield(ctx context.Context) error {
	err := r.commit(ctx, func(h *head, m record.Moment) record.Change {
		switch {
		case r.storeFailed:
			return h.release(m, storeFailureDelay)
		case r.timedOut:
			return h.lose(m)
		default:
			return h.release(m, 0)
		}
	})
	if errors.Is(err, task.ErrLeaseLost) {
		return nil
	}
	return err
}

// BeatWindow is how long the run may go without a Beat. It is never zero, since a Beat is also how a run learns that it has stalled.
func (r *Run) BeatWindow() time.Duration { return min(cmp.Or(r.window, stallTimeout), stallTimeout) }

// Beat records that the runner is alive. It returns task.ErrLeaseLost once the run must stop.
func (r *Run) Beat(ctx context.Context) error {
	_, err := r.heads.Change(ctx, headKey(r.id), func(h *head, _ bool) (record.Change, error) {
		now := r.now()
		if !h.heldBy(r.leaseID) || h.Lease.TimedOut(now) {
			return record.Change{}, task.ErrLeaseLost
		}
		h.Lease.Beat(now)
		return record.Write(), nil
	})
	return err
}
