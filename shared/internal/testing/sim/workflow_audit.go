package sim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// taskBlobs is the folder of all tasks' blobs.
const taskBlobs = "tasks/"

var (
	flowStarts     = eventsFor("a task is started by a step of the kind", task.StepCall, task.StepDetached, task.StepUndo)
	flowContinued  = newEvent("a workflow continues as new with unused signals")
	flowDamaged    = newEvent("a workflow fails by name, for a damaged payload")
	childCancelled = newEvent("a child is cancelled by its parent")
	stepsPaged     = newEvent("a claim reads steps from pages")
)

// workflowAudit follows every write of a workflow's tasks and members. It checks that each change has a cause that
// the contract allows, makes it in the model, and then checks that nothing which should have followed is missing.
type workflowAudit struct {
	*world
	table durable.Table[rules.Task]
	// scripts holds each script by its data.
	scripts map[string]*flowScript

	all   []*flow
	flows map[port.Key]*flow
	// starts holds what steps have asked for by the task's id, and fanOuts the fan-out steps by the plan's id.
	starts   map[string]*flowStart
	fanOuts  map[string]*flowStep
	attempts map[*intent]*flowAttempt
	// stepsKeys holds every key that a claim has had for its steps, and endedSteps counts all steps that have ended.
	stepsKeys  map[string]bool
	endedSteps int
	// changed is woken at each write.
	changed waitList
}

func (a *workflowAudit) written(by author, writes []port.Write) {
	for _, write := range writes {
		key := write.Record.Key
		if kind, _, _ := strings.Cut(key.Partition, "#"); (kind != "task" && kind != "member") || key.Sort != "-" {
			continue
		}
		if stored, err := a.table.Decode(write.Record); err != nil {
			a.failf("unreadable: %v", err)
		} else if stored.Value.Namespace == flowNamespace {
			a.follow(by, write.Record, stored.Value)
		}
	}
}

func (a *workflowAudit) follow(by author, record port.Record, t *rules.Task) {
	f := a.flows[record.Key]
	if f == nil || f.stored.Nonce != t.Nonce {
		if f = a.create(by, t); f == nil {
			return
		}
		a.flows[record.Key], a.all = f, append(a.all, f)
	}
	was := f.stored
	f.stored = t
	if was.State.Ended() && was.RunID != t.RunID {
		a.retry(by, f, was)
		f.readyAt, a.lastChange = a.now, max(a.lastChange, a.now)
		was = &rules.Task{State: task.Queued, Last: t.Last, Signals: was.Signals}
	}
	outcome := a.followAttempt(by, f, was)
	if outcome.Kind == task.OutcomeContinued {
		a.continueAsNew(f, outcome)
	}
	a.followSignal(by, f, was)
	a.followSteps(by, f, was)
	if a.violation != nil {
		return
	}
	switch outcome.Kind {
	case task.OutcomeSuspended:
		f.awaited, f.spent = outcome.Steps, f.spent-1
	case task.OutcomeSnoozed:
		f.spent--
	}
	if t.State == task.Running && was.State != task.Running {
		a.claim(by, f)
	}
	if t.State.Ended() && !was.State.Ended() {
		a.end(by, f, outcome)
	}
	a.followUndos(by, f)
	a.checkSignals(f)
	a.checkWake(f, record)
	if t.State != was.State || t.NotBefore != was.NotBefore {
		a.notef("  = %s is %s", f.name, t.State)
		f.readyAt = max(a.now, t.NotBefore.UTC().Sub(epoch))
		a.lastChange = max(a.lastChange, f.readyAt)
	}
	if t.ExpiresAt != 0 && was.ExpiresAt == 0 {
		f.endedAt = by.began
		a.inspect(f)
	}
	a.wakeAll(&a.changed)
}

// create admits a task or a member that somebody has asked for, once.
func (a *workflowAudit) create(by author, t *rules.Task) *flow {
	f := &flow{id: t.TaskID, stored: &rules.Task{}}
	switch start, script := a.starts[t.TaskID], asked[*flowScript](by); {
	case t.Member != nil && a.fanOuts[t.Member.FanOutID] != nil:
		s := a.fanOuts[t.Member.FanOutID]
		f.name, f.data, f.memberOf = fmt.Sprintf("%s/%s[%d]", s.fanOut.owner.name, s.Name, t.Member.Index), s.FanOut.Items[t.Member.Index], s
		s.fanOut.members[t.Member.Index], s.fanOut.owner.members = f, append(s.fanOut.owner.members, f)
		return f
	case t.Member == nil && start != nil && start.task == nil:
		a.count(flowStarts[start.Kind()])
		f.name, f.data, f.start, start.task = start.owner.name+"/"+start.Name, cmp.Or(start.Call, start.Undo).Data, start, f
		if start.Kind() == task.StepUndo {
			a.beginUndo(start)
		}
	case t.Member == nil && script != nil && len(a.all) == 0:
		f.name, f.data = "w", script.data
	default:
		a.failf("duplicate: %s created the task %s, which has been started before or which no stored step asks for", by.name, t.TaskID)
		return nil
	}
	if data, err := a.bytesOf(t, t.Data); err != nil || !bytes.Equal(data, f.data) {
		a.failf("altered payload: %s is created with %.60q, %v", f.name, data, err)
	}
	return f
}

// followAttempt takes a write's effect on the latest attempt, and returns the worker's outcome if the write records one.
func (a *workflowAudit) followAttempt(by author, f *flow, was *rules.Task) task.Outcome {
	t, last := f.latest, f.stored.Last
	if t == nil || last == nil || last.Lease.ID != t.lease {
		return task.Outcome{}
	}
	holder := by.under == t.claim
	if ((holder && by.outcome != nil) || by.intent == t.claim) && was.Stopping && !f.stored.Stopping {
		t.over = true
	}
	if was.State != task.Running {
		return task.Outcome{}
	}
	switch last.Outcome {
	case "":
		if holder && last.Lease.BeatAt != was.Last.Lease.BeatAt {
			t.heardAt = max(t.heardAt, by.began)
		}
		return task.Outcome{}
	case task.OutcomeCancelled:
		return task.Outcome{}
	case task.OutcomeLost, task.OutcomeTimedOut:
		if t.mayBeAtWork(by.clock) {
			a.failf("live lease taken: %s is %s at %v, and beat at %v", f.name, last.Outcome, by.clock, t.heardAt)
		}
	default:
		if holder && by.outcome != nil && by.outcome.Kind == last.Outcome {
			t.over = true
			return *by.outcome
		}
		// A claim that cannot read the steps gives the attempt back, or fails the task if they are damaged.
		if by.intent != t.claim || (last.Outcome != task.OutcomeSnoozed && last.Outcome != task.OutcomeFailed) {
			a.failf("stale lease: %s ended an attempt of %s as %s", by.name, f.name, last.Outcome)
		}
	}
	t.over = true
	return task.Outcome{Kind: last.Outcome}
}

func (a *workflowAudit) claim(by author, f *flow) {
	t := f.stored
	switch {
	case by.accept == nil || by.accept.RunID != t.RunID:
		a.failf("old run: %s claimed %s without a frame for its run", by.name, f.name)
	case f.waits():
		a.failf("early wake: %s is claimed while it waits for %v", f.name, f.awaited)
	case f.spent >= t.MaxAttempts:
		a.failf("over budget: %s is claimed after %d attempts with no new step", f.name, f.spent)
	case a.now-f.readyAt > maxIdle && !a.lostMessage:
		a.failf("missed wake: %s waited for %v, though no message was lost", f.name, a.now-f.readyAt)
	}
	if t.Steps != nil && t.Steps.Paged > 0 {
		a.count(stepsPaged)
	}
	f.awaited, f.spent, by.movedOn = nil, f.spent+1, true
	f.latest = &flowAttempt{
		flow: f, claim: by.intent, lease: t.Last.Lease.ID, steps: f.steps, data: f.data,
		heardAt: by.began, window: queues[t.Queue].HeartbeatWindow,
	}
	for _, s := range f.steps {
		f.latest.given = append(f.latest.given, *s)
	}
	a.attempts[by.intent] = f.latest
}

func (a *workflowAudit) continueAsNew(f *flow, outcome task.Outcome) {
	if len(f.unused) > 0 {
		a.count(flowContinued)
	}
	f.releaseChildren()
	f.data, f.steps, f.undos, f.stepsKey, f.spent = outcome.Data, nil, nil, "", 0
}

// end checks the cause for which a task has ended.
func (a *workflowAudit) end(by author, f *flow, outcome task.Outcome) {
	t := f.stored
	permanent := outcome.Final || (outcome.Retryable != nil && !*outcome.Retryable)
	failed := slices.Contains([]task.OutcomeKind{task.OutcomeFailed, task.OutcomeLost, task.OutcomeTimedOut}, outcome.Kind)
	switch result, _ := a.bytesOf(t, t.Result); {
	case t.State == task.Succeeded && outcome.Kind == task.OutcomeSucceeded && bytes.Equal(result, outcome.Result):
	case t.State == task.Cancelled && (asked[flowCancel](by).flow == f || f.memberOf != nil):
	case t.State == task.Cancelled && f.start != nil && f.start.cancelWanted:
		a.count(childCancelled)
	case t.State == task.Failed && codeOf(t.Error.View()) == task.FailurePayloadMissing && a.hadDamage(taskBlobs):
		a.count(flowDamaged)
	case t.State == task.Failed && t.Error == nil && failed && (permanent || f.spent >= t.MaxAttempts):
	default:
		a.failf("uncalled for: %s ended %s as %s after %d attempts, with the outcome %q", by.name, f.name, t.State, f.spent, outcome.Kind)
	}
	f.result, f.final, f.awaited, f.endedAt = outcome.Result, outcome.Final, nil, by.began
	f.ends, f.firstEnd = f.ends+1, cmp.Or(f.firstEnd, t.State)
	f.releaseChildren()
	f.decideUndos()
}

// checkWake checks that a task is waiting exactly while it has cause to, and that something will wake it for its next timer.
func (a *workflowAudit) checkWake(f *flow, record port.Record) {
	t := f.stored
	if waiting := t.State == task.Waiting; waiting && !f.waits() {
		a.failf("missed wake: %s is waiting, and all of %v have ended", f.name, f.awaited)
	} else if !waiting && f.waits() {
		a.failf("early wake: %s is %s, and waits for %v", f.name, t.State, f.awaited)
	}
	if f.ended() {
		return
	}
	needsDeadline := t.State != task.Waiting
	for _, s := range f.steps {
		timed := s.SleepMS != nil || s.TimeoutMS != nil
		switch {
		case !s.pending():
		case s.Any != nil && f.firstEnded(s.Any) != nil:
			a.failf("missed wake: the step %s of %s is pending, and one of %v has ended", s.Name, f.name, s.Any)
		case timed && t.State == task.Waiting && (t.NotBefore == 0 || t.NotBefore.UTC().Sub(epoch) > s.latestEnd):
			a.failf("missed wake: %s will not be woken when the time of its step %s is over", f.name, s.Name)
		case timed:
			needsDeadline = true
		}
	}
	if needsDeadline && record.Indexes[port.IndexDue] == (port.Key{}) {
		a.failf("no deadline: %s is %s, and nobody need look at it again", f.name, t.State)
	}
}

// inspect checks a task whose retention period has begun, and reads its steps as a client would.
func (a *workflowAudit) inspect(f *flow) {
	if at := a.stillAtWork(f, false); at != "" {
		a.failf("left running: the retention of %s begins, and %s", f.name, at)
	}
	steps, err := readAll(func(paging tasks.Paging) (request.Page[task.Step], error) {
		return a.reader.Tasks.Steps(context.Background(), tasks.Scope{}, f.id, tasks.Paging{Cursor: paging.Cursor, Limit: 8})
	})
	if err != nil || !slices.EqualFunc(f.steps, steps, (*flowStep).shownAs) {
		a.failf("wrong reply: %s has %d steps, and lists %.600v, %v", f.name, len(f.steps), steps, err)
	}
}

func (a *workflowAudit) deleted(by author, key port.Key) {
	f := a.flows[key]
	if f == nil {
		return
	}
	delete(a.flows, key)
	// A child is kept for as long as its parent is, since the parent may retry it or read its result.
	for kept := f; kept != nil && !kept.removed; kept = kept.keeper() {
		early := kept.memberOf == nil && a.now+a.conditions.skew < kept.endedAt+retention
		if !kept.ended() || kept.undo == task.UndoHeld || kept.undo == task.UndoRunning || early {
			a.failf("lost: %s removed %s before the retention of %s was over", by.name, f.name, kept.name)
		}
	}
	f.removed = true
}

// keeper returns the task that f must not be removed before, or nil.
func (f *flow) keeper() *flow {
	switch {
	case f.memberOf != nil:
		return f.memberOf.fanOut.owner
	case f.isChild():
		return f.start.owner
	default:
		return nil
	}
}

func (a *workflowAudit) checkAllEnded() {
	for _, f := range slices.Backward(a.all) { // A child comes before the parent that it holds up.
		switch {
		case f.stored.State == task.Waiting:
			a.failf("missed wake: %s waits for %v for ever", f.name, f.awaited)
		case !f.ended():
			a.failf("stranded: %s stays %s for ever", f.name, f.stored.State)
		case f.undo == task.UndoRunning:
			a.failf("stranded: %d undos of %s never begin, or the last never ends", len(f.undos), f.name)
		}
	}
	for _, start := range a.starts {
		if start.task == nil && start.Kind() != task.StepUndo {
			a.failf("stranded: a stored call never starts its task")
		}
	}
}
