// Package command runs a program in any language as one attempt of a task.
package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand/errand/scripts/errand/internal/command/supervisor"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/worker"
)

const (
	// permanentExitCode is the exit status that fails a task without a retry: EX_DATAERR of sysexits.h.
	permanentExitCode = 65
	// maxOutputBytes leaves room for white space around the largest result.
	maxOutputBytes = 4 << 20

	// These bound stopWait, the time for which a command's outcome is held back in case the worker was signalled too.
	minStopWait         = 50 * time.Millisecond
	maxStopWait         = 500 * time.Millisecond
	stopWaitAfterSignal = 2 * time.Second
)

// Attempt is one run of a command.
type Attempt struct {
	// Args is the program and its arguments. No shell reads them.
	Args []string
	// Env is the whole environment, to which Run adds ERRAND_CHECKPOINT_FILE.
	Env  []string
	Data json.RawMessage
	// Checkpoint is nil if no earlier attempt saved one.
	Checkpoint json.RawMessage
	// Save stores a checkpoint that the command wrote.
	Save func(context.Context, json.RawMessage) error
	// Log receives each line of standard error.
	Log func(line string)
	// LogError receives the worker's own faults, such as a checkpoint that it could not save.
	LogError func(error)
	// KillAfter is the time between SIGTERM and SIGKILL.
	KillAfter time.Duration
	// FinalExitCode is the exit status that makes a failure worker.Final. Zero means none.
	FinalExitCode int
}

// Run runs the command and returns its result. When ctx ends, it stops the
// command and returns an error, however the command exits: what a stopped
// command has printed is no result. No process that it starts outlives Run.
func Run(ctx context.Context, attempt Attempt) (json.RawMessage, error) {
	checkpoint, err := newCheckpointFile(attempt)
	if err != nil {
		return nil, fmt.Errorf("make the checkpoint file: %w", err)
	}
	defer checkpoint.remove()

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &output{overflow: stop}, &errorOutput{log: attempt.Log}
	finishSaving, started := checkpoint.keepSaved(ctx), time.Now()
	exit, err := supervisor.Run(running, supervisor.Command{
		Args: attempt.Args,
		Env:  slices.Concat(attempt.Env, []string{"ERRAND_CHECKPOINT_FILE=" + checkpoint.path}),
		// The line end lets a shell's "read" take the data.
		Stdin:  bytes.NewReader(slices.Concat(attempt.Data, []byte("\n"))),
		Stdout: stdout, Stderr: stderr, Grace: attempt.KillAfter,
	})
	stopped, ran := context.Cause(running), time.Since(started)
	stderr.flush()
	unsaved := finishSaving()
	if err := cmp.Or(stopped, err); err != nil {
		return nil, err
	}

	value, err := result(stdout.text)
	if exit.Failure != "" {
		value, err = nil, failure(exit, attempt.FinalExitCode, unsaved, stderr)
	}
	if workerStopsWithin(ctx, stopWait(exit, err == nil && value != nil, ran)) {
		return nil, worker.ErrStopping
	}
	return value, err
}

// stopWait is how long to hold back a command's outcome in case the worker is about to stop.
//
// A service manager signals the worker and its commands together, and a command
// may end before the worker has heard. If it catches the signal, its exit looks
// like any other. The wait holds a slot, so it is shortest where there is least doubt.
func stopWait(exit supervisor.Exit, hasResult bool, ran time.Duration) time.Duration {
	switch {
	case exit.Interrupted:
		return stopWaitAfterSignal
	case hasResult:
		return min(ran/10, maxStopWait)
	default:
		return min(max(ran, minStopWait), maxStopWait)
	}
}

// workerStopsWithin is false if ctx ends for another reason, such as a timeout, which the command has beaten.
func workerStopsWithin(ctx context.Context, wait time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	<-ctx.Done()
	return errors.Is(context.Cause(ctx), worker.ErrStopping)
}

// failure describes a failed command: its exit, why its last checkpoint was not saved, and the end of its standard error.
func failure(exit supervisor.Exit, finalExitCode int, unsaved error, stderr *errorOutput) error {
	message := exit.Failure
	if unsaved != nil {
		message += fmt.Sprintf(" (%.200s)", unsaved)
	}
	if end := stderr.end(maxMessageBytes - len(message)); end != "" {
		message += ": " + end
	}
	switch err := errors.New(message); exit.Code {
	case finalExitCode:
		return worker.Final(err)
	case permanentExitCode:
		return worker.Permanent(err)
	default:
		return err
	}
}

// result returns nil for a command that printed nothing, which the worker records as null.
func result(stdout []byte) (json.RawMessage, error) {
	if len(bytes.TrimSpace(stdout)) == 0 {
		return nil, nil
	}
	if fault := (input.Line{Number: 1, Text: stdout}).Syntax(); fault != nil {
		return nil, worker.Permanent(fmt.Errorf(
			"the command's standard output must be one JSON value (write logs to standard error): %w; it starts %.80q", fault, stdout))
	}
	return stdout, nil
}
