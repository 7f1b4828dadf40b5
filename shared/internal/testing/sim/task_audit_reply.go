package sim

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/errand/errand/shared/task"
)

var (
	oldFrame       = newEvent("a frame of an old run arrives")
	beatShared     = newEvent("a beat goes to its worker's own record")
	beatRefused    = newEvent("a stale lease beats")
	settleRefused  = newEvent("a stale lease settles")
	settleOvertook = newEvent("a stale lease settles while its replacement runs")
	outcomeRefused = newEvent("an outcome is refused, and a failure is recorded instead")
	neverStarted   = newEvent("an attempt is given back before its handler starts")
	stoppedOnce    = newEvent("a stop fails a task that has one attempt")
)

// answered checks the reply to one of the executor's calls against what the call has written.
func (a *taskAudit) answered(in *intent, err error) {
	t := a.attempts[in.under]
	switch {
	case in.accept != nil:
		f := a.runs[in.accept.RunID]
		if f != nil && f.task.run != in.accept.RunID {
			a.count(oldFrame)
		}
		if f != nil && in.claimed != nil && err == nil {
			a.checkClaim(*in.accept, *in.claimed, a.attempts[in])
		}
	case t == nil:
	case in.outcome != nil:
		a.checkSettled(t, in.outcome, err)
	case err == nil && !a.beaten[in] && t.slack > 0 && in.checkpoint == nil:
		// A shared beat does not touch the task, so it may succeed until the worker hears of a cancel. It promises a window all the same.
		if t.heardAt = max(t.heardAt, in.began); t.kind == task.OutcomeLost && t.endedAt < in.began+t.window && a.conditions.skew == 0 {
			a.failf("live lease taken: %s is lost at %v, and beat at %v", t.unit.name, t.endedAt, in.began)
		}
		a.count(beatShared)
	case (err == nil && !a.beaten[in]) || (isRefusal(err) && t.kind == ""):
		a.failf("wrong reply: a beat for %s answered %v", t.unit.name, err)
	case isRefusal(err):
		a.count(beatRefused)
	}
}

// checkClaim checks what a worker is handed against the claim that landed.
func (a *taskAudit) checkClaim(received task.DispatchRequest, got task.Claim, want *attempt) {
	if want == nil {
		a.failf("double claim: a worker is handed an attempt that it did not claim")
		return
	}
	frame, given := got.Dispatch, want.given
	carries := func(f task.DispatchRequest) bool {
		return f.Labels[task.LabelInput] != "" || bytes.Equal(f.Input, given.Data)
	}
	if !bytes.Equal(got.Data, given.Data) || !bytes.Equal(got.Checkpoint, given.Checkpoint) || !carries(frame) || !carries(received) {
		a.failf("altered payload: a worker is handed %.60q and %.60q for %s", got.Data, got.Checkpoint, want.unit.name)
	}
	program := task.Program{ID: frame.ActivityType, Version: frame.Labels[task.LabelProgramVersion]}
	if frame.RunID != want.run || frame.Ordinal != want.ordinal || frame.Attempt != want.number ||
		program != want.program || got.MaxAttempts != given.MaxAttempts || !reflect.DeepEqual(got.FanOut, given.FanOut) {
		a.failf("wrong claim: attempt %d of %s is handed over as %.100v with %+v", want.number, want.unit.name, frame, got.FanOut)
	}
}

func (a *taskAudit) checkSettled(t *attempt, o *task.Outcome, err error) {
	u, recorded := t.unit, reflect.DeepEqual(t.settled, o)
	switch {
	case err == nil && !recorded:
		a.failf("lost: an outcome for %s is acknowledged, and not recorded", u.name)
	case errors.Is(err, task.ErrLeaseLost):
		if a.count(settleRefused); t.overtaken() {
			a.count(settleOvertook)
		}
		if t.kind == "" || (recorded && u.latest() == t && u.run == u.family.task.run) {
			a.failf("wrong reply: an outcome for %s is refused, and its lease stands", u.name)
		}
	case isRefusal(err) && o.FanOut != nil && o.FanOut.Pages != nil:
		a.count(outcomeRefused)
	case isRefusal(err):
		a.failf("wrong reply: an outcome for %s is refused: %v", u.name, err)
	}
}

// checkStart checks that the handler of a task with one attempt starts again only if it asked to.
func (a *taskAudit) checkStart(t *attempt) {
	for _, earlier := range t.unit.attempts {
		samePlace := earlier.run == t.run && earlier.ordinal == t.ordinal
		if earlier.started && (earlier == t || (samePlace && t.given.MaxAttempts == 1 && earlier.returned.Kind != task.OutcomeSnoozed)) {
			a.failf("started twice: the handler of %s starts again at attempt %d", t.unit.name, t.number)
		}
	}
	t.started = true
}

// checkReported checks the outcome that the executor reports against what the handler did. The executor
// may put a failure or a snooze in place of the handler's outcome, and must not make up any other.
func (a *taskAudit) checkReported(t *attempt, o *task.Outcome) {
	failed, once := o.Kind == task.OutcomeFailed, t.given.MaxAttempts == 1
	switch {
	case !t.started && o.Kind == task.OutcomeSnoozed:
		a.count(neverStarted)
	case t.interrupted && failed && once:
		a.count(stoppedOnce)
	case failed && (t.interrupted || !t.started):
		a.failf("attempt spent: an attempt of %s fails, which was only interrupted or never started", t.unit.name)
	case failed || o.Kind == task.OutcomeSnoozed:
	case o.Kind != t.returned.Kind || !bytes.Equal(o.Result, t.returned.Result) || !bytes.Equal(o.Data, t.returned.Data):
		a.failf("altered payload: the handler of %s returned %.60v, and the executor reports %.60v", t.unit.name, t.returned, *o)
	}
}
