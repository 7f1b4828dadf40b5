package sim

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

var (
	flowRetries   = eventsFor("a workflow is retried", "plainly", "afresh", "from a step", "as a child", "as a member")
	stepForgotten = newEvent("a retry forgets a failed step")
	failureKept   = newEvent("a retry keeps a failed step that another followed")
	fanOutRerun   = newEvent("a retry runs the fan-out of a step again")
	anyCaughtUp   = newEvent("a retry decides an any whose step ended after its task")
)

// retry checks the cause for which an ended task or member has a new run, and works out the steps that the run begins with.
func (a *workflowAudit) retry(by author, f *flow, was *rules.Task) {
	request, how := asked[flowRetry](by), "plainly"
	switch {
	case was.State == task.Succeeded:
		a.failf("step repeated: %s runs again after its success", f.name)
	case f.memberOf != nil:
		f.final = false // The retry of a fan-out runs every member that did not succeed.
		if request, how = (flowRetry{}), "as a member"; f.ended() {
			return // It was cancelled or failed before it started again, so its steps are as they were.
		}
	case f.isChild() && f.start.retriesWanted > 0:
		request, how = flowRetry{}, "as a child"
		f.start.retriesWanted--
		f.start.cancelWanted = f.start.cancelWanted && (f.start.owner.ended() || !f.start.awaitedByOwner() || f.start.retriesWanted > 0)
	case f.isChild() || request.flow != f || request.RunID != was.RunID:
		a.failf("old run: %s restarted %s, and nobody asked for that", by.name, f.name)
	case request.Fresh:
		how = "afresh"
	case request.FromStep != "":
		how = "from a step"
	}
	if f.undo == task.UndoRunning || (!request.Fresh && (f.final || (f.undo != "" && f.undo != task.UndoHeld))) {
		a.failf("undo order: %s is retried %s, and its undos are %q", f.name, how, f.undo)
	}
	a.count(flowRetries[how])
	f.result, f.final, f.spent, f.undo, f.undone, f.undoneByOperator = nil, false, 0, "", nil, false
	kept := f.steps
	if request.Fresh || request.FromStep != "" {
		kept, f.stepsKey = kept[:max(slices.Index(kept, f.step(request.FromStep)), 0)], ""
	}
	a.keepSteps(f, kept)
}

func (start *flowStart) awaitedByOwner() bool {
	return slices.ContainsFunc(start.owner.steps, func(s *flowStep) bool { return s.start == start && s.pending() })
}

// keepSteps gives a new run copies of the old one's steps, less the failures that no new step followed.
func (a *workflowAudit) keepSteps(f *flow, old []*flowStep) {
	f.steps, f.undos = nil, nil
	for _, s := range old {
		s = new(*s)
		last := !s.pending() && !s.followed && s.failure != task.FailureWithdrawn
		switch {
		case s.Kind() == task.StepCall && (s.pending() || (last && s.failure != "")):
			s.state, s.outcome, s.failure = task.StepPending, nil, ""
			s.start.retriesWanted++
		case s.Kind() == task.StepFanOut && last && !allSucceeded(s.outcome):
			a.count(fanOutRerun)
			s.state, s.outcome = task.StepPending, nil
		case last && s.failure != "":
			a.count(stepForgotten)
			continue
		case s.followed && s.failure != "":
			a.count(failureKept)
		case s.Kind() == task.StepUndo:
			f.undos = append(f.undos, s.start)
		case s.Kind() == task.StepWithdraw:
			f.dropUndo(s.Withdraw)
		}
		f.steps = append(f.steps, s)
	}
	for _, race := range f.steps {
		if winner := f.firstEnded(race.Any); race.pending() && winner != nil {
			a.count(anyCaughtUp)
			a.endStep(race, json.RawMessage(strconv.Quote(winner.Name)), "")
			for _, s := range f.steps {
				if s.pending() && s.Signal != "" && slices.Contains(race.Any, s.Name) {
					a.endStep(s, nil, task.FailureWithdrawn)
				}
			}
		}
	}
}

func allSucceeded(counts json.RawMessage) bool {
	var status task.FanOutStatus
	return json.Unmarshal(counts, &status) == nil && status.State == task.Succeeded && status.Succeeded == status.Total
}
