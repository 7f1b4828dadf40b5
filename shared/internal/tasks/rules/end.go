package rules

import (
	"cmp"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Fail ends a task for a reason that has nothing to do with an attempt's outcome.
func (t *Task) Fail(m record.Moment, code task.FailureCode, message string) record.Change {
	t.Error = &work.Failure{Code: code, Message: message}
	change := t.tellWorker(m)
	if t.State == task.Running {
		t.revoke(m, task.OutcomeFailed, t.Error)
	}
	return change.And(t.end(m, task.Failed))
}

// Cancel ends a task or a member at once. One that has ended is left as it is.
func (t *Task) Cancel(m record.Moment) record.Change {
	if t.State.Ended() {
		return record.Change{}
	}
	change := t.tellWorker(m)
	if t.State == task.Running {
		t.revoke(m, task.OutcomeCancelled, nil)
		// No undo may begin, and no other task may have its slots, while the attempt's work is in flight.
		// A workflow with no undos waits too, since a retry from a step can bring a withdrawn one back.
		t.Stopping = t.Parent != nil || t.Steps != nil || t.HoldsSlots()
	}
	t.Error = &work.Failure{Code: task.FailureCancelled, Message: "the task was cancelled"}
	if t.Member != nil {
		t.Error.Message = "its fan-out ended first"
	}
	return change.And(t.end(m, task.Cancelled))
}

func (t *Task) end(m record.Moment, state task.State) record.Change {
	t.State, t.EndedAt = state, m.Now
	t.NotBefore, t.Declined, t.Resends = 0, nil, 0
	t.Steps.StopAwaiting()
	t.decideUndos()
	change := t.cancelChildren().And(t.notifyStarter()).And(record.Write())
	switch {
	case t.Member != nil && state == task.Cancelled:
		t.Due = 0 // Only the stopping of its lane cancels a member, and that counts the member too.
		return change
	case t.Member != nil:
		// The deadline usually stays where the claim put it, which saves two index writes.
		t.Member.Unreported, t.Due = true, record.Earliest(t.Due, m.AfterGrace())
		return change.And(record.Write(record.Advance()))
	case t.Steps == nil:
		t.ExpiresAt = m.Now.Add(m.Retention) // A format 1 worker that finishes the task expects this to be set.
	}
	t.Due, t.Unmoved = 0, false
	return change.And(t.cancelFanOut(m)).And(t.finish(m))
}

// Busy reports whether some work of an ended task may still be running: its last attempt, its members or its children.
func (t *Task) Busy() bool { return t.Stopping || t.FanOut.Open() || t.Steps.HasChildrenAtWork() }

// finish does what is next for a task that has ended, and is called after each change to one. It waits until the
// task is not Busy, then runs the undos one by one, then reports to the parent, and then starts the retention period.
func (t *Task) finish(m record.Moment) record.Change {
	if t.Member != nil && t.Member.Unreported && !t.Busy() {
		return record.Write(record.Advance()) // Its last child has stopped, so its lane can count it.
	}
	if t.Member != nil || t.Busy() {
		return record.Write()
	}
	t.Due = 0
	if _, due := t.NextUndo(); due {
		t.Due = m.AfterGrace()
		return record.Write(record.Advance())
	}
	if t.UndoState() == task.UndoRunning {
		if t.Undo.Running != "" {
			return record.Write()
		}
		if t.Undo.State = task.UndoSucceeded; t.Undo.AnyFailed {
			t.Undo.State = task.UndoFailed
		}
	}
	if t.UndoState() != task.UndoHeld {
		// The store's TTL removes the task, unless more than its record must go.
		if t.ExpiresAt = cmp.Or(t.ExpiresAt, m.Now.Add(m.Retention)); t.NeedsSweeper() {
			t.Due = t.ExpiresAt
		}
	}
	return t.reportToParent().And(record.Write())
}

// Stopped records that the cancelled attempt with this lease is no longer at work.
func (t *Task) Stopped(m record.Moment, leaseID string) record.Change {
	if !t.Stopping || !t.Last.Lease.Held(leaseID) {
		return record.Change{}
	}
	t.Stopping = false
	return t.finish(m)
}

// NeedsSweeper reports whether the sweeper must remove the task when it expires, because more than its record
// must go or its parent may outlive it. The store's TTL removes any other task for free.
func (t *Task) NeedsSweeper() bool {
	return t.Extras || t.IsChild() || t.Steps.MayHavePages() || t.Signals.MayHaveOlderKeys()
}

// RetentionOver reports whether the task has been kept for long enough, were it not for its parent.
func (t *Task) RetentionOver(now record.Time) bool {
	return t.ExpiresAt != 0 && now >= t.ExpiresAt && !t.Busy()
}

// Expired reports whether the task is no longer kept. Readers treat it as gone.
func (t *Task) Expired(now record.Time) bool {
	return t.RetentionOver(now) && (!t.IsChild() || t.Parent.Gone)
}
