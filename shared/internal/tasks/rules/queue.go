package rules

import (
	"slices"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

// enqueue lets workers claim the task from notBefore on.
func (t *Task) enqueue(m record.Moment, notBefore record.Time) record.Change {
	t.State, t.NotBefore, t.Declined = task.Queued, 0, nil
	if t.LastQueued() < m.Now {
		t.QueuedAt = m.Now
	}
	t.Extras = t.Extras || (t.Last != nil && t.Last.Outcome != task.OutcomeSuspended) // The next claim writes a history record.
	if notBefore > m.Now {
		t.NotBefore = notBefore
	}
	return t.Send(m, notBefore)
}

// Queued reports whether the task waits for a worker, and from when. A suspended task does so from its next timer on.
func (t *Task) Queued() (notBefore record.Time, queued bool) {
	return t.NotBefore, (t.State == task.Queued || (t.State == task.Waiting && t.NotBefore != 0)) && !t.Parked()
}

// Awaits reports whether the task waits for a worker, in the run and at the ordinal
// that a frame names. A frame that names no run is for the current one.
func (t *Task) Awaits(frame *task.DispatchRequest) bool {
	_, queued := t.Queued()
	return queued && t.Ordinal == frame.Ordinal && (frame.RunID == "" || frame.RunID == t.RunID)
}

// Decline passes the task on, because the worker that got the message with this label lacks its program.
// That spends no attempt. But if nobodyHasIt, and workers have declined for long enough, the task fails.
func (t *Task) Decline(m record.Moment, label string, nobodyHasIt bool) record.Change {
	change, giveUp := t.Dispatch.Decline(m, label, nobodyHasIt)
	if giveUp {
		return t.Fail(m, task.FailureUnknownProgram, "no worker of the queue has the program "+t.Program().String())
	}
	return change
}

// StateAt returns the state that replies show. A suspended task whose timers have ended its wait is queued, though no write says so.
func (t *Task) StateAt(now record.Time) task.State {
	if t.Suspended() && !t.StillWaits(now) {
		return task.Queued
	}
	return t.State
}

// stepWaits says what a task waits for while it is suspended for a step of each kind. An any counts as the first of these that it names.
var stepWaits = []struct {
	kind   task.StepKind
	reason task.WaitReason
}{{task.StepSignal, task.WaitSignal}, {task.StepCall, task.WaitChild}, {task.StepFanOut, task.WaitMembers}}

func stepWaitReason(log *steps.Log) (reason task.WaitReason, until record.Time) {
	awaited := map[string]bool{}
	for _, s := range slices.Backward(log.Pending) { // An any comes after the steps that it names.
		if s.Awaited || awaited[s.Name] {
			awaited[s.Name], until = true, record.Earliest(until, s.Until)
			for _, name := range s.Any {
				awaited[name] = true
			}
		}
	}
	for _, wait := range stepWaits {
		if log.FindPending(func(s *steps.Step) bool { return awaited[s.Name] && s.Kind == wait.kind }) != nil {
			return wait.reason, until
		}
	}
	return task.WaitSleep, until
}

// WaitReason says why an unfinished task is not running, and until when.
func (t *Task) WaitReason(now record.Time) (reason task.WaitReason, until record.Time) {
	switch attempt := t.Current(); {
	case t.Parked():
		return task.WaitLimit, 0
	case t.StillWaits(now):
		return stepWaitReason(t.StepsAt(now))
	case t.StateAt(now) == task.Waiting:
		return task.WaitMembers, 0
	case t.StateAt(now) != task.Queued:
		return "", 0
	case t.Declined != nil:
		return task.WaitUnknownProgram, 0
	case t.NotBefore <= now:
		return task.WaitWorker, 0
	case attempt == nil:
		return task.WaitRunAt, t.NotBefore
	case attempt.Outcome == task.OutcomeSnoozed:
		return task.WaitSnoozed, t.NotBefore
	default:
		return task.WaitRetryDelay, t.NotBefore
	}
}
