package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

// maxRestarts bounds the fan-outs and continuations of one task, so that it ends.
const maxRestarts = 3

var membersRead = newEvent("a handler reads its members")

// handle is the handler of every task and member.
func (a *taskAudit) handle(j *job) task.Outcome {
	t := a.attempts[j.claim]
	a.checkStart(t)
	if t.given.FanOut != nil {
		a.readMembers(j, t)
	}
	j.meetTrouble(t.overtaken)
	// Half of the handlers ignore the end of their context, so the service must refuse what they send too late.
	obedient := j.chance(0.5)
	for range oneOf(j.random, 0, 0, 0, 0, 1, 2) {
		if j.sleep(j.upTo(window / 3)); j.chance(0.4) {
			checkpoint := j.newPayload(j.behaviour.blobs)
			j.inGoroutine(func() { _ = j.SaveCheckpoint(checkpoint) })
		}
	}
	j.sleep(j.upTo(time.Second))
	if cause := context.Cause(j.ctx); cause != nil && obedient {
		t.interrupted = errors.Is(cause, executor.ErrStopping)
		return executor.Failure(cause)
	}
	t.returned = a.newOutcome(j, t.unit)
	return t.returned
}

func (a *taskAudit) readMembers(j *job, t *attempt) {
	joined := t.unit.fanOut
	var members []task.Member
	var failed error
	j.inGoroutine(func() {
		for member, err := range j.Line.Members(j.ctx, "") {
			members, failed = append(members, member), cmp.Or(failed, err)
		}
	})
	if failed == nil && t.kind == "" {
		a.count(membersRead)
		a.checkMembers(t.unit, joined, members)
	}
}

func (a *taskAudit) newOutcome(j *job, u *unit) (o task.Outcome) {
	switch {
	case a.chance(a.behaviour.failures):
		o.Kind, o.Error, o.Retryable = task.OutcomeFailed, "it broke", oneOf(a.random, nil, nil, new(false))
		if o.Retryable == nil && a.chance(0.3) {
			o.RetryAfterMS = new(a.newDelay().Milliseconds())
		}
	case a.chance(a.behaviour.snoozes):
		o.Kind, o.DelayMS = task.OutcomeSnoozed, a.newDelay().Milliseconds()
	case u.memberOf != nil || u.family.restarts == maxRestarts || !a.chance(a.restartRate):
		return task.Outcome{Kind: task.OutcomeSucceeded, Result: a.newPayload(a.behaviour.blobs)}
	case a.chance(0.4):
		u.family.restarts++
		return task.Outcome{Kind: task.OutcomeContinued, Data: a.newPayload(a.behaviour.blobs)}
	default:
		u.family.restarts++
		a.attempts[j.claim].plan = a.newPlan()
		o.Kind, o.FanOut = task.OutcomeFanOut, new(a.attempts[j.claim].plan.request())
		if a.chance(0.05) {
			// This fan-out is refused only after some of it is stored, because its last page was never uploaded.
			_ = j.perform("upload", &intent{}, func(ctx context.Context) error { return taskClient{j.actor, a}.upload(ctx, o.FanOut) })
			o.FanOut.Items, o.FanOut.Pages = nil, append(o.FanOut.Pages, j.Backend.NewNonce())
		}
	}
	if a.chance(0.5) {
		o.Checkpoint = a.newPayload(a.behaviour.blobs)
	}
	return o
}
