package worker

import (
	"context"
	"math"
	"time"

	"github.com/errand/errand/shared/task"
)

// Forever is the timeout of a wait for a signal that never times out.
const Forever time.Duration = math.MaxInt64

// Sleep suspends the task for a duration of up to a year, which counts from when the
// step is first stored. So time.Until(deadline) is a safe duration, although it changes.
func Sleep(ctx context.Context, job AnyJob, name string, duration time.Duration) error {
	return All(ctx, StartSleep(ctx, job, name, duration))
}

// StartSleep starts a [Sleep], and does not wait for it.
func StartSleep(ctx context.Context, job AnyJob, name string, duration time.Duration) *Future[struct{}] {
	return startEntry[struct{}](ctx, job, name, task.StepSleep, func() (task.StepEntry, error) {
		return task.StepEntry{SleepMS: new(atLeastMS(duration))}, nil
	})
}

// AwaitOption changes a wait for a signal. [SignalName] is one.
type AwaitOption interface{ applyToAwait(*task.StepEntry) }

// SignalName is the signal that a wait takes, in place of the one with the step's own name. A loop needs it.
type SignalName string

func (s SignalName) applyToAwait(entry *task.StepEntry) { entry.Signal = string(s) }

// Await suspends the task until it has an unused signal with this name, and returns the data of the oldest.
// If none comes within timeout, the error matches [ErrTimedOut]. The timeout is at most a year, or
// [Forever]. With zero or less, Await takes only a signal that has come already.
//
// Data that does not fit T uses the signal up, and gives an error that the handler may catch.
func Await[T any](ctx context.Context, job AnyJob, name string, timeout time.Duration, options ...AwaitOption) (T, error) {
	return StartAwait[T](ctx, job, name, timeout, options...).Wait(ctx)
}

// StartAwait starts an [Await], and does not wait for it.
func StartAwait[T any](ctx context.Context, job AnyJob, name string, timeout time.Duration, options ...AwaitOption) *Future[T] {
	return startEntry[T](ctx, job, name, task.StepSignal, func() (task.StepEntry, error) {
		entry := task.StepEntry{Signal: name}
		if timeout != Forever {
			entry.TimeoutMS = new(atLeastMS(timeout))
		}
		for _, option := range options {
			option.applyToAwait(&entry)
		}
		return entry, nil
	})
}

// Withdraw is a step that takes back the earlier step called target: it drops an undo, ends a
// wait, or cancels a child or a fan-out. A step that has its outcome already keeps it.
func Withdraw(ctx context.Context, job AnyJob, name, target string) error {
	return All(ctx, startEntry[struct{}](ctx, job, name, task.StepWithdraw, func() (task.StepEntry, error) {
		return task.StepEntry{Withdraw: target}, nil
	}))
}

// atLeastMS rounds a duration up to milliseconds, so that no wait ends early. A negative one is zero.
func atLeastMS(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return (d - 1).Milliseconds() + 1
}
