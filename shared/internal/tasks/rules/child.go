package rules

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Event is what one record can deliver to a task or a member. Exactly one field is set.
type Event struct {
	Start *Start `json:"start,omitzero"`
	// Cancel and Retry come from a child's parent, and Ended goes to the parent.
	Cancel *steps.Child `json:"cancel,omitzero"`
	Retry  *ChildRetry  `json:"retry,omitzero"`
	Ended  *ChildEnded  `json:"ended,omitzero"`
}

// Start creates a task, unless its id is taken.
type Start struct {
	steps.Call `json:"call"`
	Parent     *Parent           `json:"parent,omitzero"`
	Reverses   *Reverses         `json:"reverses,omitzero"`
	Labels     map[string]string `json:"labels,omitzero"`
	Notify     string            `json:"notify,omitzero"`
}

// ChildRetry gives a child a plain retry, as its given round.
type ChildRetry struct {
	Round    int            `json:"round"`
	Versions *task.Versions `json:"versions,omitzero"`
}

// ChildEnded says that a child or an undo has ended, and that none of its own work is still running.
type ChildEnded struct {
	Child  steps.Child   `json:"child"`
	Result *work.Payload `json:"res,omitzero"`
	Error  *work.Failure `json:"err,omitzero"`
}

// Parent links a child or an undo to the task or the member whose step started it.
type Parent struct {
	// Owner is the parent or, if that is a member, the member's task.
	work.Owner
	// Key is the partition of the parent's record.
	Key  string `json:"key"`
	Step string `json:"step"`
	Undo bool   `json:"undo,omitzero"`
	// Round is that of steps.Child. Reported is set once this round's end is in the outbox.
	Round    int  `json:"round,omitzero"`
	Reported bool `json:"reported,omitzero"`
	// Gone is set once the parent has expired. Until then a child is kept, because the parent may retry it.
	Gone    bool           `json:"gone,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// IsChild reports whether a call started the task. An undo has a parent too, but is retried and retained by itself.
func (t *Task) IsChild() bool { return t.Parent != nil && !t.Parent.Undo }

// Deliver returns the change that delivers an event to the task with this id.
func Deliver(taskID string, event Event) record.Change {
	return record.Write(record.Deliver(port.Key{Partition: KindTask + "#" + taskID}, event))
}

func cancelChild(child *steps.Child) record.Change {
	return Deliver(child.TaskID, Event{Cancel: &steps.Child{Round: child.Round}})
}

// startOf returns the event that starts the task of one of t's steps.
func (t *Task) startOf(s *steps.Step) *Start {
	start := &Start{Call: *s.Call}
	if start.Data = start.Data.In(t.Owner()); s.Kind == task.StepDetached {
		return start
	}
	start.Parent = &Parent{Owner: t.Owner(), Key: KindTask + "#" + t.TaskID, Step: s.Name, Undo: s.Kind == task.StepUndo}
	if t.Member != nil {
		start.Parent.Key = KindMember + "#" + MemberID(t.Member.FanOutID, t.Member.Index)
	}
	return start
}

// startChild starts the task of a call. The step need not keep the call, since the outbox has it.
func (t *Task) startChild(s *steps.Step) record.Change {
	change := Deliver(s.Child.TaskID, Event{Start: t.startOf(s)})
	s.Call = nil
	return change
}

// cancelChildren cancels the children of all pending calls. Their steps stay pending until they report.
func (t *Task) cancelChildren() (change record.Change) {
	if t.Steps != nil {
		for _, s := range t.Steps.Pending {
			if s.Kind == task.StepCall {
				change.Effects = append(change.Effects, cancelChild(s.Child).Effects...)
			}
		}
	}
	return change
}

// dropSteps is for continue-as-new. It cancels the run's children, and remembers them only until they have stopped.
func (t *Task) dropSteps() record.Change {
	change, old := t.cancelChildren(), t.Steps
	if t.Steps = nil; old.HasChildrenAtWork() {
		t.Steps = &steps.Log{Stopping: old.Stopping}
		for _, s := range old.Pending {
			if s.Kind == task.StepCall {
				t.Steps.Stopping = append(t.Steps.Stopping, *s.Child)
			}
		}
	}
	return change
}

// CancelAsChild applies a parent's cancel. One from an earlier round is dropped.
func (t *Task) CancelAsChild(m record.Moment, round int) record.Change {
	if t.Parent == nil || t.Parent.Round != round {
		return record.Change{}
	}
	return t.Cancel(m)
}

// NextRound applies a parent's retry that does not run the child again, because it has succeeded or refuses. It reports its end anew.
func (t *Task) NextRound(m record.Moment, round int) record.Change {
	if t.Parent.Round, t.Parent.Reported = round, false; t.State.Ended() {
		return t.finish(m)
	}
	return record.Write()
}

// reportToParent tells the parent how the task ended, once in each round.
func (t *Task) reportToParent() record.Change {
	if t.Parent == nil || t.Parent.Reported {
		return record.Change{}
	}
	t.Parent.Reported = true
	ended := &ChildEnded{Child: steps.Child{TaskID: t.TaskID, Round: t.Parent.Round}, Result: t.Result.In(t.Owner())}
	if t.State != task.Succeeded {
		ended.Error = t.Failure()
	}
	return record.Write(record.Deliver(port.Key{Partition: t.Parent.Key}, Event{Ended: ended}))
}

// ChildEnded applies the report of a child or an undo. A repeat, or a report for an earlier run or round, changes nothing.
func (t *Task) ChildEnded(m record.Moment, ended ChildEnded) record.Change {
	if t.Steps == nil {
		return record.Change{}
	}
	log := t.Steps
	s := log.FindPending(func(s *steps.Step) bool { return s.Child.Is(ended.Child) })
	stopping := slices.IndexFunc(log.Stopping, func(c steps.Child) bool { return c.Is(ended.Child) })
	switch {
	case s != nil:
		return t.endStep(m, s, ended.Result, ended.Error)
	case stopping >= 0:
		log.Stopping = slices.Delete(log.Stopping, stopping, stopping+1)
	case t.Undo != nil && t.Undo.Running == ended.Child.TaskID:
		t.Undo.Running, t.Undo.AnyFailed = "", t.Undo.AnyFailed || ended.Error != nil
	default:
		return record.Change{}
	}
	if t.State.Ended() {
		return t.finish(m)
	}
	return record.Write()
}

// endStep gives the pending step of a child or a fan-out its outcome.
func (t *Task) endStep(m record.Moment, s *steps.Step, result *work.Payload, failure *work.Failure) record.Change {
	if t.State.Ended() {
		t.Steps.EndAlone(m.Now, s, result, failure) // Being cancelled with its task must not make a step win an any.
		return t.finish(m)
	}
	return t.changeSteps(m, func() { t.Steps.End(m.Now, s, result, failure) })
}

// OutliveParent is for a child whose retention is over. It keeps the child for as long as its parent, which is nil if that is gone.
func (t *Task) OutliveParent(m record.Moment, parent *Task) record.Change {
	switch {
	case parent == nil || parent.Nonce != t.Parent.Nonce || parent.Expired(m.Now):
		t.Parent.Gone = true
	case parent.ExpiresAt > m.Now:
		t.ExpiresAt = parent.ExpiresAt
	default:
		t.ExpiresAt = m.Now.Add(m.Retention)
	}
	t.Due = t.ExpiresAt
	return record.Write()
}
