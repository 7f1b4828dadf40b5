package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/errand/errand/shared/task"
)

// CallOption changes a task that a step starts. [CallOptions] is one.
type CallOption interface {
	UndoOption
	applyToCall(*task.Call)
}

// UndoOption changes an undo. [CallOptions] and [Reverses] are such options.
type UndoOption interface{ applyToUndo(*task.StepEntry) }

// CallOptions configures a child, a detached task or an undo. The zero value
// runs it at once on the queue of the step's own task, with the defaults of a submission.
type CallOptions struct {
	Queue          string
	RetryPolicy    task.RetryPolicy
	AttemptTimeout time.Duration
	// CorrelationKey is a pointer because the empty key is a key. The parent's is not inherited.
	CorrelationKey *string
	// RunAt delays the first attempt, by up to a year.
	RunAt time.Time
}

func (o CallOptions) applyToCall(call *task.Call) {
	call.Queue, call.RetryPolicy, call.AttemptTimeoutMS = o.Queue, o.RetryPolicy, o.AttemptTimeout.Milliseconds()
	call.CorrelationKey, call.RunAt = o.CorrelationKey, o.RunAt
}

func (o CallOptions) applyToUndo(entry *task.StepEntry) { o.applyToCall(entry.Undo) }

// Reverses names the step that an undo takes back. The undo's handler
// then finds that step's key, and its result if it stored one, in Job.Reverses.
type Reverses string

func (r Reverses) applyToUndo(entry *task.StepEntry) { entry.Reverses = string(r) }

// Call starts a child, suspends the task until the child has ended, and returns its result or its failure. A child is
// a task in the same scope, with its own attempts and timeout. It is cancelled if its parent ends first.
func Call[T any](ctx context.Context, job AnyJob, name string, program task.Program, data any, options ...CallOption) (T, error) {
	return StartCall[T](ctx, job, name, program, data, options...).Wait(ctx)
}

// StartCall starts a [Call], and does not wait for it. To save writes, the child is
// started together with others, when the handler next runs a step or waits for one.
func StartCall[T any](ctx context.Context, job AnyJob, name string, program task.Program, data any, options ...CallOption) *Future[T] {
	return startEntry[T](ctx, job, name, task.StepCall, func() (task.StepEntry, error) {
		call, err := newCall(program, data, options)
		return task.StepEntry{Call: &call}, err
	})
}

// Detach starts a task that goes on whatever becomes of this one, and returns its id. It starts one task however often the handler runs.
func Detach(ctx context.Context, job AnyJob, name string, program task.Program, data any, options ...CallOption) (id string, err error) {
	return startEntry[string](ctx, job, name, task.StepDetached, func() (task.StepEntry, error) {
		call, err := newCall(program, data, options)
		call.Detached = true
		return task.StepEntry{Call: &call}, err
	}).Wait(ctx)
}

// Undo registers a task that runs if this one is cancelled, or fails with [Final]. After any other failure an operator
// chooses between a retry and the undos. Undos run one at a time, newest first.
//
// Register an undo before the step that it takes back, and write it to tolerate a step that never happened.
func Undo(ctx context.Context, job AnyJob, name string, program task.Program, data any, options ...UndoOption) error {
	return All(ctx, startEntry[struct{}](ctx, job, name, task.StepUndo, func() (task.StepEntry, error) {
		call, err := newCall(program, data, nil)
		entry := task.StepEntry{Undo: &call}
		for _, option := range options {
			option.applyToUndo(&entry)
		}
		return entry, err
	}))
}

func newCall(program task.Program, data any, options []CallOption) (call task.Call, err error) {
	call.Program = program
	if call.Data, err = encode(data); err != nil {
		return call, fmt.Errorf("its data cannot be written as JSON: %w", err)
	}
	for _, option := range options {
		option.applyToCall(&call)
	}
	return call, nil
}
