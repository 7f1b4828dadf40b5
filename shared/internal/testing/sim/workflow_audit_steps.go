package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

var (
	stepSuccesses = eventsFor("a step succeeds of the kind", task.StepWork, task.StepSleep, task.StepSignal, task.StepCall,
		task.StepDetached, task.StepFanOut, task.StepAny, task.StepUndo, task.StepWithdraw)
	stepWithdrawals = eventsFor("a step is withdrawn of the kind", task.StepSleep, task.StepSignal, task.StepCall, task.StepFanOut)

	waitTimedOut   = newEvent("a wait for a signal times out")
	signalTooLate  = newEvent("a signal loses to its wait's timeout, and stays unused")
	signalEarly    = newEvent("a wait takes a signal that came before it")
	signalKeysMove = newEvent("the key of a signal leaves its task's record")
	wokenAtOnce    = newEvent("a step ends while the handler that will wait for it is running")
)

var jsonNull = json.RawMessage("null")

// followSignal puts the author's signal into the model, if this is the write that accepts it.
func (a *workflowAudit) followSignal(by author, f *flow, was *rules.Task) {
	lastKey := func(t *rules.Task) string {
		if t.Signals == nil {
			return ""
		}
		return t.Signals.Keys[len(t.Signals.Keys)-1].Key
	}
	if lastKey(f.stored) == lastKey(was) {
		return
	}
	switch s := asked[*flowSignal](by); {
	case s == nil || s.to != f || f.ended():
		a.failf("signal lost: %s changed the signals of %s, which is %s", by.name, f.name, f.stored.State)
	case s.accepted:
		a.failf("signal used twice: %s accepts the repeat of a signal", f.name)
	default:
		if s.accepted, f.unused = true, append(f.unused, s); f.stored.Signals.OlderKeys {
			a.count(signalKeysMove)
		}
	}
}

// checkSignals checks that the record holds exactly the unused signals, and that no wait is pending for one of them.
func (a *workflowAudit) checkSignals(f *flow) {
	t := f.stored
	if t.Signals.Len() > len(f.unused) {
		a.failf("signal used twice: %s keeps %d signals, and only %d are unused", f.name, t.Signals.Len(), len(f.unused))
	}
	for i, want := range f.unused {
		if i >= t.Signals.Len() {
			a.failf("signal lost: %s keeps %d signals, and %d are unused", f.name, t.Signals.Len(), len(f.unused))
			return
		}
		got := t.Signals.Unused[i]
		if data, err := a.bytesOf(t, got.Data); err != nil || got.Name != want.name || !bytes.Equal(data, want.data) {
			a.failf("signal lost: unused signal %d of %s is %.60q, %v", i, f.name, data, err)
		}
		if s := f.oldestWait(want.name); s != nil {
			a.failf("missed wake: the step %s of %s waits for a signal that has come", s.Name, f.name)
		}
	}
}

func (f *flow) oldestWait(signal string) *flowStep {
	if i := slices.IndexFunc(f.steps, func(s *flowStep) bool { return s.pending() && s.Signal == signal }); i >= 0 {
		return f.steps[i]
	}
	return nil
}

// followSteps takes the steps that a write adds or ends. Each is in the task's record then, and only later
// moves to a page. What the pages hold is checked at each claim.
func (a *workflowAudit) followSteps(by author, f *flow, was *rules.Task) {
	log := cmp.Or(f.stored.Steps, &steps.Log{})
	inRecord, old := slices.Concat(log.Recent, log.Pending), len(f.steps)
	slices.SortFunc(inRecord, func(x, y *steps.Step) int { return x.Number - y.Number })
	for _, stored := range inRecord {
		if f.step(stored.Name) == nil {
			a.addStep(by, f, was, stored)
		}
	}
	if log.Len() != len(f.steps) {
		a.failf("step repeated: %s has %d steps, and should have %d", f.name, log.Len(), len(f.steps))
	}
	if a.violation != nil {
		return
	}
	added := f.steps[old:]
	for _, s := range f.steps[:old] {
		s.followed = s.followed || (len(added) > 0 && !s.pending())
	}
	var races []*flowStep
	for _, stored := range log.Recent {
		s := f.step(stored.Name)
		result, err := a.bytesOf(f.stored, stored.Result)
		failure := codeOf(stored.Error.View())
		if result == nil && failure == "" {
			result = jsonNull
		}
		if !s.pending() {
			// The result of a child is in the child's folder, which may be removed just before its parent's record.
			if (err == nil && !bytes.Equal(result, s.outcome)) || failure != s.failure {
				a.failf("step repeated: the outcome of the step %s of %s has changed", s.Name, f.name)
			}
			continue
		}
		isNew := slices.Contains(added, s)
		if err != nil || !a.mayEnd(by, f, s, isNew, result, failure) {
			a.failf("wrong step: the %s step %s of %s ends with %.60q, %q, %v", s.Kind(), s.Name, f.name, result, failure, err)
		}
		a.endStep(s, result, failure)
		// A timeout is over before the steps of the write that ends it are stored.
		s.followed = len(added) > 0 && !isNew && failure == task.FailureTimedOut
		if by.movedOn = true; s.Any != nil && failure == "" {
			races = append(races, s)
		}
		if !isNew && f.stored.State == task.Running && was.State == task.Running {
			a.count(wokenAtOnce)
		}
	}
	for _, stored := range log.Pending {
		s := f.step(stored.Name)
		lost := s.Signal != "" && slices.ContainsFunc(races, func(race *flowStep) bool { return slices.Contains(race.Any, s.Name) })
		withdrawn := slices.ContainsFunc(added, func(other *flowStep) bool { return other.Withdraw == s.Name })
		if !s.pending() || lost || withdrawn {
			a.failf("missed wake: the step %s of %s is pending, and should have ended", s.Name, f.name)
		}
	}
}

func (a *workflowAudit) addStep(by author, f *flow, was *rules.Task, stored *steps.Step) {
	entries := by.steps
	if by.outcome != nil {
		entries = by.outcome.Store
	}
	i := slices.IndexFunc(entries, func(e task.StepEntry) bool { return e.Name == stored.Name && e.Kind() == stored.Kind })
	if i < 0 || was.State != task.Running || by.under != f.latest.claim {
		a.failf("stale lease: %s gave %s the step %s, which no holder of its lease asked for", by.name, f.name, stored.Name)
		return
	}
	s := &flowStep{StepEntry: entries[i], state: task.StepPending, key: task.StepEffectKey(f.stepsKey, stored.Name)}
	if after := cmp.Or(s.SleepMS, s.TimeoutMS); after != nil {
		s.earliestEnd, s.latestEnd = by.began+millis(*after), by.clock+millis(*after)
	}
	if s.Call != nil || s.Undo != nil {
		if a.starts[stored.Child.TaskID] != nil {
			a.failf("duplicate: the step %s of %s names the task of another step", s.Name, f.name)
		}
		s.start = &flowStart{owner: f, StepEntry: s.StepEntry}
		a.starts[stored.Child.TaskID] = s.start
	}
	switch s.Kind() {
	case task.StepCall:
		f.children = append(f.children, s.start)
	case task.StepUndo:
		f.undos = append(f.undos, s.start)
	case task.StepWithdraw:
		f.dropUndo(s.Withdraw)
	case task.StepFanOut:
		s.fanOut, a.fanOuts[f.stored.FanOut.Plan.ID] = &flowFanOut{owner: f, members: make([]*flow, len(s.FanOut.Items))}, s
	}
	f.steps, f.spent = append(f.steps, s), 1
	f.latest.steps = f.steps
}

func (a *workflowAudit) endStep(s *flowStep, result json.RawMessage, failure task.FailureCode) {
	a.endedSteps++
	s.state, s.outcome, s.failure, s.order = task.StepFailed, result, failure, a.endedSteps
	if failure == "" {
		s.state = task.StepSucceeded
		a.count(stepSuccesses[s.Kind()])
	}
}

// mayEnd reports whether what has happened so far gives a pending step this outcome. isNew is set if the same write stores it.
func (a *workflowAudit) mayEnd(by author, f *flow, s *flowStep, isNew bool, result json.RawMessage, failure task.FailureCode) bool {
	if failure == task.FailureWithdrawn {
		if a.count(stepWithdrawals[s.Kind()]); s.start != nil {
			s.start.cancelWanted = true
		} else if s.fanOut != nil {
			s.fanOut.leftBehind = true
		}
		return slices.ContainsFunc(f.steps, func(other *flowStep) bool {
			return other.Withdraw == s.Name || (s.Signal != "" && slices.Contains(other.Any, s.Name) && !other.pending())
		})
	}
	switch s.Kind() {
	case task.StepWork:
		return bytes.Equal(result, s.Result) && (failure == task.FailureHandler) == (s.Error != nil)
	case task.StepSleep:
		return failure == "" && by.clock >= s.earliestEnd
	case task.StepSignal:
		return a.mayEndWait(by, f, s, isNew, result, failure)
	case task.StepCall:
		return s.start.endsWith(result, failure)
	case task.StepDetached:
		id, _ := strconv.Unquote(string(result))
		return a.starts[id] == s.start
	case task.StepFanOut:
		return s.fanOut.joinsWith(result, f.stored.FanOut.Plan.Generation)
	case task.StepAny:
		winner := f.firstEnded(s.Any)
		return winner != nil && string(result) == strconv.Quote(winner.Name)
	default:
		return bytes.Equal(result, jsonNull)
	}
}

// mayEndWait is mayEnd for a wait for a signal. It uses up the signal that the wait takes.
func (a *workflowAudit) mayEndWait(by author, f *flow, s *flowStep, isNew bool, result json.RawMessage, failure task.FailureCode) bool {
	i := slices.IndexFunc(f.unused, func(signal *flowSignal) bool { return signal.name == s.Signal })
	if failure != "" {
		if a.count(waitTimedOut); i >= 0 {
			a.count(signalTooLate)
		}
		return failure == task.FailureTimedOut && s.TimeoutMS != nil && by.clock >= s.earliestEnd && (i < 0 || !isNew)
	}
	if i < 0 || !bytes.Equal(result, f.unused[i].data) {
		a.failf("signal used twice: the step %s of %s takes %.60q, which is not the oldest unused signal of its name", s.Name, f.name, result)
		return false
	}
	if f.unused = slices.Delete(f.unused, i, i+1); isNew {
		a.count(signalEarly)
	}
	return f.oldestWait(s.Signal) == s && (isNew || s.TimeoutMS == nil || by.began < s.latestEnd)
}

// endsWith reports whether the child has ended with this outcome, and has had any retry that its parent asked for.
func (start *flowStart) endsWith(result json.RawMessage, failure task.FailureCode) bool {
	child := start.task
	if child == nil || !child.ended() {
		return false
	}
	skipped := start.retriesWanted > 0
	if start.retriesWanted = 0; child.stored.State == task.Succeeded {
		return failure == "" && bytes.Equal(result, child.result)
	}
	// A member does not wait for its children to stop, so two of its retries can reach a child as one.
	return failure == codeOf(child.stored.Failure().View()) && (!skipped || child.mayRefuseRetry() || start.owner.memberOf != nil)
}

// joinsWith reports whether all members have ended, with the counts that the step's result has.
func (f *flowFanOut) joinsWith(result json.RawMessage, generation int) bool {
	var got task.FanOutStatus
	err := json.Unmarshal(result, &got)
	for _, member := range f.members {
		switch {
		case member == nil:
			got.Cancelled--
		case !member.ended():
			return false
		case member.stored.State == task.Succeeded:
			got.Succeeded--
		case member.stored.State == task.Failed && member.stored.Member.Generation == generation:
			got.Failed--
		default:
			got.Cancelled--
		}
	}
	return err == nil && got.Succeeded == 0 && got.Failed == 0 && got.Cancelled == 0
}
