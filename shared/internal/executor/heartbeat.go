package executor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	beatsPerWindow = 4
	// saveTimeout bounds a beat that the ticker did not ask for.
	saveTimeout = 10 * time.Second
)

func (a *Attempt) window() time.Duration {
	return time.Duration(a.Claim.Dispatch.HeartbeatWindowMS) * time.Millisecond
}

// keepAlive beats each quarter window, and when changed receives, until stop.
func (a *Attempt) keepAlive(changed <-chan struct{}) (stop func()) {
	ctx, cancel := context.WithCancel(a.calls)
	timeout := saveTimeout
	var ticks <-chan time.Time
	if window := a.window(); window > 0 {
		timeout = window / beatsPerWindow
		ticks = time.Tick(timeout)
		// By then the sweeper may have given the task to another worker.
		a.silence = time.AfterFunc(window, func() { a.cancel(errUnheard) })
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			case <-changed:
			}
			err := a.beat(ctx, timeout)
			if errors.Is(err, task.ErrLeaseLost) {
				return
			}
			if err != nil && ctx.Err() == nil {
				a.Log.WarnContext(ctx, "a heartbeat failed", "error", err)
			}
		}
	}()
	return func() {
		cancel()
		<-done
		if a.silence != nil {
			a.silence.Stop()
		}
	}
}

// beat carries the checkpoint if that is not saved yet. Beats go one at a time,
// so that an older checkpoint cannot overtake a newer one.
func (a *Attempt) beat(ctx context.Context, timeout time.Duration) error {
	a.beating.Lock()
	defer a.beating.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	checkpoint, sent := a.unsavedCheckpoint(), time.Now()
	err := a.Line.Heartbeat(ctx, checkpoint)
	if errors.Is(err, task.ErrLeaseLost) {
		a.cancel(err)
	}
	if err != nil {
		return err
	}
	if a.silence != nil {
		a.silence.Reset(a.window() - time.Since(sent))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unsaved = a.unsaved && !bytes.Equal(checkpoint, a.checkpoint)
	return nil
}

func (a *Attempt) unsavedCheckpoint() json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.unsaved {
		return nil
	}
	return a.checkpoint
}

// Checkpoint returns the latest checkpoint, or nil if there is none.
func (a *Attempt) Checkpoint() json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.checkpoint
}

// SaveCheckpoint stores a checkpoint, even while the worker is stopping. After
// a fault it stays pending, and goes with the next beat or with the outcome.
func (a *Attempt) SaveCheckpoint(checkpoint json.RawMessage) error {
	checkpoint, err := request.Checkpoint(checkpoint)
	if err != nil {
		return err
	}
	a.mu.Lock()
	a.checkpoint, a.unsaved = checkpoint, true
	a.mu.Unlock()
	return persist(a.calls, saveTimeout, func() error { return a.beat(a.calls, saveTimeout) })
}
