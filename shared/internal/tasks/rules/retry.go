package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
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

// RetryRefusal says why an operator's retry would be refused now. It is nil if the retry would be accepted.
func (t *Task) RetryRefusal(fresh bool) *task.Problem {
	switch {
	case !t.State.Ended():
		return task.ErrConflict.Problemf("the task is %s, and only one that has ended can be retried", t.State)
	case t.FanOut.Open():
		return task.ErrUnavailable.Problemf("the task's members are still being stopped")
	case t.State == task.Succeeded && !t.FanOut.Incomplete():
		return task.ErrConflict.Problemf("the task succeeded, so there is nothing to retry")
	case t.Final && !fresh:
		return task.ErrConflict.Problemf("the handler failed the task for good, so only a fresh retry is accepted")
	default:
		return nil
	}
}

// Retry starts a new run in place of request.RunID. A repeat changes nothing.
func (t *Task) Retry(m record.Moment, request task.Retry, newRunID string) (record.Change, error) {
	if request.RunID == t.RetriedRun {
		return record.Change{}, nil
	}
	if request.RunID != t.RunID {
		return record.Change{}, task.ErrConflict.Problemf("the task's current run is %s", t.RunID).At("/run_id")
	}
	if refusal := t.RetryRefusal(request.Fresh); refusal != nil {
		return record.Change{}, refusal
	}
	var plan *fanout.Plan // The fan-out that runs again, if one does.
	if !t.HasHandler() || (!request.Fresh && t.FanOut.Incomplete()) {
		plan = t.FanOut.Plan.Retried(newRunID, request.Fresh)
		plan.Base = 0
	}
	if err := t.setVersions(plan, request); err != nil {
		return record.Change{}, err
	}

	var change record.Change
	if t.KeptKey = (&KeptKey{From: t.KeyRun(), For: newRunID}); request.Fresh {
		t.KeptKey, t.FanOut, change = nil, nil, t.replace(&t.Checkpoint, nil)
	}
	t.RetriedRun, t.RunID, t.Ordinal, t.Spent = t.RunID, newRunID, 0, 0
	t.Result, t.Error, t.Final, t.EndedAt, t.ExpiresAt = nil, nil, false, 0, 0
	if plan != nil {
		return change.And(t.StartFanOut(m, plan)), nil
	}
	return change.And(t.enqueue(m, t.RunAt)), nil
}

// setVersions applies a retry's versions to the task, and to the plan of the fan-out that runs again, which may be nil.
func (t *Task) setVersions(plan *fanout.Plan, request task.Retry) error {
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
	programs := slices.Compact([]string{t.ProgramID, members.ProgramID})
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		if !slices.Contains(programs, id) {
			return task.ErrInvalidInput.Problemf("this retry runs %s, and not %s", strings.Join(programs, " and "), id).At("/versions/" + id)
		}
	}
	t.Version, members.Version = cmp.Or(versions[t.ProgramID], t.Version), cmp.Or(versions[members.ProgramID], members.Version)
	return nil
}
