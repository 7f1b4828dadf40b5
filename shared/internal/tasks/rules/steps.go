package rules

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

// NewStep is a step to store, with its payloads and its fan-out's items already stored.
type NewStep struct {
	steps.Step
	// Entry is the step's place in its request.
	Entry int
	// After is how long a sleep or a timeout takes. It is nil for a step that has no timer.
	After *int64
	// Plan is for a fan-out. A call of any kind has Step.Call.
	Plan *fanout.Plan
}

// Batch is the steps of one request that the run does not have yet.
type Batch struct {
	Steps []NewStep
	// Paged holds, by name, the steps in pages that the request names.
	Paged map[string]*steps.Step
	// LogID is for the run's log, if these are its first steps.
	LogID string
}

// FindStep returns the step with this name, or nil. paged holds the steps in pages that it may be.
func (t *Task) FindStep(name string, paged map[string]*steps.Step) *steps.Step {
	if t.Steps == nil {
		return nil
	}
	return cmp.Or(t.Steps.Find(name), paged[name])
}

// StoreSteps stores steps for the holder of a lease. After an error the record must not be written.
func (t *Task) StoreSteps(m record.Moment, leaseID string, batch Batch) (change record.Change, err error) {
	change = t.underLease(m, leaseID, func() (change record.Change) {
		change, err = t.addSteps(m, batch)
		change.Quiet = true // The same attempt still runs.
		return change
	})
	return change, err
}

func (t *Task) addSteps(m record.Moment, batch Batch) (change record.Change, err error) {
	if change.Write = t.Steps.EndTimers(m.Now); len(batch.Steps) == 0 {
		return change, nil
	}
	if t.Steps == nil {
		t.Steps = &steps.Log{}
	}
	log, firstEnded := t.Steps, len(t.Steps.Recent)
	log.ID = cmp.Or(log.ID, batch.LogID)
	t.Spent = 1 // Each step has the whole budget of attempts, of which the running one is the first.
	for _, next := range batch.Steps {
		added, problem := t.addStep(m, next, batch.Paged)
		if problem != nil {
			return record.Change{}, problem.At("/" + strconv.Itoa(next.Entry))
		}
		change = change.And(added)
	}
	// Signals are taken only now, so that a wait which loses an any of the same request takes none.
	log.TakeSignals(m.Now, t.Signals)
	log.EndTimers(m.Now)
	for _, ended := range log.Recent[firstEnded:] {
		ended.Stored = log.Stored // The handler sent these steps together, so none of them follows another's outcome.
	}
	return change.And(record.Write()), nil
}

func (t *Task) addStep(m record.Moment, next NewStep, paged map[string]*steps.Step) (change record.Change, _ *task.Problem) {
	log, s := t.Steps, &next.Step
	if problem := t.checkStep(s); problem != nil {
		return change, problem
	}
	var named []*steps.Step // the steps that an any or a withdraw is about
	for i, name := range s.Any {
		if named = append(named, t.FindStep(name, paged)); named[i] == nil {
			return change, noSuchStep(name).At("/any/" + strconv.Itoa(i))
		}
	}
	if s.Kind == task.StepWithdraw {
		if named = append(named, t.FindStep(s.Target, paged)); named[0] == nil {
			return change, noSuchStep(s.Target).At("/withdraw")
		}
	}

	switch log.Add(m.Now, s); s.Kind {
	case task.StepSleep, task.StepSignal:
		if next.After != nil {
			s.Until = m.Now + record.Time(*next.After)
		}
		return change, nil
	case task.StepCall:
		return t.startChild(s), nil
	case task.StepFanOut:
		next.Plan.Base, log.Members = t.Ordinal+1+log.Members, log.Members+uint64(next.Plan.Count)
		return t.startFanOutStep(m, s, next.Plan), nil
	case task.StepAny:
		if ended := slices.DeleteFunc(named, func(s *steps.Step) bool { return s.EndedAt == 0 }); len(ended) > 0 {
			log.Decide(m.Now, s, slices.MinFunc(ended, func(a, b *steps.Step) int { return cmp.Compare(a.Order, b.Order) }))
		}
		return change, nil
	case task.StepDetached:
		change, s.Result = t.startChild(s), steps.Text(s.Child.TaskID)
	case task.StepUndo:
		log.Undos = append(log.Undos, s.Number)
	case task.StepWithdraw:
		change = t.withdraw(m, named[0], s)
	}
	log.End(m.Now, s, s.Result, s.Error)
	return change, nil
}

func noSuchStep(name string) *task.Problem {
	return task.ErrInvalidInput.Problemf("the run has no step %q", name)
}

// checkStep refuses a step that is past a limit, or that this task cannot have.
func (t *Task) checkStep(s *steps.Step) *task.Problem {
	waits := slices.Contains([]task.StepKind{task.StepSleep, task.StepSignal, task.StepCall, task.StepFanOut, task.StepAny}, s.Kind)
	switch log, refuse := t.Steps, task.ErrTooLarge.Problemf; {
	case t.Member != nil && slices.Contains([]task.StepKind{task.StepSignal, task.StepFanOut, task.StepUndo}, s.Kind):
		return task.ErrInvalidInput.Problemf("a member of a fan-out cannot have a step of the kind %s; call a child that has it", s.Kind)
	case log.Len() >= task.MaxSteps:
		return refuse("a run may have at most %d steps; continue as new to go on", task.MaxSteps)
	case waits && len(log.Pending) >= task.MaxPendingSteps:
		return refuse("a run may have at most %d pending steps; wait for some, or use a fan-out", task.MaxPendingSteps)
	case !log.Fits(s.Result):
		return refuse("the results of a run's steps may take at most %d bytes; continue as new to go on", task.MaxStepResultBytes).At("/result")
	case s.Kind == task.StepCall && t.Depth >= task.MaxDepth:
		return refuse("children may nest at most %d deep", task.MaxDepth).At("/call")
	case s.Kind != task.StepFanOut || t.FanOut == nil:
		return nil
	case t.FanOut.Step == "":
		return task.ErrConflict.Problemf("this run has returned a fan-out as its outcome, so it cannot have one as a step").At("/fan_out")
	case t.stopsWithdrawnFanOut():
		return t.membersStopping()
	case t.FanOut.Open():
		return task.ErrConflict.Problemf("a task runs one fan-out at a time, and the step %q has not ended", t.FanOut.Step).At("/fan_out")
	default:
		return nil
	}
}

// stopsWithdrawnFanOut reports whether the step of the task's fan-out was withdrawn, and its members have yet to stop.
func (t *Task) stopsWithdrawnFanOut() bool {
	return t.FanOut.Open() && t.Steps.FindPending(func(s *steps.Step) bool { return s.Name == t.FanOut.Step }) == nil
}

// membersStopping asks the worker to try again. Its handler has done nothing wrong.
func (t *Task) membersStopping() *task.Problem {
	return task.ErrUnavailable.Problemf("the members of the step %q are still being stopped", t.FanOut.Step)
}

// withdraw drops an undo, or ends a pending step and stops what it started. A step that has ended stays as it is.
func (t *Task) withdraw(m record.Moment, s, by *steps.Step) (change record.Change) {
	log := t.Steps
	log.Undos = slices.DeleteFunc(log.Undos, func(number int) bool { return number == s.Number })
	switch {
	case s.EndedAt != 0:
		return change
	case s.Kind == task.StepCall:
		log.Stopping, change = append(log.Stopping, *s.Child), cancelChild(s.Child)
	case s.Kind == task.StepFanOut:
		change = t.cancelFanOut(m)
		s.FanOut = t.FanOut.Snapshot()
	}
	log.Withdraw(m.Now, s, by)
	return change
}

// checkSuspension stores the steps that come with an outcome, and checks the steps that it waits for.
func (t *Task) checkSuspension(m record.Moment, o Outcome) (record.Change, error) {
	change, err := t.addSteps(m, o.Batch)
	if problem, refused := errors.AsType[*task.Problem](err); refused {
		return change, problem.At("/outcome/store")
	}
	for i, name := range o.Steps {
		if t.FindStep(name, o.Batch.Paged) == nil {
			return change, noSuchStep(name).At("/outcome/steps/" + strconv.Itoa(i))
		}
	}
	return change, nil
}

// suspend makes the task wait until all the named steps have ended.
func (t *Task) suspend(m record.Moment, names []string) record.Change {
	for _, s := range t.Steps.Pending {
		s.Awaited = slices.Contains(names, s.Name)
	}
	t.State, t.Due = task.Waiting, 0
	return t.wake(m)
}

// Suspended reports whether the task waits for some of its steps.
func (t *Task) Suspended() bool { return t.Steps.Awaited() != nil }

// wake is for a task that was suspended. If its steps have ended it is queued. Otherwise it gets a delayed message
// for its next timer, which claims it with no write in between. With no timer it has no deadline, and costs nothing.
func (t *Task) wake(m record.Moment) record.Change {
	switch timer := t.Steps.NextTimer(); {
	case !t.Suspended():
		return t.enqueue(m, m.Now)
	case timer == nil:
		t.NotBefore, t.Due, t.Declined = 0, 0, nil
	case timer.Until != t.NotBefore:
		t.NotBefore, t.Declined = timer.Until, nil
		return t.Send(m, t.NotBefore)
	}
	return record.Write()
}

// changeSteps applies an event to the steps of a task that has not ended, and wakes the task if that ends its wait.
func (t *Task) changeSteps(m record.Moment, event func()) record.Change {
	suspended := t.Suspended()
	t.Steps.EndTimers(m.Now)
	if event(); suspended {
		return t.wake(m)
	}
	return record.Write()
}

// StillWaits reports whether the task is suspended for a step that no timer has ended by now.
func (t *Task) StillWaits(now record.Time) bool {
	return t.Suspended() && t.StepsAt(now).Awaited() != nil
}

// StepsAt returns the task's log as it would be if its timers were ended now. The caller must not change it.
func (t *Task) StepsAt(now record.Time) *steps.Log {
	if timer := t.Steps.NextTimer(); timer == nil || timer.Until > now || t.State.Ended() {
		return t.Steps
	}
	log := t.Steps.Clone()
	log.EndTimers(now)
	return log
}

// EndTimers is for a message that finds a task that StillWaits. It ends the timers that are over, and waits for the next.
func (t *Task) EndTimers(m record.Moment) record.Change { return t.changeSteps(m, func() {}) }

// SignalRefusal says why the task takes no signal. It is nil if the task does.
func (t *Task) SignalRefusal() error {
	switch {
	case t.State.Ended():
		return task.ErrConflict.Problemf("the task has ended as %s, so it takes no signal", t.State)
	case !t.HasHandler():
		return task.ErrConflict.Problemf("the task is only a fan-out, so it has no handler to take a signal")
	default:
		return nil
	}
}

// Signal gives a signal to the oldest step that waits for it, or keeps it for a later one. SignalRefusal must be nil.
func (t *Task) Signal(m record.Moment, signal steps.Signal, key steps.SignalKey) (record.Change, error) {
	t.Signals = cmp.Or(t.Signals, &steps.Mailbox{})
	change := t.changeSteps(m, func() {
		t.Signals.Unused, t.Signals.Keys = append(t.Signals.Unused, signal), append(t.Signals.Keys, key)
		t.Steps.TakeSignals(m.Now, t.Signals)
	})
	if t.Signals.Len() > task.MaxUnusedSignals {
		return record.Change{}, task.ErrTooLarge.Problemf("a task may have at most %d unused signals", task.MaxUnusedSignals)
	}
	return change, nil
}
