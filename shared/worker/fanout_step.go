package worker

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/errand/errand/shared/task"
)

// FanOutStep runs program once for each of up to 100,000 items, suspends the task until that has ended, and returns the counts.
// Members that failed are no error: look at the State, and read the results with [StepMembers]. With no items it succeeds at once.
//
// A task runs one fan-out at a time, and a member has none. One run cannot use both FanOutStep and [FanOut].
func FanOutStep[T any](
	ctx context.Context, job AnyJob, name string, program task.Program, items []T, options FanOutOptions,
) (task.FanOutStatus, error) {
	return StartFanOut(ctx, job, name, program, items, options).Wait(ctx)
}

// StartFanOut starts a [FanOutStep], and does not wait for it.
func StartFanOut[T any](
	ctx context.Context, job AnyJob, name string, program task.Program, items []T, options FanOutOptions,
) *Future[task.FanOutStatus] {
	if len(items) == 0 {
		// The service has no empty fan-out, so its counts are stored as the result of plain work.
		return startEntry[task.FanOutStatus](ctx, job, name, task.StepWork, func() (task.StepEntry, error) {
			result, err := encode(task.FanOutStatus{State: task.Succeeded, Mode: cmp.Or(options.Mode, task.All), Program: program})
			return task.StepEntry{Result: result}, err
		})
	}
	return startEntry[task.FanOutStatus](ctx, job, name, task.StepFanOut, func() (task.StepEntry, error) {
		if options.Checkpoint != nil {
			return task.StepEntry{}, errors.New("a fan-out that is a step takes no Checkpoint; store the value with a step before it")
		}
		fanOut, err := newFanOut(program, items, options)
		return task.StepEntry{FanOut: fanOut}, err
	})
}

// StepMembers yields the members of the fan-out of the step with this name, which must have ended, in the order of its items.
// It reads them a page at a time, and ends after an error. Use it inside a [Step] to read them only once.
func StepMembers[T any](ctx context.Context, job AnyJob, name string) iter.Seq2[Member[T], error] {
	return func(yield func(Member[T], error) bool) {
		w := job.workflow()
		if w == nil {
			yield(Member[T]{}, errNoAttempt)
			return
		}
		if hasMembers, err := w.hasMembers(name); err != nil {
			yield(Member[T]{}, err)
		} else if hasMembers {
			yieldMembers(w.attempt.Line.Members(ctx, name), yield)
		}
	}
}

// hasMembers is false for a fan-out of no items. It fails unless the step has ended, since members at work would differ on a replay.
func (w *workflow) hasMembers(name string) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch step := w.stored[name]; {
	case w.hasEnded(name) && (step.Kind == task.StepFanOut || step.Kind == task.StepWork):
		return step.Kind == task.StepFanOut, nil
	case w.halt != nil:
		return false, w.halt
	default:
		return false, w.mistake("StepMembers needs a fan-out that has ended, and %q is none; call FanOutStep with that name first", name)
	}
}
