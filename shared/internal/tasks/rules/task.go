// Package rules decides what happens to a task or a member. A rule changes the record in memory, and
// returns the record.Change that the commit loop must carry out. There is no clock, randomness or I/O here.
package rules

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// The kinds of record that a Task can be. They are part of the stored format.
const (
	KindTask   = "task"
	KindMember = "member"
)

// MemberID is the id in a member's key.
func MemberID(fanOutID string, index int) string { return fanOutID + "#" + strconv.Itoa(index) }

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
	// QueuedAt is when the task was last queued, unless that was when it was created or when its last attempt ended.
	QueuedAt record.Time `json:"queued,omitzero"`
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
	Progress   *Progress     `json:"progress,omitzero"`
	// Error is why the task ended, if no attempt explains that.
	Error *work.Failure `json:"err,omitzero"`
	// Final is set if the handler failed the task for good.
	Final bool `json:"final,omitzero"`

	FanOut *fanout.Progress   `json:"fan,omitzero"`
	Member *fanout.Membership `json:"member,omitzero"`

	// Labels are added to the task's frames. They say what started it.
	Labels map[string]string `json:"labels,omitzero"`
	// Notify is the partition of a record that waits for the task to end. Only a task with Labels has one.
	Notify string `json:"notify,omitzero"`

	// These are nil unless the task is a workflow, or a workflow started it.
	Steps    *steps.Log     `json:"steps,omitzero"`
	Signals  *steps.Mailbox `json:"signals,omitzero"`
	Parent   *Parent        `json:"parent,omitzero"`
	Undo     *Undo          `json:"undo,omitzero"`
	Reverses *Reverses      `json:"reverses,omitzero"`
	// Stopping is set while a cancelled attempt may still be at work: until its worker settles, or its lease runs out.
	Stopping bool `json:"stopping,omitzero"`

	// Limits is nil unless a limit has bound the task.
	Limits *Limits `json:"lim,omitzero"`

	EndedAt   record.Time `json:"ended,omitzero"`
	ExpiresAt record.Time `json:"exp,omitzero"`
	// Extras is set if the task may own blobs, history or members, which must be removed when it expires.
	Extras bool `json:"extras,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// Format returns the oldest format whose code would handle the record rightly.
func (t *Task) Format() int {
	if t.Steps != nil || t.Signals != nil || t.Parent != nil || t.Labels != nil || t.Stopping || t.Limits != nil || t.SharedLease() != nil {
		return 2
	}
	return 1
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

// Deadline is when the sweeper must next look at the task. It is zero if it need not.
func (t *Task) Deadline() record.Time {
	deadline := t.Due
	if t.FanOut.Open() {
		deadline = record.Earliest(deadline, t.FanOut.Due)
	}
	if t.Stopping {
		deadline = record.Earliest(deadline, t.Last.Lease.ExpiresAt())
	}
	return deadline
}

// OnDeadline is the sweeper's rule. The commit loop itself resends a queued task's message, and the service removes an expired task.
func (t *Task) OnDeadline(m record.Moment) (change record.Change) {
	passed := func(deadline record.Time) bool { return deadline != 0 && deadline <= m.Now }
	if (t.State != task.Running && passed(t.Due)) || (t.FanOut.Open() && passed(t.FanOut.Due)) {
		change.Effects = []record.Effect{record.Advance()}
	}
	switch {
	case t.Stopping && passed(t.Last.Lease.ExpiresAt()):
		return change.And(t.Stopped(m, t.Last.Lease.ID))
	case t.State != task.Running || !passed(t.Due):
		return change
	case t.CheckLease(m, &t.Last.Lease):
		return change.And(t.expire(m))
	default:
		return change.And(record.Write())
	}
}

// Failure returns why the task, or its latest attempt, did not succeed.
func (t *Task) Failure() *work.Failure {
	if attempt := t.Current(); t.Error == nil && attempt != nil {
		return attempt.Error
	}
	return t.Error
}
