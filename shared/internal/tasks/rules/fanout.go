package rules

import (
	"time"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// fanOutCheckEvery is how often the sweeper looks at a fan-out whose lanes are all running.
// The members' own deadlines keep it going, so this only guards against the unforeseen.
const fanOutCheckEvery = 6 * time.Hour

// StartFanOut makes the task wait for a fan-out, whose items must already be stored.
func (t *Task) StartFanOut(m record.Moment, plan *fanout.Plan) record.Change {
	plan.StartedAt = m.Now
	t.State, t.Extras, t.FanOut = task.Waiting, true, fanout.Start(plan)
	return t.advanceNow(m)
}

// startFanOutStep starts the fan-out of a step, while the task goes on.
func (t *Task) startFanOutStep(m record.Moment, s *steps.Step, plan *fanout.Plan) record.Change {
	plan.StartedAt = m.Now
	t.FanOut = fanout.Start(plan)
	t.FanOut.Step = s.Name
	return t.advanceNow(m)
}

// OutcomeFanOut returns the task's fan-out if it was submitted or was the handler's outcome. It is nil for a step's.
func (t *Task) OutcomeFanOut() *fanout.Progress {
	if t.FanOut == nil || t.FanOut.Step != "" {
		return nil
	}
	return t.FanOut
}

// fanOutDue returns the deadline that covers the work on the fan-out's lanes.
func (t *Task) fanOutDue() *record.Time {
	if t.FanOut.Step != "" {
		return &t.FanOut.Due
	}
	return &t.Due
}

// advanceNow asks for the lanes to be opened or stopped. The task stays due until that is done.
func (t *Task) advanceNow(m record.Moment) record.Change {
	*t.fanOutDue() = m.Now
	return record.Write(record.Advance())
}

// cancelFanOut has the members stopped, if the task has an open fan-out.
func (t *Task) cancelFanOut(m record.Moment) record.Change {
	if !t.FanOut.Open() {
		return record.Change{}
	}
	t.FanOut.Decide(task.Cancelled)
	return t.advanceNow(m)
}

// AwaitsStoppedMembers reports whether the open fan-out may join only once its cancelled members, and their children,
// are no longer at work. That is so if an undo may follow, unless the handler has left them behind by a race or a withdraw.
func (t *Task) AwaitsStoppedMembers() bool {
	withdrawn := t.FanOut.Step != "" && t.stopsWithdrawnFanOut()
	return (t.Parent != nil || t.Steps.HasUndos()) && t.FanOut.Winner == nil && !withdrawn
}

// CancelMember cancels a member. If awaited is set, it is Busy for as long as its attempt may still be at work.
func (t *Task) CancelMember(m record.Moment, awaited bool) record.Change {
	wasRunning := t.State == task.Running
	change := t.Cancel(m)
	t.Stopping = t.Stopping || (wasRunning && awaited)
	return change
}

// LanesStopped records that all members have ended. Some are still Busy, so the sweeper must look again soon.
func (t *Task) LanesStopped(m record.Moment, plan *fanout.Plan) record.Change {
	if !t.FanOut.Runs(plan) {
		return record.Change{}
	}
	*t.fanOutDue() = m.AfterGrace()
	return record.Write()
}

// LanesOpened records that the lanes below count have started.
func (t *Task) LanesOpened(m record.Moment, plan *fanout.Plan, count int) record.Change {
	if !t.FanOut.Runs(plan) || t.FanOut.Verdict != "" {
		return record.Change{}
	}
	if t.FanOut.Opened = max(t.FanOut.Opened, count); t.FanOut.Opened == plan.Lanes() {
		*t.fanOutDue() = m.Now.Add(fanOutCheckEvery)
	}
	return record.Write()
}

// MergeLanes adds the lanes' counts to the task's fan-out. If that decides it, the other
// lanes are stopped. When all have finished, the handler runs again or the task ends.
func (t *Task) MergeLanes(m record.Moment, lanes ...*fanout.Lane) record.Change {
	f := t.FanOut
	if !f.Open() {
		return record.Change{}
	}
	step := t.Steps.FindPending(func(s *steps.Step) bool { return s.Name == f.Step })
	switch verdict := f.Verdict; {
	case !f.MergeLanes(lanes):
		return record.Change{}
	case !f.Joined && f.Verdict != verdict:
		return t.advanceNow(m)
	case !f.Joined:
		return record.Write()
	case step != nil:
		counts, _ := record.Encode(f.Status()) // It has only numbers and names, so this cannot fail.
		step.FanOut = f.Snapshot()
		return t.endStep(m, step, &work.Payload{Inline: counts}, nil)
	case t.State.Ended():
		return t.finish(m)
	case f.Step != "":
		return record.Write() // Its step was withdrawn.
	case t.HasHandler():
		t.Ordinal, t.Spent = f.Plan.Base+uint64(f.Plan.Count), 0
		return t.enqueue(m, m.Now)
	case f.Verdict == task.Succeeded:
		return t.end(m, task.Succeeded)
	default:
		return t.Fail(m, task.FailureFanOut, f.WhyFailed())
	}
}

// NewMember returns the record of a member that has not started.
func NewMember(plan *fanout.Plan, index int) *Task {
	return &Task{
		Spec:    plan.Spec,
		Ordinal: plan.Base + uint64(index),
		Member:  &fanout.Membership{FanOutID: plan.ID, Generation: plan.Generation, Index: index, Lane: index % plan.Lanes()},
	}
}

// CountsIn reports whether a member's record, which may be nil, is part of this generation
// of its fan-out: it was written for it, or it is an earlier success that is kept.
func (t *Task) CountsIn(plan *fanout.Plan) bool {
	return t != nil && t.Member != nil &&
		(t.Member.Generation == plan.Generation || (t.State == task.Succeeded && t.Member.Generation >= plan.Floor))
}

// StartedIn reports whether a member's record, which may be nil or empty, is from this generation of its fan-out or a later one.
func (t *Task) StartedIn(plan *fanout.Plan) bool {
	return t != nil && t.Member != nil && t.Member.Generation >= plan.Generation
}

// ReportLater is for an ended member that keeps its slot while it is Busy. It moves the deadline, so that the sweeper does not keep trying.
func (t *Task) ReportLater(m record.Moment) record.Change {
	if !t.Member.Unreported || !t.Busy() {
		return record.Change{}
	}
	t.Due = m.AfterGrace()
	return record.Write()
}

// Reported records that the member's lane, of the given generation, has dealt with its end.
func (t *Task) Reported(generation int) record.Change {
	if t.Member.Generation != generation || !t.Member.Unreported {
		return record.Change{}
	}
	t.Member.Unreported, t.Due = false, 0
	return record.Write()
}
