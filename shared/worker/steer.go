package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

const maxRetryDelay = 24 * time.Hour

// steeringError is how a handler asks for an outcome. It may be wrapped.
type steeringError struct {
	outcome task.Outcome
	// cause is nil unless the outcome is a failure.
	cause error
}

func (s *steeringError) Error() string {
	if s.cause != nil {
		return s.cause.Error()
	}
	return "the handler asked for the outcome " + string(s.outcome.Kind)
}

func (s *steeringError) Unwrap() error { return s.cause }

func outcomeOf(err error) task.Outcome {
	steering, steers := errors.AsType[*steeringError](err)
	if !steers {
		return executor.Failure(err)
	}
	outcome := steering.outcome
	if outcome.Kind == task.OutcomeFailed {
		outcome.Error = err.Error()
	}
	return outcome
}

// Permanent marks an error that no retry can mend, so the task fails at once. Nil stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &steeringError{outcome: executor.PermanentFailure(err), cause: err}
}

// RetryAfter marks an error whose retry, if an attempt remains, should wait for
// delay, or for a day if that is less. Nil stays nil.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	outcome := executor.Failure(err)
	outcome.RetryAfterMS = new(min(max(delay, 0), maxRetryDelay).Milliseconds())
	return &steeringError{outcome: outcome, cause: err}
}

// Snooze runs the handler again after delay, at most a year, with its
// checkpoint. It spends no attempt.
func Snooze(delay time.Duration) error {
	return &steeringError{outcome: task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: max(delay, 0).Milliseconds()}}
}

// Continue starts the task again as new: the same id, with new data, a new run
// and no checkpoint. A member cannot continue.
func Continue[T any](data T) error {
	raw, err := encode(data)
	if err != nil {
		return Permanent(fmt.Errorf("the data to continue with cannot be written as JSON: %w", err))
	}
	return &steeringError{outcome: task.Outcome{Kind: task.OutcomeContinued, Data: raw}}
}
