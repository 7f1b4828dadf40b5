package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

var (
	stepReplayed = newEvent("a handler is given the outcome of a stored step")
	stepResent   = newEvent("a handler sends a stored step again")
	stepsRefused = newEvent("a stale lease stores steps")
	undoInformed = newEvent("an undo is given the result of the step that it reverses")
)

// flowRun is one call of the workflow handler. Like a worker's library, it knows only the steps that the service has shown it.
type flowRun struct {
	*job
	attempt *flowAttempt
	known   map[string]task.Step
	// obedient is false for a handler that ignores the end of its context, so that the service must refuse what it sends too late.
	obedient bool
}

// handle is the handler of every task and member of the workflow kind. It follows the script that its data names.
func (a *workflowAudit) handle(j *job) task.Outcome {
	r := flowRun{job: j, attempt: a.attempts[j.claim], known: map[string]task.Step{}, obedient: j.chance(0.5)}
	if a.violation != nil {
		return executor.Failure(a.violation)
	}
	for _, step := range j.Claim.Steps {
		r.known[step.Name] = step
	}
	script := a.scripts[string(j.Claim.Data)]
	for _, stage := range script.stages {
		if outcome := r.runStage(stage); outcome.Kind != "" {
			return outcome
		}
	}
	r.takeTime()
	switch {
	case script.next != nil:
		return task.Outcome{Kind: task.OutcomeContinued, Data: script.next.data}
	case script.final:
		return task.Outcome{Kind: task.OutcomeFailed, Error: "it is refused", Final: true}
	case j.chance(j.behaviour.failures):
		return task.Outcome{Kind: task.OutcomeFailed, Error: "it broke", Retryable: oneOf(j.random, nil, new(false))}
	default:
		return task.Outcome{Kind: task.OutcomeSucceeded, Result: j.newPayload(j.behaviour.blobs)}
	}
}

func (r flowRun) takeTime() {
	if r.chance(0.3) {
		r.meetTrouble(func() bool { return r.attempt.flow.latest != r.attempt })
	}
	r.sleep(r.upTo(oneOf(r.random, time.Second, time.Second, time.Second, window/2)))
}

// runStage returns the outcome with which the handler must return, or the zero outcome if it can go on.
func (r flowRun) runStage(stage flowStage) task.Outcome {
	entries, err := r.entriesToStore(stage)
	if cause := context.Cause(r.ctx); err == nil && r.obedient {
		err = cause
	}
	if err == nil && len(entries) > 0 {
		if stage.awaited != nil && entries[0].Kind() != task.StepWork && r.chance(0.5) {
			return task.Outcome{Kind: task.OutcomeSuspended, Steps: stage.awaited, Store: entries}
		}
		err = r.store(entries)
	}
	if err != nil {
		return executor.Failure(err)
	}
	has := func(state task.StepState) bool {
		return slices.ContainsFunc(stage.awaited, func(name string) bool { return r.known[name].State == state })
	}
	switch {
	case has(task.StepPending):
		return task.Outcome{Kind: task.OutcomeSuspended, Steps: stage.awaited}
	case has(task.StepFailed) && !stage.catches:
		return executor.PermanentFailure(errors.New("a step failed"))
	default:
		return task.Outcome{}
	}
}

// entriesToStore does the work of the stage's new steps. Now and then it adds a stored step, whose first entry must stand.
func (r flowRun) entriesToStore(stage flowStage) (entries []task.StepEntry, _ error) {
	for _, entry := range stage.entries {
		_, stored := r.known[entry.Name]
		switch {
		case stored && !r.chance(0.03):
			r.count(stepReplayed)
			continue
		case stored:
			r.count(stepResent)
		case entry.Kind() == task.StepWork:
			if r.takeTime(); r.chance(r.behaviour.failures / 2) {
				return nil, errors.New("a step broke")
			}
		}
		if entry.Kind() == task.StepWork && r.chance(r.behaviour.failures/2) {
			entry.Error = new("it failed for good")
		} else if entry.Kind() == task.StepWork {
			entry.Result = r.newPayload(r.behaviour.blobs)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// store stores steps, with a few more tries after a fault, and checks the reply against the model.
func (r flowRun) store(entries []task.StepEntry) error {
	lease, leaseErr := tasks.ParseLease(r.Claim.Lease)
	entries, err := request.CheckSteps(entries)
	if err := errors.Join(leaseErr, err); err != nil {
		panic(err)
	}
	var stored []task.Step
	for range 4 {
		if stored, err = r.process.storeSteps(context.Background(), r.actor, lease, entries); err == nil || isRefusal(err) {
			break
		}
		r.sleep(r.upTo(2 * time.Second))
	}
	if err != nil {
		return err
	}
	for i, got := range stored {
		want := findFlowStep(r.attempt.steps, entries[i].Name)
		if want == nil || (got.State != task.StepPending && !want.shownAs(got)) {
			r.failf("step repeated: the step %s of %s is acknowledged as %.200v, which is not what is stored", got.Name, r.attempt.flow.name, got)
		}
		r.known[got.Name] = got
	}
	return nil
}

// shownAs reports whether a reply shows the step as it is.
func (s *flowStep) shownAs(got task.Step) bool {
	return got.Name == s.Name && got.Kind == s.Kind() && got.State == s.state &&
		bytes.Equal(got.Result, s.outcome) && codeOf(got.Error) == s.failure
}

// answered checks the reply to one of the executor's or the handler's calls.
func (a *workflowAudit) answered(in *intent, err error) {
	if t := a.attempts[in]; t != nil && in.claimed != nil && err == nil {
		a.checkClaim(t, in.claimed)
	}
	t := a.attempts[in.under]
	if t != nil && err == nil && in.outcome == nil && in.steps == nil {
		t.heardAt = max(t.heardAt, in.began) // A shared beat shows in no write of the task.
	}
	switch {
	case t == nil || !isRefusal(err) || (errors.Is(err, task.ErrPayloadMissing) && a.hadDamage(taskBlobs)):
	case !errors.Is(err, task.ErrLeaseLost) || (t.flow.latest == t && t.flow.stored.State == task.Running):
		a.failf("wrong reply: a call for %s, whose script is valid, is refused: %v", t.flow.name, err)
	case in.steps != nil:
		a.count(stepsRefused)
	}
}

// checkClaim checks what a worker is handed. A stored step that it is not told of would run again.
func (a *workflowAudit) checkClaim(t *flowAttempt, got *task.Claim) {
	f := t.flow
	if !bytes.Equal(got.Data, t.data) {
		a.failf("altered payload: a worker is handed %.60q for %s", got.Data, f.name)
	}
	// If the reply to the claim's write was lost, the worker is handed a later record, in which more steps may have ended.
	if !slices.EqualFunc(t.given, got.Steps, func(want flowStep, got task.Step) bool {
		return want.shownAs(got) || findFlowStep(t.steps, want.Name).shownAs(got)
	}) {
		a.failf("step repeated: %s has %d steps, and its worker is handed %.600v", f.name, len(t.given), got.Steps)
	}
	if f.latest == t && f.stored.State == task.Running {
		if (f.stepsKey == "" && a.stepsKeys[got.StepsKey]) || (f.stepsKey != "" && f.stepsKey != got.StepsKey) {
			a.failf("wrong key: the steps of %s had the key %q, and now have %q", f.name, f.stepsKey, got.StepsKey)
		}
		f.stepsKey, a.stepsKeys[got.StepsKey] = got.StepsKey, true
	}
	var want *task.Reversed
	if f.start != nil {
		want = f.start.reverses
	}
	switch r := got.Reverses; {
	case want == nil && r == nil:
	case want == nil || r == nil || r.Step != want.Step || !bytes.Equal(r.Result, want.Result) ||
		(want.EffectKey != "" && r.EffectKey != want.EffectKey):
		a.failf("wrong claim: %s is told that it reverses %.100v, and not %.100v", f.name, r, want)
	case r.Result != nil:
		a.count(undoInformed)
	}
}
