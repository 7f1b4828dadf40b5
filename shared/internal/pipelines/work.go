package pipelines

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
)

const beatsPerWindow = 4

// work drives the run in real time, with beats, until its lease is over.
func (r *Run) work(ctx context.Context) {
	if deadline, set := ctx.Deadline(); set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(farewellTimeout, time.Until(deadline)/2)))
		defer cancel()
	}
	ctx, stop := context.WithCancelCause(ctx)
	var beats sync.WaitGroup
	defer beats.Wait()
	defer stop(nil)
	beats.Go(func() { stop(r.keepBeating(ctx)) })

	more, err := true, error(nil)
	for more {
		more, err = r.Step(ctx)
	}
	if err == nil {
		return
	}
	if r.faulted {
		r.backend.Log.WarnContext(ctx, "a runner yields after a fault", "pipeline_id", r.id, "error", err)
	}
	// Running out of time counts against the pipeline only if nothing at all was done in it.
	cause := context.Cause(ctx)
	r.overran = errors.Is(cause, task.ErrLeaseLost) || errors.Is(cause, context.DeadlineExceeded) && r.committed == 0 && !r.progressed()
	leaving, cancel := farewell(ctx)
	defer cancel()
	if err := r.Yield(leaving); err != nil {
		r.backend.Log.WarnContext(ctx, "a lease is left to the sweeper", "pipeline_id", r.id, "error", err)
	}
}

// keepBeating returns why the run must stop: ctx has ended, the lease is lost or
// stalled, or the store has been out of reach for a whole window.
func (r *Run) keepBeating(ctx context.Context) error {
	interval := min(cmp.Or(r.window, stallTimeout), stallTimeout) / beatsPerWindow
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for missed := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		beat, cancel := context.WithTimeout(ctx, interval)
		err := r.Beat(beat)
		cancel()
		if missed++; err == nil {
			missed = 0
		}
		if errors.Is(err, task.ErrLeaseLost) || missed == beatsPerWindow {
			return task.ErrLeaseLost
		}
	}
}
