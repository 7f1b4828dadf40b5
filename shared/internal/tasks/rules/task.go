package rules

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// Spec is what to run and for whom. A fan-out hands one to each member.
type Spec struct {
	// TaskID is the task that owns the work: for a member, its parent.
	TaskID string `json:"id"`
	// Nonce tells this task from an expired one that had the same id.
	Nonce          string  `json:"nonce"`
	RunID          string  `json:"run"`
	TenantID       string  `json:"tenant"`
	Namespace      string  `json:"ns"`
	CorrelationKey *string `json:"corr,omitzero"`
	Queue          string  `json:"queue"`
	ProgramID      string  `json:"prog"`
	Version        string  `json:"ver"`
	MaxAttempts    int     `json:"tries"`
	RetryDelayMS   int64   `json:"delay"`
	TimeoutMS      int64   `json:"limit"`
	Trace          string  `json:"trace,omitzero"`
}

// Program returns the program to run.
func (s *Spec) Program() task.Program { return task.Program{ID: s.ProgramID, Version: s.Version} }

// Task is the record of a task or a member. Every write is billed on its whole
// size, so the names are short and the usual record stays under 1 KB.
type Task struct {
	Spec
	SHA256    string     `json:"sha,omitzero"`
	CreatedAt Time       `json:"at"`
	RunAt     Time       `json:"run_at,omitzero"`
	State     task.State `json:"state"`
	// Due is when the sweeper must look at the record. It is zero only when
	// nothing is left to do.
	Due Time `json:"due,omitzero"`

	Ordinal uint64 `json:"ord,omitzero"`
	// Spent counts the attempts at this ordinal that were not snoozed.
	Spent     int       `json:"spent,omitzero"`
	NotBefore Time      `json:"from,omitzero"`
	Declined  *Declined `json:"declined,omitzero"`
	// Last is the running or latest attempt. Earlier ones are history records.
	Last *Attempt `json:"last,omitzero"`
	// RetriedRun is the run that an operator last replaced.
	RetriedRun string `json:"retried,omitzero"`

	// Data is nil for a task that is only a fan-out, and so has no handler.
	Data       *Payload `json:"data,omitzero"`
	Checkpoint *Payload `json:"cp,omitzero"`
	Result     *Payload `json:"res,omitzero"`
	// Error is an end that no attempt explains.
	Error *Failure `json:"err,omitzero"`

	FanOut *FanOut     `json:"fan,omitzero"`
	Member *Membership `json:"member,omitzero"`

	EndedAt   Time `json:"ended,omitzero"`
	ExpiresAt Time `json:"exp,omitzero"`
	// Extras is set if blobs, history or members may have to go with the record.
	Extras bool `json:"extras,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// Payload is canonical JSON, either in the record or in a blob named by its hash.
type Payload struct {
	Inline  jsontext.Value `json:"v,omitzero"`
	Blob    string         `json:"blob,omitzero"`
	Size    int            `json:"size,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Failure is why work did not succeed.
type Failure struct {
	Code    task.FailureCode `json:"code"`
	Message string           `json:"msg"`
	Unknown jsontext.Value   `json:",embed"`
}

// Declined counts the workers that lacked the task's program.
type Declined struct {
	Since   Time           `json:"since"`
	Count   int            `json:"n"`
	Unknown jsontext.Value `json:",embed"`
}

// Start makes a new record ready to run, from its RunAt if it has one.
func (t *Task) Start(m Moment) Effects {
	t.CreatedAt = m.Now
	t.hold(&t.Data, t.Data)
	return t.enqueue(m, t.RunAt)
}

// hold stores a payload, unless it is nil.
func (t *Task) hold(field **Payload, payload *Payload) {
	if payload != nil {
		*field = payload
		t.Extras = t.Extras || payload.Blob != ""
	}
}

// Fail ends a task for a reason that is no attempt's.
func (t *Task) Fail(m Moment, code task.FailureCode, message string) Effects {
	t.Error = &Failure{Code: code, Message: message}
	return t.end(m, task.Failed)
}

func (t *Task) end(m Moment, state task.State) Effects {
	t.State, t.EndedAt = state, m.Now
	t.NotBefore, t.Declined = 0, nil
	if t.Member != nil {
		// Keeping the deadline where it is saves two index writes.
		t.Member.Unreported = true
		t.Due = min(t.Due, m.AfterGrace())
		return Effects{Write: true, Report: true}
	}
	t.ExpiresAt = m.Now.Add(m.Retention)
	t.rest()
	return write
}

// rest leaves an ended task to the store's TTL, or to the sweeper if more than
// its record has to go.
func (t *Task) rest() {
	t.Due = 0
	if t.Extras {
		t.Due = t.ExpiresAt
	}
}

// Expired reports whether the task's retention is over. Readers treat it as gone.
func (t *Task) Expired(now Time) bool {
	return t.ExpiresAt != 0 && now >= t.ExpiresAt && !t.FanOut.Open()
}

// Sweep applies the task's deadline. A queued task is sent before it is written
// (see Sent), and an expired one is the caller's to remove.
func (t *Task) Sweep(m Moment) Effects {
	switch {
	case t.Due == 0 || t.Due > m.Now:
		return Effects{}
	case t.State == task.Running:
		return t.sweepLease(m)
	case t.State == task.Queued:
		return Effects{Send: true, Delay: t.delay(m)}
	default:
		return Effects{Drive: t.FanOut.Open(), Report: t.Member != nil && t.Member.Unreported}
	}
}

// Failure returns why the task, or its latest attempt, did not succeed.
func (t *Task) Failure() *Failure {
	if attempt := t.Current(); t.Error == nil && attempt != nil {
		return attempt.Error
	}
	return t.Error
}

// WaitReason says why an unfinished task is not running, and until when.
func (t *Task) WaitReason(now Time) (reason task.WaitReason, until Time) {
	switch attempt := t.Current(); {
	case t.State == task.Waiting:
		return task.WaitMembers, 0
	case t.State != task.Queued:
		return "", 0
	case t.Declined != nil:
		return task.WaitUnknownProgram, 0
	case t.NotBefore <= now:
		return task.WaitWorker, 0
	case attempt == nil:
		return task.WaitRunAt, t.NotBefore
	case attempt.Outcome == task.OutcomeSnoozed:
		return task.WaitSnoozed, t.NotBefore
	default:
		return task.WaitRetryDelay, t.NotBefore
	}
}
