// Package rules decides what happens to a task or a member. A rule changes the record in memory, and
// returns the record.Change that the commit loop must carry out. There is no clock, randomness or I/O here.
package rules

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Task is the record of a task or a member. Every write is billed on its whole
// size, so the names are short and the usual record stays under 1 KB.
type Task struct {
	work.Spec
	record.Dispatch
	record.Outbox
	SHA256    string      `json:"sha,omitzero"`
	CreatedAt record.Time `json:"at"`
	RunAt     record.Time `json:"run_at,omitzero"`
	State     task.State  `json:"state"`

	Ordinal uint64 `json:"ord,omitzero"`
	// Spent counts the attempts at this ordinal that were not snoozed.
	Spent int `json:"spent,omitzero"`
	// NotBefore is when a delay ends. No worker can claim the task earlier.
	NotBefore record.Time `json:"from,omitzero"`
	// Last is the running or latest attempt. Earlier ones are history records.
	Last *Attempt `json:"last,omitzero"`
	// RetriedRun is the run that an operator last replaced.
	RetriedRun string `json:"retried,omitzero"`
	// KeptKey is set by a plain retry, so that the new run has the old one's effect key.
	KeptKey *KeptKey `json:"key,omitzero"`

	// Data is nil for a task that is only a fan-out, and so has no handler.
	Data       *work.Payload `json:"data,omitzero"`
	Checkpoint *work.Payload `json:"cp,omitzero"`
	Result     *work.Payload `json:"res,omitzero"`
	// Error is why the task ended, if no attempt explains that.
	Error *work.Failure `json:"err,omitzero"`
	// Final is set if the handler failed the task for good.
	Final bool `json:"final,omitzero"`

	FanOut *fanout.Progress   `json:"fan,omitzero"`
	Member *fanout.Membership `json:"member,omitzero"`

	EndedAt   record.Time `json:"ended,omitzero"`
	ExpiresAt record.Time `json:"exp,omitzero"`
	// Extras is set if the task may own blobs, history or members, which must be removed when it expires.
	Extras bool `json:"extras,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// HasHandler is false for a task that is only a fan-out.
func (t *Task) HasHandler() bool { return t.Data != nil }

// Start makes a new record ready to run with the given data, from its RunAt if it has one.
func (t *Task) Start(m record.Moment, data *work.Payload) record.Change {
	t.CreatedAt = m.Now
	return t.replace(&t.Data, data).And(t.enqueue(m, t.RunAt))
}

// replace sets one of the task's payloads, and removes the blob of the old value if nothing else can name it.
func (t *Task) replace(field **work.Payload, payload *work.Payload) record.Change {
	old := *field
	*field, t.Extras = payload, t.Extras || payload.BlobName() != ""
	if old == nil || !old.Unshared || old.Blob == payload.BlobName() {
		return record.Write()
	}
	return record.Write(record.RemoveBlob(t.Owner().Folder() + old.Blob))
}

// Fail ends a task for a reason that has nothing to do with an attempt.
func (t *Task) Fail(m record.Moment, code task.FailureCode, message string) record.Change {
	t.Error = &work.Failure{Code: code, Message: message}
	return t.end(m, task.Failed)
}

// Cancel ends a task or a member at once. One that has ended is left as it is.
func (t *Task) Cancel(m record.Moment) record.Change {
	if t.State.Ended() {
		return record.Change{}
	}
	if t.State == task.Running {
		t.revoke(m, task.OutcomeCancelled, nil)
	}
	t.Error = &work.Failure{Code: task.FailureCancelled, Message: "the task was cancelled"}
	if t.Member != nil {
		t.Error.Message = "its fan-out ended first"
	}
	return t.end(m, task.Cancelled)
}

func (t *Task) end(m record.Moment, state task.State) record.Change {
	t.State, t.EndedAt = state, m.Now
	t.NotBefore, t.Declined, t.Resends = 0, nil, 0
	switch {
	case t.Member != nil && state == task.Cancelled:
		t.Due = 0 // Only the stopping of its lane cancels a member, and that counts the member too.
		return record.Write()
	case t.Member != nil:
		// The deadline usually stays where the claim put it, which saves two index writes.
		t.Member.Unreported, t.Due = true, min(t.Due, m.AfterGrace())
		return record.Write(record.Advance())
	}
	t.ExpiresAt = m.Now.Add(m.Retention)
	if t.FanOut.Open() {
		t.FanOut.Decide(task.Cancelled)
		return t.advanceNow(m)
	}
	return t.awaitExpiry()
}

// awaitExpiry leaves an ended task to the store's TTL, or to the sweeper if more than its record must be removed.
func (t *Task) awaitExpiry() record.Change {
	if t.Due = 0; t.Extras {
		t.Due = t.ExpiresAt
	}
	return record.Write()
}

// Expired reports whether the task's retention is over. Readers treat it as gone.
func (t *Task) Expired(now record.Time) bool {
	return t.ExpiresAt != 0 && now >= t.ExpiresAt && !t.FanOut.Open()
}

// OnDeadline is the sweeper's rule. The commit loop itself resends a queued task's message, and the service removes an expired task.
func (t *Task) OnDeadline(m record.Moment) record.Change {
	switch {
	case t.Due == 0 || t.Due > m.Now:
		return record.Change{}
	case t.State == task.Running:
		if t.CheckLease(m, &t.Last.Lease) {
			return t.expire(m)
		}
		return record.Write()
	default:
		return record.Change{Effects: []record.Effect{record.Advance()}}
	}
}

// Failure returns why the task, or its latest attempt, did not succeed.
func (t *Task) Failure() *work.Failure {
	if attempt := t.Current(); t.Error == nil && attempt != nil {
		return attempt.Error
	}
	return t.Error
}
