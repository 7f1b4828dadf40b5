package worker

import (
	"time"

	"github.com/errand/errand/shared/task"
)

// HoldLimit is Snooze for a handler that another system has told to slow down, as with a 429. Until delay
// is over, nothing else starts for the task's key of the named limit either. It spends no attempt.
func HoldLimit(limit string, delay time.Duration) error {
	outcome := task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: max(delay, 0).Milliseconds(), HoldLimit: limit}
	return &steeringError{name: "HoldLimit", outcome: outcome}
}
