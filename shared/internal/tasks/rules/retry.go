package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

// KeptKey carries an effect key over an operator's plain retry. It is good for one run only,
// so continue-as-new changes the key even when a format 1 worker, which does not know this field, does it.
type KeptKey struct {
	// From is the run whose id the effect key is made of, and For is the run that uses it.
	From    string         `json:"from"`
	For     string         `json:"for"`
	Unknown jsontext.Value `json:",embed"`
}

// KeyRun returns the id of the run that the task's effect key is made of.
func (t *Task) KeyRun() string {
	if t.KeptKey != nil && t.KeptKey.For == t.RunID {
		return t.KeptKey.From
	}
	return t.RunID
}

// Retry is an operator's or a parent's request for a retry, with what was prepared for it.
type Retry struct {
	task.Retry
	NewRunID string
	// Steps is what steps.Log.Retried made of the task's log, with its pages stored. It is nil if there is no log to keep.
	Steps *steps.Log
	// Programs holds the ids of the programs of the children that are retried too.
	Programs []string
	// Round is set if the task's parent asks for the retry.
	Round int
}

// RetryRefusal says why a retry would be refused now. It is nil if the retry would be accepted, as far as this record can tell.
func (t *Task) RetryRefusal(fresh, byParent bool) *task.Problem {
	switch undo := t.UndoState(); {
	case !t.State.Ended():
		return task.ErrConflict.Problemf("the task is %s, and only one that has ended can be retried", t.State)
	case t.IsChild() && !byParent:
		return task.ErrConflict.Problemf("the task is a child, and is retried only through its parent %s", t.Parent.TaskID)
	case undo == task.UndoRunning:
		return task.ErrConflict.Problemf("the task's undos are running")
	case t.State == task.Succeeded && !t.OutcomeFanOut().Incomplete():
		return task.ErrConflict.Problemf("the task succeeded, so there is nothing to retry")
	case t.Final && !fresh:
		return task.ErrConflict.Problemf("the handler failed the task for good, so only a fresh retry is accepted")
	case undo != "" && undo != task.UndoHeld && !fresh:
		return task.ErrConflict.Problemf("the task's undos have run, so only a fresh retry is accepted")
	case t.FanOut.Open():
		return task.ErrUnavailable.Problemf("the task's members are still being stopped")
	case t.Busy():
		return task.ErrUnavailable.Problemf("the task's last attempt or its children are still being stopped")
	default:
		return nil
	}
}

// Retry starts a new run. The caller has checked that RetryRefusal is nil. After an error the record must not be written.
func (t *Task) Retry(m record.Moment, r Retry) (record.Change, error) {
	var plan *fanout.Plan // The fan-out that runs again, if one does.
	step := r.Steps.FindPending(func(s *steps.Step) bool { return s.Kind == task.StepFanOut })
	if step != nil || !t.HasHandler() || (!r.Fresh && t.OutcomeFanOut().Incomplete()) {
		if plan = t.FanOut.Retried(r.NewRunID, r.Fresh); step == nil {
			plan.Base = 0
		}
	}
	if err := t.setVersions(plan, r); err != nil {
		return record.Change{}, err
	}

	change := t.KeepSteps(r.Steps, r.Versions)
	if t.KeptKey = (&KeptKey{From: t.KeyRun(), For: r.NewRunID}); r.Fresh {
		t.KeptKey, t.FanOut, change = nil, nil, t.replace(&t.Checkpoint, nil)
	}
	if r.Round > 0 {
		t.Parent.Round, t.Parent.Reported = r.Round, false
	}
	t.RetriedRun, t.RunID, t.Ordinal, t.Spent = t.RunID, r.NewRunID, 0, 0
	t.Result, t.Error, t.Final, t.Undo, t.EndedAt, t.ExpiresAt = nil, nil, false, nil, 0, 0
	switch {
	case step != nil:
		change = change.And(t.startFanOutStep(m, step, plan))
	case plan != nil:
		return change.And(t.StartFanOut(m, plan)), nil
	}
	return change.And(t.enqueue(m, t.RunAt)), nil
}

// KeepSteps gives the task or member the log that a retry goes on with, which may be nil, and retries the children that it waits for.
func (t *Task) KeepSteps(log *steps.Log, versions *task.Versions) (change record.Change) {
	t.Extras = t.Extras || t.Steps.MayHavePages() // The old log's pages stay until the task is removed.
	if t.Steps = log; log != nil {
		for _, s := range log.Pending {
			if s.Kind == task.StepCall {
				retry := Event{Retry: &ChildRetry{Round: s.Child.Round, Versions: versions}}
				change.Effects = append(change.Effects, Deliver(s.Child.TaskID, retry).Effects...)
			}
		}
	}
	return change
}

// setVersions applies a retry's versions to the task, and to the plan of the fan-out that runs again, which may be nil.
func (t *Task) setVersions(plan *fanout.Plan, request Retry) error {
	members := &t.Spec
	if plan != nil {
		members = &plan.Spec
	}
	versions := task.Versions{}
	if request.ProgramVersion != "" {
		versions[members.ProgramID] = request.ProgramVersion
	}
	if request.Versions != nil {
		maps.Copy(versions, *request.Versions)
	}
	programs := slices.Compact(slices.Sorted(slices.Values(append([]string{t.ProgramID, members.ProgramID}, request.Programs...))))
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		if request.Round == 0 && !slices.Contains(programs, id) {
			return task.ErrInvalidInput.Problemf("this retry runs %s, and not %s", strings.Join(programs, " and "), id).At("/versions/" + id)
		}
	}
	t.Version, members.Version = cmp.Or(versions[t.ProgramID], t.Version), cmp.Or(versions[members.ProgramID], members.Version)
	return nil
}
