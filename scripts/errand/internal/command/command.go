// Package command runs a program in any language as one attempt of a task.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
)

const (
	// permanentExitCode is EX_DATAERR of sysexits.h.
	permanentExitCode = 65
	// maxOutputBytes leaves room for white space around the largest result.
	maxOutputBytes = 4 << 20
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
	// Log receives each line of standard error, and notes about the checkpoint.
	Log func(line string)
	// KillAfter is the time between SIGTERM and SIGKILL. It must be positive.
	KillAfter time.Duration
}

// PermanentError is a failure that another attempt would not mend.
type PermanentError struct{ Message string }

func (e *PermanentError) Error() string { return e.Message }

// Run runs the command and returns its result. When ctx ends, it stops the
// command and returns an error, however the command exits: what a stopped
// command has printed is no result. Nothing in the command's process group
// outlives Run.
func Run(ctx context.Context, attempt Attempt) (json.RawMessage, error) {
	checkpoint, err := newCheckpointFile(attempt)
	if err != nil {
		return nil, fmt.Errorf("make the checkpoint file: %w", err)
	}
	defer checkpoint.remove()

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &output{overflow: stop}, &errorOutput{log: attempt.Log}
	cmd := exec.CommandContext(running, attempt.Args[0], attempt.Args[1:]...)
	cmd.Env = slices.Concat(attempt.Env, []string{"ERRAND_CHECKPOINT_FILE=" + checkpoint.path})
	// The line end lets a shell's "read" take the data.
	cmd.Stdin = bytes.NewReader(slices.Concat(attempt.Data, []byte("\n")))
	cmd.Stdout, cmd.Stderr = stdout, stderr

	finishSaving := checkpoint.keepSaved(ctx)
	err = runInGroup(cmd, attempt.KillAfter)
	stopped := context.Cause(running)
	stderr.flush()
	finishSaving()

	switch {
	case stopped != nil:
		return nil, stopped
	case err != nil:
		return nil, failure(err, stderr.end())
	}
	return result(stdout.text)
}

// runInGroup gives the command a process group of its own, so that a signal
// reaches whatever it has started, and a terminal's Ctrl-C reaches only us.
func runInGroup(cmd *exec.Cmd, killAfter time.Duration) error {
	signalGroup := func(signal syscall.Signal) error {
		err := syscall.Kill(-cmd.Process.Pid, signal)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return signalGroup(syscall.SIGTERM) }
	cmd.WaitDelay = killAfter
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = signalGroup(syscall.SIGKILL) // the group is usually gone already
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil // the command succeeded, but left something behind that held its pipes
	}
	return err
}

func failure(err error, endOfStderr string) error {
	message := err.Error()
	if endOfStderr != "" {
		message += ": " + endOfStderr
	}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == permanentExitCode {
		return &PermanentError{message}
	}
	return errors.New(message)
}

func result(stdout []byte) (json.RawMessage, error) {
	if len(bytes.TrimSpace(stdout)) == 0 {
		return json.RawMessage("null"), nil
	}
	if fault := (input.Line{Number: 1, Text: stdout}).Syntax(); fault != nil {
		return nil, &PermanentError{fmt.Sprintf(
			"the command's standard output must be one JSON value (write logs to standard error): %v; it starts %.80q", fault, stdout)}
	}
	return stdout, nil
}
