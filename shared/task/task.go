// Package task holds Errand's contract: submissions and their canonical form,
// the dispatch frame, outcomes, replies and problems. It does no I/O.
package task

import (
	"encoding/json"
	"time"
)

// State is where a task or a member is in its lifecycle.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Waiting   State = "waiting"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the state is final, short of an operator's retry.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// WaitReason says why unfinished work is not running.
type WaitReason string

// The wait reasons. Later releases may add more.
const (
	WaitWorker         WaitReason = "worker"          // ready, and no worker has claimed it
	WaitRunAt          WaitReason = "run_at"          // submitted for a later time
	WaitRetryDelay     WaitReason = "retry_delay"     // between two attempts
	WaitSnoozed        WaitReason = "snoozed"         // its handler asked to run later
	WaitUnknownProgram WaitReason = "unknown_program" // workers turn it down
	WaitMembers        WaitReason = "members"         // its fan-out has not ended
	WaitSleep          WaitReason = "sleep"           // suspended for a step that sleeps
	WaitSignal         WaitReason = "signal"          // suspended for a signal
	WaitChild          WaitReason = "child"           // suspended for a child
	WaitConcurrency    WaitReason = "max_concurrency" // a member without a slot
	WaitLimit          WaitReason = "limit"           // a limit holds it back, or a pause
)

// Task is a task as the service reports it.
type Task struct {
	TaskID          string  `json:"task_id"`
	RunID           string  `json:"run_id"`
	CanonicalSHA256 string  `json:"canonical_sha256"`
	State           State   `json:"state"`
	Attempt         int     `json:"attempt"` // 0 until claimed
	TenantID        string  `json:"tenant_id"`
	Namespace       string  `json:"namespace"`
	Queue           string  `json:"queue"`
	Program         Program `json:"program"`
	CorrelationKey  *string `json:"correlation_key,omitzero"`

	RetryPolicy      RetryPolicy `json:"retry_policy"`
	AttemptTimeoutMS int64       `json:"attempt_timeout_ms"`

	CreatedAt   time.Time `json:"created_at"`
	RunAt       time.Time `json:"run_at,omitzero"`
	StartedAt   time.Time `json:"started_at,omitzero"` // of the latest attempt
	HeartbeatAt time.Time `json:"heartbeat_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`

	WaitReason WaitReason `json:"wait_reason,omitempty"`
	// Limit names the limit that the task waits for.
	Limit string `json:"limit,omitzero"`
	// Priority is empty for the normal one.
	Priority Priority `json:"priority,omitzero"`
	// WaitUntil is when a delay ends.
	WaitUntil time.Time `json:"wait_until,omitzero"`
	// WaitingFor names the steps that a suspended task waits for, up to 100 of them, and WaitingSince is when it was suspended.
	WaitingFor   []string  `json:"waiting_for,omitzero"`
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	// Error is why the task, or its latest attempt, did not succeed.
	Error  *Failure      `json:"error,omitempty"`
	FanOut *FanOutStatus `json:"fan_out,omitempty"`

	// FailureGroup is the Group of the FailureGroup that a failed task is in.
	FailureGroup string `json:"failure_group,omitzero"`
	// Progress is the latest that the handler reported in this run. ProgressSequence rises with each report.
	Progress         *Progress `json:"progress,omitzero"`
	ProgressSequence int64     `json:"progress_sequence,omitzero"`

	// Schedule names the schedule that started the task, and ScheduledFor is the nominal time of its tick.
	Schedule     string    `json:"schedule,omitzero"`
	ScheduledFor time.Time `json:"scheduled_for,omitzero"`

	// ParentID is the task whose step, called ParentStep, started this child or undo. For a member's child it is the member's task.
	ParentID   string `json:"parent_id,omitzero"`
	ParentStep string `json:"parent_step,omitzero"`
	// StepCount is the number of steps in the current run.
	StepCount     int       `json:"step_count,omitzero"`
	UnusedSignals int       `json:"unused_signals,omitzero"`
	Undo          UndoState `json:"undo,omitzero"`

	// CanRetry says whether the service would accept a plain retry now. If it would
	// not, RetryRefusal says why.
	CanRetry     bool   `json:"can_retry"`
	RetryRefusal string `json:"retry_refusal,omitzero"`
	// NeedsFreshRetry is set if a plain retry would be refused, and a fresh one accepted.
	NeedsFreshRetry bool `json:"needs_fresh_retry,omitzero"`
	// Final is set if the handler failed the task for good. Only a fresh retry is then accepted.
	Final bool `json:"final,omitzero"`

	// MissingPayloads names the fields below that are left out because their stored bytes are lost or damaged.
	MissingPayloads []string `json:"missing_payloads,omitzero"`
	// Payloads are in canonical spelling. Lists and batches leave them out.
	Data       json.RawMessage `json:"data,omitzero"`
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	Result     json.RawMessage `json:"result,omitzero"`
}

// Failure is why a task, a member or an attempt did not succeed.
type Failure struct { //nolint:errname // It is data first, and an error only for client.Result.
	Code    FailureCode `json:"code"`
	Message string      `json:"message"`
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Message }

// FailureCode is the stable name of a kind of failure.
type FailureCode string

// The failure codes. Later releases may add more.
const (
	FailureHandler        FailureCode = "failed" // the handler reported an error
	FailureLost           FailureCode = "lost"
	FailureTimedOut       FailureCode = "timed_out"
	FailureCancelled      FailureCode = "cancelled"
	FailureUnknownProgram FailureCode = "unknown_program"
	FailureFanOut         FailureCode = "fan_out_failed"
	FailureWithdrawn      FailureCode = "withdrawn"       // another step ended this one
	FailureTooLarge       FailureCode = "too_large"       // the run has no room for a step's result
	FailurePayloadMissing FailureCode = "payload_missing" // a stored payload was removed or damaged
)

// Attempt is one entry of a task's history.
type Attempt struct {
	RunID     string    `json:"run_id"`
	Ordinal   uint64    `json:"ordinal"`
	Attempt   int       `json:"attempt"`
	StartedAt time.Time `json:"started_at"`
	// EndedAt and Outcome are zero while the attempt runs.
	EndedAt time.Time   `json:"ended_at,omitzero"`
	Outcome OutcomeKind `json:"outcome,omitempty"`
	Error   *Failure    `json:"error,omitempty"`
}

// FanOutStatus is the progress of a task's latest fan-out. The five counts add
// up to Total.
type FanOutStatus struct {
	// State is Running until the join, then Succeeded, Failed or Cancelled.
	State   State   `json:"state"`
	Mode    Mode    `json:"mode"`
	Program Program `json:"program"`
	Total   int     `json:"total"`
	// Pending members have no slot yet; Active ones are queued or running.
	Pending   int `json:"pending"`
	Active    int `json:"active"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	// Winner is the index of the member that decided a race.
	Winner *int `json:"winner,omitzero"`
}

// Member is one item of a fan-out and what became of it.
type Member struct {
	Ordinal    uint64     `json:"ordinal"`
	Index      int        `json:"index"`
	State      State      `json:"state"`
	Attempt    int        `json:"attempt"`
	WaitReason WaitReason `json:"wait_reason,omitempty"`
	// Limit names the limit that the member waits for.
	Limit string `json:"limit,omitzero"`
	// MissingPayloads names the fields below that are left out because their stored bytes are lost or damaged.
	MissingPayloads []string        `json:"missing_payloads,omitzero"`
	Data            json.RawMessage `json:"data,omitzero"`
	Result          json.RawMessage `json:"result,omitzero"`
	Error           *Failure        `json:"error,omitempty"`
}

// QueueStats is a queue's settings and an approximate count of its messages.
type QueueStats struct {
	Queue             string `json:"queue"`
	HeartbeatWindowMS int64  `json:"heartbeat_window_ms"`
	Backlog           int64  `json:"backlog"`
	Delayed           int64  `json:"delayed"`
	InFlight          int64  `json:"in_flight"`
	DeadLetters       int64  `json:"dead_letters"`
	// WaitingTasks counts the tasks and members that are due and have not started, where Backlog counts messages.
	// OldestWaitMS is how long the oldest has waited. Both are nil if the deployment keeps no statistics.
	WaitingTasks *int64 `json:"waiting_tasks,omitzero"`
	OldestWaitMS *int64 `json:"oldest_wait_ms,omitzero"`
}
