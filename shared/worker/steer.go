package worker

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

const maxRetryDelay = 24 * time.Hour

// steeringError is an error with which a handler asks for a particular outcome, such as a snooze. It may be wrapped.
type steeringError struct {
	// name is the function that made the error, for messages.
	name    string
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

// outcomeOf returns the outcome that a handler's error asks for.
func outcomeOf(err error) task.Outcome {
	outcome := executor.Failure(err)
	all := steeringErrors(err)
	for i, steering := range all {
		switch next := steering.outcome; {
		case i == 0:
			outcome = next
		case next.RetryAfterMS != nil && outcome.RetryAfterMS != nil:
			outcome.RetryAfterMS = new(max(*outcome.RetryAfterMS, *next.RetryAfterMS))
		case next.Retryable != nil && outcome.Retryable != nil:
			outcome.Final = outcome.Final || next.Final
		case steering == all[0], next.Kind != task.OutcomeFanOut && reflect.DeepEqual(next, outcome):
		default:
			err = fmt.Errorf("the handler returned conflicting outcomes in one error, %s and %s: %w", all[0].name, steering.name, err)
			outcome = executor.PermanentFailure(err)
			outcome.Final = slices.ContainsFunc(all, isFinal)
			return outcome
		}
	}
	if outcome.Kind == task.OutcomeFailed {
		outcome.Error = err.Error()
	}
	return outcome
}

// steeringErrors finds the steering errors in every branch of err. It does not look inside one, so the outermost counts.
func steeringErrors(err error) (found []*steeringError) {
	if joined, is := err.(interface{ Unwrap() []error }); is {
		for _, branch := range joined.Unwrap() {
			found = append(found, steeringErrors(branch)...)
		}
		return found
	}
	first, steers := errors.AsType[*steeringError](err)
	if !steers {
		return nil
	}
	if error(first) != err { //nolint:errorlint // This asks whether err is the steering error or a wrapper of it.
		found = steeringErrors(errors.Unwrap(err))
	}
	if !slices.Contains(found, first) { // Some libraries' lists of errors show their first only through an As method.
		found = slices.Insert(found, 0, first)
	}
	return found
}

func isFinal(s *steeringError) bool { return s.outcome.Final }

// failWith marks err with a failed outcome. It leaves a Final error as it is, so that no wrapper can make one run again.
func failWith(name string, err error, outcome task.Outcome) error {
	if err == nil || slices.ContainsFunc(steeringErrors(err), isFinal) {
		return err
	}
	outcome.Kind = task.OutcomeFailed
	return &steeringError{name: name, outcome: outcome, cause: err}
}

// Permanent marks an error that another attempt would not fix, so the task fails
// at once. An operator can still retry it. Nil stays nil.
func Permanent(err error) error {
	return failWith("Permanent", err, task.Outcome{Retryable: new(false)})
}

// Final is Permanent for a handler that has given the work up for good, for example
// after a refund. An operator can then only start the task afresh. Nil stays nil.
func Final(err error) error {
	return failWith("Final", err, task.Outcome{Retryable: new(false), Final: true})
}

// RetryAfter marks an error whose retry, if an attempt remains, should wait for
// delay, or for a day if that is less. Nil stays nil.
func RetryAfter(err error, delay time.Duration) error {
	return failWith("RetryAfter", err, task.Outcome{RetryAfterMS: new(min(max(delay, 0), maxRetryDelay).Milliseconds())})
}

// Snooze runs the handler again after delay, at most a year, with its
// checkpoint. It spends no attempt.
func Snooze(delay time.Duration) error {
	return &steeringError{name: "Snooze", outcome: task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: max(delay, 0).Milliseconds()}}
}

// Continue starts the task again as new: the same id, with new data, a new run
// and no checkpoint. A member cannot continue.
func Continue[T any](data T) error {
	raw, err := encode(data)
	if err != nil {
		return Permanent(fmt.Errorf("the data to continue with cannot be written as JSON: %w", err))
	}
	return &steeringError{name: "Continue", outcome: task.Outcome{Kind: task.OutcomeContinued, Data: raw}}
}
