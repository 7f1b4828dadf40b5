package sim

import (
	"slices"

	"github.com/errand/errand/shared/task"
)

var (
	undoEnds       = eventsFor("the undos of a task end as", task.UndoSucceeded, task.UndoFailed)
	undoInTurn     = newEvent("an undo begins after a newer one")
	undoAfterLease = newEvent("an undo begins after the lease of a cancelled attempt has run out")
	undoByOperator = newEvent("an operator runs undos that are held")
)

func (f *flow) dropUndo(name string) {
	f.undos = slices.DeleteFunc(f.undos, func(undo *flowStart) bool { return undo.Name == name })
}

// decideUndos is for a task that has just ended.
func (f *flow) decideUndos() {
	switch {
	case len(f.undos) == 0 || f.stored.State == task.Succeeded:
		f.undos = nil
	case f.stored.State == task.Cancelled || f.final:
		f.undo = task.UndoRunning
	default:
		f.undo = task.UndoHeld
	}
}

// followUndos checks the state that a record shows for its undos.
func (a *workflowAudit) followUndos(by author, f *flow) {
	for _, s := range f.steps {
		if s.fanOut != nil && len(f.undos) == 0 && f.stored.Parent == nil {
			s.fanOut.leftBehind = true
		}
	}
	shown := f.stored.UndoState()
	if f.undo == task.UndoHeld && shown != task.UndoHeld && asked[flowUndo](by).flow == f {
		a.count(undoByOperator)
		f.undo, f.undoneByOperator = task.UndoRunning, true
	}
	if f.undo == task.UndoRunning && shown != task.UndoRunning && len(f.undos) == 0 && f.undone[len(f.undone)-1].task.ends > 0 {
		f.undo = task.UndoSucceeded
		if slices.ContainsFunc(f.undone, func(undo *flowStart) bool { return undo.task.firstEnd != task.Succeeded }) {
			f.undo = task.UndoFailed
		}
		a.count(undoEnds[f.undo])
	}
	if shown != f.undo {
		a.failf("undo order: the undos of %s are %q, and should be %q with %d to begin", f.name, shown, f.undo, len(f.undos))
	}
}

// beginUndo checks that an undo whose task has just been created is the newest, and that nothing it must follow is at work.
func (a *workflowAudit) beginUndo(undo *flowStart) {
	f := undo.owner
	if f.undo != task.UndoRunning || len(f.undos) == 0 || f.undos[len(f.undos)-1] != undo {
		a.failf("undo order: the undo %s of %s begins out of turn, and its undos are %q", undo.Name, f.name, f.undo)
		return
	}
	if at := a.stillAtWork(f, true); at != "" {
		a.failf("early undo: the undo %s of %s begins, and %s", undo.Name, f.name, at)
	}
	if len(f.undone) > 0 {
		a.count(undoInTurn)
		before := f.undone[len(f.undone)-1].task
		if before.ends == 0 || (before.ends == 1 && before.ended() && a.stillAtWork(before, true) != "") {
			a.failf("undo order: the undo %s of %s begins while %s is at work", undo.Name, f.name, before.name)
		}
	}
	if f.latest != nil && !f.latest.over {
		a.count(undoAfterLease)
	}
	f.undos, f.undone = f.undos[:len(f.undos)-1], append(f.undone, undo)
	if undo.Reverses == "" {
		return
	}
	undo.reverses = &task.Reversed{Step: undo.Reverses}
	if s := f.step(undo.Reverses); s != nil {
		undo.reverses.EffectKey, undo.reverses.Result = s.key, s.outcome
	} else if f.stepsKey != "" {
		undo.reverses.EffectKey = task.StepEffectKey(f.stepsKey, undo.Reverses)
	}
}

// stillAtWork says what has not stopped among a task, its members and its children, or returns "".
// If attempts is set, that includes an attempt that was cancelled, and has neither been settled nor lost its lease.
func (a *workflowAudit) stillAtWork(f *flow, attempts bool) string {
	switch {
	case !f.ended():
		return f.name + " is " + string(f.stored.State)
	case attempts && f.latest.mayBeAtWork(a.now+a.conditions.skew):
		return "an attempt of " + f.name + " may be running"
	}
	for _, member := range f.members {
		mayHaveWon := member.memberOf.FanOut.Mode == task.Race && member.stored.State != task.Cancelled
		awaited := !member.ended() || (!mayHaveWon && !member.memberOf.fanOut.leftBehind)
		if at := a.stillAtWork(member, attempts); at != "" && awaited {
			return at
		}
	}
	for _, child := range f.children {
		if child.task == nil {
			return "the child " + child.Name + " of " + f.name + " is yet to start"
		}
		if child.task.undo == task.UndoRunning && !child.task.undoneByOperator {
			return "the undos of " + child.task.name + " are running"
		}
		if at := a.stillAtWork(child.task, attempts); at != "" {
			return at
		}
	}
	return ""
}
