package executor

import (
	"context"
	"encoding/json"

	"github.com/errand/errand/shared/internal/wire/request"
)

// Checkpoint returns the latest checkpoint, or nil if there is none.
func (a *Attempt) Checkpoint() json.RawMessage { return *a.checkpoint.Load() }

// SaveCheckpoint stores a checkpoint, even while the worker is stopping. If the service
// cannot be reached, the checkpoint goes with the next heartbeat or with the outcome.
func (a *Attempt) SaveCheckpoint(checkpoint json.RawMessage) error {
	checkpoint, err := request.Checkpoint(checkpoint)
	if err != nil {
		// A handler may ignore the error, and nobody would know until a retry lost its progress.
		a.Log.ErrorContext(a.calls, "a checkpoint was refused, so a later attempt would resume from an older one", "error", err)
		return err
	}
	a.checkpoint.Store(&checkpoint)
	a.unsaved.Store(&checkpoint)
	return retry(a.calls, callTimeout, func() error { return a.heartbeat.beat(a.calls, callTimeout) })
}

// sendHeartbeat sends the checkpoint along if that is not stored yet.
func (a *Attempt) sendHeartbeat(ctx context.Context) error {
	unsaved := a.unsaved.Load()
	if unsaved == nil {
		return a.Line.Heartbeat(ctx, nil)
	}
	err := a.Line.Heartbeat(ctx, *unsaved)
	if err == nil {
		a.unsaved.CompareAndSwap(unsaved, nil)
	}
	return err
}
