package rules

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// Attempt is one claim of a task. It does not change once it has an Outcome.
type Attempt struct {
	// Sequence counts the task's claims over all its runs, from 0.
	Sequence int64            `json:"seq,omitzero"`
	RunID    string           `json:"run"`
	Ordinal  uint64           `json:"ord,omitzero"`
	Number   int              `json:"n"`
	Lease    Lease            `json:"lease"`
	EndedAt  Time             `json:"ended,omitzero"`
	Outcome  task.OutcomeKind `json:"out,omitzero"`
	Error    *Failure         `json:"err,omitzero"`
	Unknown  jsontext.Value   `json:",embed"`
}

// Outcome is a worker's outcome, with its payloads already stored.
type Outcome struct {
	Kind task.OutcomeKind
	// Payload is the result of succeeded or the data of continued.
	Payload *Payload
	// Checkpoint is nil to keep the last one.
	Checkpoint *Payload
	Error      string
	Permanent  bool
	// DelayMS is for snoozed, and for failed overrides the retry policy.
	DelayMS *int64
	// Plan is for fan_out, and NewRunID for continued.
	Plan     *Plan
	NewRunID string
}

// Current returns the latest attempt at the present run and ordinal, if any.
func (t *Task) Current() *Attempt {
	if t.Last == nil || t.Last.RunID != t.RunID || t.Last.Ordinal != t.Ordinal {
		return nil
	}
	return t.Last
}

// Holds reports whether the task is running under this lease. It is the fence:
// nothing that a worker sends counts without it.
func (t *Task) Holds(leaseID string) bool {
	return t.State == task.Running && t.Last.Lease.Held(leaseID)
}

// Settled reports whether this lease's own outcome is the last one recorded.
func (t *Task) Settled(leaseID string) bool {
	if t.Last == nil || !t.Last.Lease.Held(leaseID) {
		return false
	}
	switch t.Last.Outcome {
	case "", task.OutcomeLost, task.OutcomeTimedOut, task.OutcomeCancelled:
		return false
	default:
		return true
	}
}

// Claim starts an attempt of a task that Admit found ready. Unless the task is
// a member, t.Last must first be durable as a history record.
func (t *Task) Claim(m Moment, leaseID string, window time.Duration) Effects {
	t.Spent++
	next := &Attempt{RunID: t.RunID, Ordinal: t.Ordinal, Number: t.Spent, Lease: Lease{
		ID: leaseID, StartedAt: m.Now, WindowMS: window.Milliseconds(), TimeoutAt: m.Now + Time(t.TimeoutMS),
	}}
	if t.Last != nil {
		next.Sequence = t.Last.Sequence + 1
	}
	t.State, t.Last = task.Running, next
	t.NotBefore, t.Declined = 0, nil
	t.Due = next.Lease.ExpiresAt()
	if t.Member != nil {
		t.Due = min(t.Due, m.AfterGrace()) // It goes on to cover the member's report.
	}
	return write
}

// Beat keeps a lease alive and stores the checkpoint, if there is one. It
// leaves the deadline alone, which saves two index writes. Afterwards Holds
// tells whether the lease stands.
func (t *Task) Beat(m Moment, leaseID string, checkpoint *Payload) Effects {
	if !t.Holds(leaseID) {
		return Effects{}
	}
	if t.Last.Lease.TimedOut(m.Now) {
		return t.expire(m)
	}
	t.Last.Lease.Beat(m.Now)
	t.hold(&t.Checkpoint, checkpoint)
	return write
}

// Stage must be durable before a lease's holder stores blobs, which the record
// may never come to name. A member's go with its parent.
func (t *Task) Stage(leaseID string) Effects {
	if !t.Holds(leaseID) || t.Extras || t.Member != nil {
		return Effects{}
	}
	t.Extras = true
	return write
}

// Settle records an attempt's outcome. Afterwards Settled tells whether it counted.
func (t *Task) Settle(m Moment, leaseID string, outcome Outcome) Effects {
	if !t.Holds(leaseID) {
		return Effects{}
	}
	if t.Last.Lease.TimedOut(m.Now) {
		return t.expire(m)
	}
	t.Last.EndedAt, t.Last.Outcome = m.Now, outcome.Kind
	t.hold(&t.Checkpoint, outcome.Checkpoint)
	delay := t.RetryDelayMS
	if outcome.DelayMS != nil {
		delay = *outcome.DelayMS
	}
	switch outcome.Kind {
	case task.OutcomeSucceeded:
		t.hold(&t.Result, outcome.Payload)
		return t.end(m, task.Succeeded)
	case task.OutcomeSnoozed:
		t.Spent--
		return t.enqueue(m, m.Now+Time(delay))
	case task.OutcomeFanOut:
		outcome.Plan.Base = t.Ordinal + 1
		return t.Await(m, outcome.Plan)
	case task.OutcomeContinued:
		t.hold(&t.Data, outcome.Payload)
		t.RunID, t.Ordinal, t.Spent = outcome.NewRunID, 0, 0
		t.Checkpoint, t.FanOut = nil, nil
		return t.enqueue(m, m.Now)
	default:
		t.Last.Error = &Failure{Code: task.FailureHandler, Message: outcome.Error}
		if outcome.Permanent {
			return t.end(m, task.Failed)
		}
		return t.tryAgain(m, delay)
	}
}

func (t *Task) tryAgain(m Moment, delayMS int64) Effects {
	if t.Spent >= t.MaxAttempts {
		return t.end(m, task.Failed)
	}
	return t.enqueue(m, m.Now+Time(delayMS))
}

func (t *Task) sweepLease(m Moment) Effects {
	if expiry := t.Last.Lease.ExpiresAt(); m.Now < expiry {
		t.Due = expiry
		return write
	}
	return t.expire(m)
}

// expire ends an attempt for whichever came first, its silence or its timeout.
func (t *Task) expire(m Moment) Effects {
	if lease := t.Last.Lease; lease.ExpiresAt() == lease.TimeoutAt {
		t.revoke(m, task.OutcomeTimedOut, &Failure{
			Code: task.FailureTimedOut, Message: fmt.Sprintf("the attempt ran past its timeout of %d ms", t.TimeoutMS),
		})
	} else {
		t.revoke(m, task.OutcomeLost, &Failure{
			Code: task.FailureLost, Message: fmt.Sprintf("the worker sent no heartbeat for %d ms", lease.WindowMS),
		})
	}
	return t.tryAgain(m, t.RetryDelayMS)
}

// revoke ends the running attempt without its worker.
func (t *Task) revoke(m Moment, outcome task.OutcomeKind, failure *Failure) {
	t.Last.EndedAt, t.Last.Outcome, t.Last.Error = m.Now, outcome, failure
}
