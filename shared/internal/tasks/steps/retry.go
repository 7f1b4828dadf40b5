package steps

import (
	"cmp"
	"slices"

	"github.com/errand/errand/shared/task"
)

// Retried returns the log with which an operator's retry goes on, under a new id and with no step in a page.
// paged is the steps of l's pages. If fromStep is set, that step and all later ones are forgotten.
//
// A failed step that no new step followed is forgotten, so that it runs again. If it is a call it is pending again, as is
// the fan-out named fanOutStep if some of its members did not succeed. The caller must then retry every pending call and fan-out.
func (l *Log) Retried(id string, paged []*Step, fromStep, fanOutStep string) (*Log, error) {
	all := slices.Concat(paged, l.Recent, l.Pending)
	next := &Log{ID: id, Stored: l.Stored, Ended: l.Ended, Epoch: l.Epoch, Members: l.Members, Stopping: l.Stopping}
	if fromStep != "" {
		i := slices.IndexFunc(all, func(s *Step) bool { return s.Name == fromStep })
		if i < 0 {
			return nil, task.ErrInvalidInput.Problemf("the task has no step %q", fromStep).At("/from_step")
		}
		first := all[i].Number
		all, next.Epoch = slices.DeleteFunc(all, func(s *Step) bool { return s.Number >= first }), l.Epoch+1
	}
	withdrawn := map[string]bool{}
	for _, s := range all {
		if s.Kind == task.StepWithdraw {
			withdrawn[s.Target] = true
		}
	}
	for _, s := range all {
		// Nothing that the handler stored can depend on such a step's outcome.
		last := s.Stored == l.Stored && (s.Error == nil || s.Error.Code != task.FailureWithdrawn)
		switch {
		case s.EndedAt == 0, last && s.Kind == task.StepCall && s.Error != nil, last && s.Name == fanOutStep && s.FanOut.Incomplete():
			next.Pending = append(next.Pending, s.reopened())
		case last && s.Error != nil:
		default:
			next.Recent, next.ResultBytes = append(next.Recent, s), next.ResultBytes+s.Result.Len()
			if s.Kind == task.StepUndo && !withdrawn[s.Name] {
				next.Undos = append(next.Undos, s.Number)
			}
		}
	}
	slices.SortFunc(next.Pending, func(a, b *Step) int { return cmp.Compare(a.Number, b.Number) })
	next.decideRaces()
	return next, nil
}

// decideRaces ends each pending step of the kind "any" that waits for a step which has already ended. That happens when
// a step ends after its task did, and a retry would otherwise wait for it for ever. All steps must be in l, and none in a page.
func (l *Log) decideRaces() {
	for _, s := range slices.Clone(l.Recent) {
		l.decideFor(s.EndedAt, s)
	}
}

// reopened returns a pending copy of the step. A child is in its next round.
func (s *Step) reopened() *Step {
	again := *s
	again.EndedAt, again.Order, again.Stored, again.Result, again.Error, again.FanOut = 0, 0, 0, nil, nil, nil
	if s.Child != nil {
		again.Child = new(*s.Child)
		again.Child.Round++
	}
	return &again
}
