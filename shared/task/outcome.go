package task

import "encoding/json"

// OutcomeKind is how an attempt ended.
type OutcomeKind string

// The outcomes that a worker can send.
const (
	OutcomeSucceeded OutcomeKind = "succeeded"
	OutcomeFailed    OutcomeKind = "failed"
	OutcomeSnoozed   OutcomeKind = "snoozed"
	OutcomeFanOut    OutcomeKind = "fan_out"
	OutcomeContinued OutcomeKind = "continued"
	OutcomeSuspended OutcomeKind = "suspended"
)

// The outcomes that only the service records.
const (
	OutcomeLost      OutcomeKind = "lost"
	OutcomeTimedOut  OutcomeKind = "timed_out"
	OutcomeCancelled OutcomeKind = "cancelled"
)

// Outcome ends an attempt. Only the fields of its Kind may be set.
type Outcome struct {
	Kind OutcomeKind `json:"kind"`
	// Result is for succeeded; nil means null.
	Result json.RawMessage `json:"result,omitzero"`
	// Error, Retryable (nil means true) and RetryAfterMS (nil means the retry
	// policy's delay) are for failed.
	Error        string `json:"error,omitzero"`
	Retryable    *bool  `json:"retryable,omitzero"`
	RetryAfterMS *int64 `json:"retry_after_ms,omitzero"`
	// Final is for failed. It ends the task for good: no attempt follows, and an
	// operator can retry it only with Fresh.
	Final bool `json:"final,omitzero"`
	// DelayMS is for snoozed.
	DelayMS int64 `json:"delay_ms,omitzero"`
	// HoldLimit is for snoozed, and names a limit. Nothing starts for the task's key of it until the delay is over.
	HoldLimit string `json:"hold_limit,omitzero"`
	// FanOut is for fan_out.
	FanOut *FanOut `json:"fan_out,omitzero"`
	// Checkpoint is for failed, snoozed and fan_out; nil keeps the last one.
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	// Data is for continued.
	Data json.RawMessage `json:"data,omitzero"`
	// Steps is for suspended, and names the steps that must all end before the task runs again.
	// Store holds steps to store first, in the same write, which saves a request.
	Steps []string    `json:"steps,omitzero"`
	Store []StepEntry `json:"store,omitzero"`
}

// Claim is an attempt handed to a worker.
type Claim struct {
	Lease    string          `json:"lease"`
	Dispatch DispatchRequest `json:"dispatch"`
	Data     json.RawMessage `json:"data"`
	// Checkpoint is nil if none was saved.
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	// FanOut is set after a join.
	FanOut           *FanOutStatus `json:"fan_out,omitzero"`
	AttemptTimeoutMS int64         `json:"attempt_timeout_ms"`
	// MaxAttempts is from the task's retry policy. The attempt is the last one if Dispatch.Attempt has reached it.
	MaxAttempts int `json:"max_attempts"`
	// EffectKey is the idempotency key to pass to other systems. It stays the same
	// across attempts, snoozes, waits and an operator's plain retry. It differs for
	// each task and member, and changes on continue-as-new and on a fresh retry.
	EffectKey string `json:"effect_key"`
	// Steps holds the run's steps, oldest first. If they do not all fit, StepsCursor leads to the rest.
	Steps       []Step `json:"steps,omitzero"`
	StepsCursor string `json:"steps_cursor,omitzero"`
	// StepsKey is what StepEffectKey makes the effect keys of new steps from.
	StepsKey string `json:"steps_key"`
	// Reverses is set for an undo that names the step which it takes back.
	Reverses *Reversed `json:"reverses,omitzero"`
}

// Retry is an operator's request to run an ended task again.
type Retry struct {
	// RunID names the run to replace, so a repeat is harmless.
	RunID string `json:"run_id"`
	// ProgramVersion, if set, replaces the version of what runs first: the members'
	// program if a fan-out has members to run again, and otherwise the task's own.
	ProgramVersion string `json:"program_version,omitzero"`
	// Versions, if set, replaces the versions of the programs that it names. It is
	// a pointer so that a Retry can be compared: &task.Versions{"order": "2"}.
	Versions *Versions `json:"versions,omitzero"`
	// FromStep, if set, runs this step and all later ones afresh, with new effect keys.
	FromStep string `json:"from_step,omitzero"`
	// Fresh drops the checkpoint and the steps, carries no member's success over, and changes the effect keys.
	Fresh bool `json:"fresh,omitzero"`
}

// Versions maps the id of a program to the version to run.
type Versions map[string]string
