package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Attempt is one claim of a task. It does not change once it has an Outcome.
type Attempt struct {
	// Sequence counts the task's claims over all its runs, from 0.
	Sequence int64            `json:"seq,omitzero"`
	RunID    string           `json:"run"`
	Ordinal  uint64           `json:"ord,omitzero"`
	Number   int              `json:"n"`
	Lease    record.Lease     `json:"lease"`
	EndedAt  record.Time      `json:"ended,omitzero"`
	Outcome  task.OutcomeKind `json:"out,omitzero"`
	Error    *work.Failure    `json:"err,omitzero"`
	Unknown  jsontext.Value   `json:",embed"`
}

// Outcome is a worker's outcome, with all that it names already stored.
type Outcome struct {
	task.Outcome
	// Payload is the result of succeeded, or the data of continued.
	Payload *work.Payload
	// NewCheckpoint is nil to keep the last one.
	NewCheckpoint *work.Payload
	// Plan is for fan_out, and NewRunID is for continued.
	Plan     *fanout.Plan
	NewRunID string
	// Batch is for suspended.
	Batch Batch
}

// Current returns the latest attempt at the present run and ordinal, if any.
func (t *Task) Current() *Attempt {
	if t.Last == nil || t.Last.RunID != t.RunID || t.Last.Ordinal != t.Ordinal {
		return nil
	}
	return t.Last
}

// Holds reports whether the task is running under this lease. Nothing that a worker sends counts unless it does.
func (t *Task) Holds(leaseID string) bool {
	return t.State == task.Running && t.Last.Lease.Held(leaseID)
}

// Settled reports whether the latest attempt is this lease's, and ended with its worker's own outcome.
func (t *Task) Settled(leaseID string) bool {
	revoked := []task.OutcomeKind{"", task.OutcomeLost, task.OutcomeTimedOut, task.OutcomeCancelled}
	return t.Last != nil && t.Last.Lease.Held(leaseID) && !slices.Contains(revoked, t.Last.Outcome)
}

// Claim starts an attempt of a queued task whose delay is over. It replaces t.Last, which the caller must first copy to the history.
func (t *Task) Claim(m record.Moment, leaseID, worker string, window time.Duration) record.Change {
	t.Backlogged = t.Resends > 0 && m.Now.Sub(t.ReadyAt()) >= m.Grace
	t.Steps.EndTimers(m.Now)
	t.Steps.StopAwaiting()
	t.Spent++
	next := &Attempt{RunID: t.RunID, Ordinal: t.Ordinal, Number: t.Spent}
	next.Lease = t.GrantInPlace(m, leaseID, window, time.Duration(t.TimeoutMS)*time.Millisecond)
	next.Lease.Worker = worker
	if t.Last != nil {
		next.Sequence = t.Last.Sequence + 1
	}
	t.State, t.Last, t.NotBefore = task.Running, next, 0
	if t.Member != nil && !t.Unmoved {
		t.Due = min(t.Due, m.AfterGrace()) // The same deadline can then cover the report of the member's end.
	}
	return record.Write()
}

// Beat keeps a lease alive and stores the checkpoint, if there is one. It leaves the
// deadline alone, which saves two index writes. Afterwards Holds tells whether the lease stands.
func (t *Task) Beat(m record.Moment, leaseID string, checkpoint *work.Payload) record.Change {
	return t.underLease(m, leaseID, func() record.Change {
		t.Last.Lease.Beat(m.Now)
		return t.replace(&t.Checkpoint, cmp.Or(checkpoint, t.Checkpoint))
	})
}

// underLease applies a rule for the holder of a lease. It does nothing for a stale lease, and ends an attempt that is past its timeout.
func (t *Task) underLease(m record.Moment, leaseID string, rule func() record.Change) record.Change {
	switch {
	case !t.Holds(leaseID):
		return record.Change{}
	case t.Last.Lease.TimedOut(m.Now):
		if lease := t.SharedLease(); lease != nil {
			lease.Beat(lease.TimeoutAt) // This record's copy of the beat may be old, and the attempt must not pass for a silent one.
		}
		return t.expire(m)
	default:
		return rule()
	}
}

// ExpectBlobs must be committed before a blob is stored for the task. The blob is then removed
// with the task, even if a crash comes before the record names it. A member's blobs are its task's.
func (t *Task) ExpectBlobs() record.Change {
	if t.State.Ended() || t.Extras || t.Member != nil {
		return record.Change{}
	}
	t.Extras = true
	return record.Write()
}

// Settle records an attempt's outcome. Afterwards Settled tells whether it counted. After an error the record must not be written.
func (t *Task) Settle(m record.Moment, leaseID string, o Outcome) (_ record.Change, err error) {
	change := t.underLease(m, leaseID, func() (change record.Change) {
		if o.Kind == task.OutcomeSuspended {
			change, err = t.checkSuspension(m, o)
		}
		if o.Kind == task.OutcomeFanOut && t.FanOut != nil && t.FanOut.Step != "" {
			err = task.ErrConflict.Problemf("this run has a fan-out as a step, so it cannot return one as its outcome").At("/outcome/fan_out")
		}
		if o.Kind == task.OutcomeContinued && t.stopsWithdrawnFanOut() {
			err = t.membersStopping()
		} else if o.Kind == task.OutcomeContinued && t.FanOut.Open() {
			err = task.ErrConflict.Problemf("the fan-out of the step %q has not ended; wait for it or withdraw it", t.FanOut.Step).At("/outcome")
		}
		if err != nil {
			return change
		}
		t.Last.EndedAt, t.Last.Outcome = m.Now, o.Kind
		return change.And(t.replace(&t.Checkpoint, cmp.Or(o.NewCheckpoint, t.Checkpoint))).And(t.applyOutcome(m, o))
	})
	return change.And(t.Stopped(m, leaseID)), err
}

func (t *Task) applyOutcome(m record.Moment, o Outcome) record.Change {
	switch o.Kind {
	case task.OutcomeSucceeded:
		return t.replace(&t.Result, o.Payload).And(t.end(m, task.Succeeded))
	case task.OutcomeSnoozed:
		t.Spent--
		return t.enqueue(m, m.Now+record.Time(o.DelayMS))
	case task.OutcomeSuspended:
		t.Spent--
		return t.suspend(m, o.Steps)
	case task.OutcomeFanOut:
		o.Plan.Base = t.Ordinal + 1
		return t.StartFanOut(m, o.Plan)
	case task.OutcomeContinued:
		t.RunID, t.Ordinal, t.Spent, t.FanOut, t.KeptKey = o.NewRunID, 0, 0, nil, nil
		return t.dropSteps().And(t.replace(&t.Data, o.Payload)).And(t.replace(&t.Checkpoint, nil)).And(t.enqueue(m, m.Now))
	default:
		t.Last.Error, t.Final = &work.Failure{Code: task.FailureHandler, Message: o.Error}, o.Final
		if o.Final || (o.Retryable != nil && !*o.Retryable) {
			return t.end(m, task.Failed)
		}
		return t.tryAgain(m, *cmp.Or(o.RetryAfterMS, &t.RetryDelayMS))
	}
}

func (t *Task) tryAgain(m record.Moment, delayMS int64) record.Change {
	if t.Spent >= t.MaxAttempts {
		return t.end(m, task.Failed)
	}
	return t.enqueue(m, m.Now+record.Time(delayMS))
}

// expire ends an attempt whose lease has run out. The cause is its worker's silence or its timeout, whichever came first.
func (t *Task) expire(m record.Moment) record.Change {
	if lease := t.Last.Lease; lease.ExpiresAt() == lease.TimeoutAt {
		t.revoke(m, task.OutcomeTimedOut, &work.Failure{
			Code: task.FailureTimedOut, Message: fmt.Sprintf("the attempt ran past its timeout of %d ms", t.TimeoutMS),
		})
	} else {
		t.revoke(m, task.OutcomeLost, &work.Failure{
			Code: task.FailureLost, Message: fmt.Sprintf("the worker sent no heartbeat for %d ms", lease.WindowMS),
		})
	}
	return t.tryAgain(m, t.RetryDelayMS)
}

// revoke ends the running attempt without an outcome from its worker.
func (t *Task) revoke(m record.Moment, outcome task.OutcomeKind, failure *work.Failure) {
	t.Last.EndedAt, t.Last.Outcome, t.Last.Error = m.Now, outcome, failure
}
