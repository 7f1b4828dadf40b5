package rules

import (
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// LastQueued returns when the task was last queued. For one that is not running it is never earlier than the end of its last attempt.
func (t *Task) LastQueued() record.Time {
	at := max(t.CreatedAt, t.QueuedAt)
	if t.Last != nil {
		at = max(at, t.Last.EndedAt)
	}
	return at
}

// ReadyAt returns the time from which the task waits to start, which may be in the future. It is zero if the task does not wait for that.
func (t *Task) ReadyAt() record.Time {
	if !t.WantsClaim() {
		return 0
	}
	return max(t.LastQueued(), t.NotBefore)
}

// InStateSince returns when the task entered the state that StateAt gives.
func (t *Task) InStateSince(now record.Time) record.Time {
	switch state := t.StateAt(now); {
	case state.Ended():
		return t.EndedAt
	case state == task.Running:
		return t.Last.Lease.StartedAt
	case state != t.State:
		return t.ReadyAt()
	case t.FanOut.Open():
		return max(t.LastQueued(), t.FanOut.Plan.StartedAt)
	default:
		return t.LastQueued()
	}
}
