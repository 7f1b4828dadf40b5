package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

var errNoAttempt = errors.New("this Job did not come from a worker; run the handler with package errandtest")

// Job is one attempt of a task or of a member, as its handler sees it.
type Job[T any] struct {
	Data T
	// EffectKey is the idempotency key to pass to other systems, such as a payment service.
	// It stays the same across attempts, snoozes, waits and an operator's plain retry. It
	// differs for each task and member, and changes on Continue and on a fresh retry.
	EffectKey string
	// TaskID is the task's id or, for a member, the id of the task that fanned out.
	TaskID string
	// RunID changes on Continue and on every retry by an operator, so it is no idempotency key.
	RunID string
	// Ordinal numbers the work within a run: each member has its own, and so has the handler after each fan-out.
	Ordinal uint64
	// Attempt counts from 1, repeats after a snooze or a wait, and starts again after each new step.
	Attempt int
	Program task.Program
	// Labels holds the tenant and the rest, under the names task.Label….
	Labels map[string]string
	// FanOut is nil until a fan-out of the task has ended, and then describes the latest.
	FanOut *task.FanOutStatus
	// Reverses is set if this task is an undo that names the step which it takes back.
	Reverses *task.Reversed
	// Log is the worker's logger, with the task, the run and the attempt.
	Log *slog.Logger

	attempt *executor.Attempt
	flow    *workflow
}

func newJob[T any](a *executor.Attempt) *Job[T] {
	frame := &a.Claim.Dispatch
	return &Job[T]{
		// An older service sends no key. Sharing the empty one would make different payments look like repeats.
		EffectKey: cmp.Or(a.Claim.EffectKey, fmt.Sprintf("%s.%d", frame.RunID, frame.Ordinal)),
		TaskID:    frame.WorkflowID, RunID: frame.RunID, Ordinal: frame.Ordinal, Attempt: frame.Attempt,
		Program: a.Program(), Labels: maps.Clone(frame.Labels), FanOut: a.Claim.FanOut, Reverses: a.Claim.Reverses, Log: a.Log, attempt: a,
	}
}

// Now is time.Now, except under package errandtest, where it is the clock that the test moves.
func (j *Job[T]) Now() time.Time {
	if j.attempt == nil {
		return time.Now()
	}
	return j.attempt.Now()
}

// LoadCheckpoint decodes the latest checkpoint into target, if there is one.
func (j *Job[T]) LoadCheckpoint(target any) (found bool, err error) {
	if j.attempt == nil || j.attempt.Checkpoint() == nil {
		return false, nil
	}
	if err := decode(j.attempt.Checkpoint(), target); err != nil {
		return true, fmt.Errorf("read the checkpoint: %w", err)
	}
	return true, nil
}

// SaveCheckpoint stores up to 64 KiB of JSON for later attempts, and returns
// once it is durable. Each call is a write. It works after ctx has ended, so a
// handler can save its place when the worker is stopping.
func (j *Job[T]) SaveCheckpoint(_ context.Context, checkpoint any) error {
	if j.attempt == nil {
		return errNoAttempt
	}
	raw, err := encode(checkpoint)
	if err == nil {
		err = j.attempt.SaveCheckpoint(raw)
	}
	if err != nil {
		return fmt.Errorf("save the checkpoint: %w", err)
	}
	return nil
}
