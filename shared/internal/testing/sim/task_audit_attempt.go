package sim

import (
	"time"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

var (
	outcomeEvents = eventsFor("an attempt ends as",
		task.OutcomeSucceeded, task.OutcomeFailed, task.OutcomeSnoozed, task.OutcomeFanOut, task.OutcomeContinued,
		task.OutcomeLost, task.OutcomeTimedOut, task.OutcomeCancelled)
	budgetSpent = newEvent("the last attempt of a budget is spent")
	resumed     = newEvent("an attempt resumes from a checkpoint")
)

func (a *taskAudit) claim(by author, u *unit, granted *record.Lease) {
	frame, lease := by.accept, granted.ID
	switch {
	case frame == nil || u.state != task.Queued || a.leases[lease]:
		a.failf("double claim: %s claimed %s, which is %s", by.name, u.name, u.state)
	case frame.RunID != u.run || frame.Ordinal != u.ordinal:
		a.failf("old run: a frame for run %s at ordinal %d claimed %s", frame.RunID, frame.Ordinal, u.name)
	case by.clock < u.notBefore:
		a.failf("early: %s is claimed at %v, before %v", u.name, by.clock, u.notBefore)
	case u.spent >= u.policy.MaxAttempts:
		a.failf("over budget: %s is claimed after %d attempts", u.name, u.spent)
	}
	if u.checkpoint != nil {
		a.count(resumed)
	}
	a.leases[lease] = true
	u.state = task.Running
	u.spent++
	a.attempts[by.intent] = &attempt{
		unit: u, lease: lease, run: u.run, ordinal: u.ordinal, number: u.spent, window: queues[u.queue].HeartbeatWindow,
		earliest: by.began, latest: by.clock, heardAt: by.began, slack: granted.Slack(),
		program: u.program,
		given:   task.Claim{Data: u.data, Checkpoint: u.checkpoint, FanOut: u.fanOut.status(), MaxAttempts: u.policy.MaxAttempts},
	}
	u.attempts = append(u.attempts, a.attempts[by.intent])
}

// expiresBy is the latest that an attempt can last if it is silent from now.
func (t *attempt) expiresBy(now time.Duration) time.Duration {
	if t.window == 0 {
		return t.latest + t.unit.timeout
	}
	return min(t.latest+t.unit.timeout, now+t.window+t.slack)
}

// checkFence checks that a worker's write is made under the lease that stands.
func (a *taskAudit) checkFence(by author, u *unit) {
	if current := u.latest(); a.attempts[by.under] != current {
		a.failf("stale lease: %s wrote to %s, whose attempt %d it does not hold", by.name, u.name, current.number)
	}
}

func (a *taskAudit) checkInTime(by author, u *unit) {
	if by.began >= u.latest().latest+u.timeout {
		a.failf("past the timeout: %s wrote to %s after its attempt's time was up", by.name, u.name)
	}
}

// beat takes a write that leaves an attempt running. A sweeper's only moves the
// deadline, and a worker's may only make way for blobs.
func (a *taskAudit) beat(by author, u *unit, t *rules.Task) {
	if by.under == nil {
		return
	}
	a.checkFence(by, u)
	if by.outcome == nil && (by.checkpoint == nil || a.holds(t, t.Checkpoint, by.checkpoint)) {
		a.checkInTime(by, u)
		u.latest().heardAt, a.beaten[by.intent] = max(u.latest().heardAt, by.began), true
		u.save(by.checkpoint)
	}
}

func (u *unit) save(checkpoint []byte) {
	if checkpoint != nil {
		u.checkpoint = checkpoint
	}
}

func (a *taskAudit) endAttempt(by author, u *unit, t *rules.Task) {
	current := u.latest()
	current.kind, current.endedAt = t.Last.Outcome, by.clock
	a.count(outcomeEvents[current.kind])
	switch current.kind {
	case task.OutcomeCancelled:
		a.cancel(by, u)
	case task.OutcomeLost:
		if current.window == 0 || by.clock < current.heardAt+current.window {
			a.failf("live lease taken: %s is lost at %v, and beat at %v", u.name, by.clock, current.heardAt)
		}
		a.tryAgain(by, u, task.FailureLost, u.policy.RetryDelayMS)
	case task.OutcomeTimedOut:
		if by.clock < current.earliest+u.timeout {
			a.failf("live lease taken: %s times out at %v, and began at %v", u.name, by.clock, current.earliest)
		}
		a.tryAgain(by, u, task.FailureTimedOut, u.policy.RetryDelayMS)
	default:
		a.checkFence(by, u)
		a.checkInTime(by, u)
		if by.outcome == nil || by.outcome.Kind != current.kind {
			a.failf("uncalled for: %s ended an attempt of %s as %s", by.name, u.name, current.kind)
			return
		}
		current.settled = by.outcome
		a.checkReported(current, by.outcome)
		a.settle(by, u, t)
	}
}

func (a *taskAudit) settle(by author, u *unit, t *rules.Task) {
	o := by.outcome
	u.save(o.Checkpoint)
	switch {
	case o.Kind == task.OutcomeSucceeded:
		u.result = o.Result
		u.end(by, task.Succeeded, "")
	case o.Kind == task.OutcomeSnoozed:
		u.spent--
		u.enqueue(delayed(by, o.DelayMS))
	case o.Kind == task.OutcomeFanOut:
		a.beginFanOut(u, *u.latest().plan, t.FanOut, u.ordinal+1)
	case o.Kind == task.OutcomeContinued:
		a.beginRun(u, t.RunID)
		u.data, u.checkpoint, u.fanOut = o.Data, nil, nil
		u.enqueue(anyTime)
	case o.Retryable != nil && !*o.Retryable:
		u.end(by, task.Failed, task.FailureHandler)
	case o.RetryAfterMS != nil:
		a.tryAgain(by, u, task.FailureHandler, *o.RetryAfterMS)
	default:
		a.tryAgain(by, u, task.FailureHandler, u.policy.RetryDelayMS)
	}
}

func (a *taskAudit) tryAgain(by author, u *unit, failure task.FailureCode, delayMS int64) {
	if u.spent < u.policy.MaxAttempts {
		u.enqueue(delayed(by, delayMS))
		return
	}
	a.count(budgetSpent)
	u.end(by, task.Failed, failure)
}

// delayed is when work may run again. With no delay, no clock is too slow for it.
func delayed(by author, delayMS int64) time.Duration {
	if delayMS == 0 {
		return anyTime
	}
	return by.began + millis(delayMS)
}
