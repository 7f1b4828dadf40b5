package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

var errNoAttempt = errors.New("this Job did not come from a worker; run the handler with package errandtest")

// Job is one attempt of a task or of a member, as its handler sees it.
type Job[T any] struct {
	Data T
	// TaskID is the task that owns the work: for a member, its parent. With RunID
	// and Ordinal it names this piece of work across its attempts, so the three
	// make a good idempotency key for side effects.
	TaskID  string
	RunID   string
	Ordinal uint64
	// Attempt counts from 1, and repeats after a snooze.
	Attempt int
	Program task.Program
	// Labels holds the tenant and the rest, under the names task.Label….
	Labels map[string]string
	// FanOut is nil until the task's fan-out has joined, and then describes the latest.
	FanOut *task.FanOutStatus
	// Log is the worker's logger, with the task, the run and the attempt.
	Log *slog.Logger

	attempt *executor.Attempt
}

func newJob[T any](a *executor.Attempt) *Job[T] {
	frame := &a.Claim.Dispatch
	return &Job[T]{
		TaskID: frame.WorkflowID, RunID: frame.RunID, Ordinal: frame.Ordinal, Attempt: frame.Attempt,
		Program: a.Program(), Labels: maps.Clone(frame.Labels), FanOut: a.Claim.FanOut, Log: a.Log, attempt: a,
	}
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
