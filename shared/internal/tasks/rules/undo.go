package rules

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Undo is the progress of an ended task's undos.
type Undo struct {
	State task.UndoState `json:"state"`
	// Running is the id of the undo task that has begun and has not reported.
	Running   string         `json:"running,omitzero"`
	AnyFailed bool           `json:"failed,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

// Reverses is what an undo task knows of the step that it takes back.
type Reverses struct {
	Step      string         `json:"step"`
	EffectKey string         `json:"key"`
	Result    *work.Payload  `json:"res,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

// UndoState is empty unless the task has ended with undos to run.
func (t *Task) UndoState() task.UndoState {
	if t.Undo == nil {
		return ""
	}
	return t.Undo.State
}

// decideUndos is for a task that has just ended. An outage must not refund an order, so only a decision runs the undos.
func (t *Task) decideUndos() {
	switch {
	case !t.Steps.HasUndos():
	case t.State == task.Succeeded:
		t.Steps.Undos = nil
	case t.State == task.Cancelled || t.Final:
		t.Undo = &Undo{State: task.UndoRunning}
	default:
		t.Undo = &Undo{State: task.UndoHeld}
	}
}

// RunUndos is an operator's choice to run the undos that are held. Once they have begun, a repeat changes nothing.
func (t *Task) RunUndos(m record.Moment) (record.Change, error) {
	switch state := t.UndoState(); {
	case state == task.UndoHeld:
		t.Undo.State = task.UndoRunning
		return t.finish(m), nil
	case state != "":
		return record.Change{}, nil
	case !t.State.Ended():
		return record.Change{}, task.ErrConflict.Problemf("the task is %s; cancel it to run its undos", t.State)
	default:
		return record.Change{}, task.ErrConflict.Problemf("the task has ended as %s, and has no undos to run", t.State)
	}
}

// NextUndo returns the Number of the undo step that should begin now, if one should.
func (t *Task) NextUndo() (number int, due bool) {
	if t.UndoState() != task.UndoRunning || t.Undo.Running != "" || !t.Steps.HasUndos() || t.Busy() {
		return 0, false
	}
	return t.Steps.Undos[len(t.Steps.Undos)-1], true
}

// BeginUndo starts the task of the step that NextUndo named. If that step is lost, it is nil and counts as a failed undo.
func (t *Task) BeginUndo(m record.Moment, s *steps.Step, reverses *Reverses) record.Change {
	if t.Steps.Undos = t.Steps.Undos[:len(t.Steps.Undos)-1]; s == nil {
		t.Undo.AnyFailed = true
		return t.finish(m)
	}
	start := t.startOf(s)
	start.Reverses, t.Undo.Running = reverses, s.Child.TaskID
	return Deliver(s.Child.TaskID, Event{Start: start}).And(t.finish(m))
}
