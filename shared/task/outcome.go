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
	// DelayMS is for snoozed.
	DelayMS int64 `json:"delay_ms,omitzero"`
	// FanOut is for fan_out.
	FanOut *FanOut `json:"fan_out,omitzero"`
	// Checkpoint is for failed, snoozed and fan_out; nil keeps the last one.
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	// Data is for continued.
	Data json.RawMessage `json:"data,omitzero"`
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
}

// Retry is an operator's request to run an ended task again.
type Retry struct {
	// RunID names the run to replace, so a repeat is harmless.
	RunID string `json:"run_id"`
	// ProgramVersion, if set, replaces the version of what runs again.
	ProgramVersion string `json:"program_version,omitzero"`
	// Fresh drops the checkpoint and carries no member's success over.
	Fresh bool `json:"fresh,omitzero"`
}
