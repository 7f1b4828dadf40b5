package pipelines

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
)

const beatsPerWindow = 4

// Accept is Claim, and returns a function that runs Work with heartbeats, or nil.
func (r *Runner) Accept(ctx context.Context, queue string, frame task.DispatchRequest) (work func(ctx context.Context), err error) {
	run, err := r.Claim(ctx, queue, frame)
	if run == nil {
		return nil, err
	}
	return func(ctx context.Context) {
		ctx, stop := context.WithCancelCause(ctx)
		var beats sync.WaitGroup
		defer beats.Wait()
		defer stop(nil)
		beats.Go(func() { stop(run.keepBeating(ctx)) })
		run.Work(ctx)
	}, nil
}

// keepBeating returns why the run must stop: ctx has ended, the lease is lost or
// stalled, or the store has been out of reach for a whole window.
func (r *Run) keepBeating(ctx context.Context) error {
	interval := r.BeatWindow() / beatsPerWindow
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
