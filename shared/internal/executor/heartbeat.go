package executor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/task"
)

const (
	beatsPerWindow = 4
	// callTimeout bounds a call under a lease, where the heartbeat window does not.
	callTimeout = 10 * time.Second
)

var errUnreachable = errors.New("the service could not be reached for a whole heartbeat window")

// heartbeat keeps one lease alive, whether an attempt or a pipeline's runner holds it.
type heartbeat struct {
	// window is how long the holder may be silent. If it is zero, no regular beats are needed.
	window time.Duration
	send   func(context.Context) error
	// lost ends the holder's work. Its cause is task.ErrLeaseLost or errUnreachable.
	lost func(cause error)
	log  *slog.Logger

	// silence calls lost unless beats put it off, because by then the sweeper may have given the work to another worker.
	silence *time.Timer
	// sending holds a token during a beat, so that an older checkpoint cannot overtake a newer one.
	sending chan struct{}
}

// start beats four times a window, and whenever early receives, until stop is called.
func (h *heartbeat) start(ctx context.Context, early <-chan struct{}) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	h.sending = make(chan struct{}, 1)
	timeout := callTimeout
	var ticks <-chan time.Time
	if h.window > 0 {
		timeout = h.window / beatsPerWindow
		ticks = time.Tick(timeout)
		h.silence = time.AfterFunc(h.window, func() { h.lost(errUnreachable) })
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			case <-early:
			}
			err := h.beat(ctx, timeout)
			if errors.Is(err, task.ErrLeaseLost) {
				return
			}
			if err != nil && ctx.Err() == nil {
				h.log.WarnContext(ctx, "a heartbeat failed", "error", err)
			}
		}
	}()
	return func() {
		cancel()
		<-done
		if h.silence != nil {
			h.silence.Stop()
		}
	}
}

// beat sends one heartbeat. It may be called from any goroutine after start.
func (h *heartbeat) beat(ctx context.Context, timeout time.Duration) error {
	select {
	case h.sending <- struct{}{}:
		defer func() { <-h.sending }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sent := time.Now()
	err := h.send(ctx)
	if errors.Is(err, task.ErrLeaseLost) {
		h.lost(err)
	} else if err == nil && h.silence != nil {
		h.silence.Reset(h.window - time.Since(sent))
	}
	return err
}

// RunPipeline does a pipeline's work, with heartbeats, until its lease is over.
func RunPipeline(ctx context.Context, run *pipelines.Run, log *slog.Logger) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	h := heartbeat{window: run.BeatWindow(), send: run.Beat, lost: func(error) { cancel(task.ErrLeaseLost) }, log: log}
	defer h.start(ctx, nil)()
	run.Work(ctx)
}
