package task

import "encoding/json"

// Mode says when a fan-out is decided.
type Mode string

// The modes.
const (
	All        Mode = "all"         // fails once more than MaxFailures members have failed
	AllSettled Mode = "all_settled" // succeeds when every member has ended
	Race       Mode = "race"        // ends as its first member to end did
)

// FanOut runs one program on many items.
type FanOut struct {
	Program Program `json:"program"`
	// Items holds 1 to 100,000 values. Over HTTP, Pages may name uploaded pages
	// of items instead; the client does that by itself.
	Items []json.RawMessage `json:"items,omitzero"`
	Pages []string          `json:"pages,omitzero"`
	// Queue defaults, in a handler's fan-out, to the parent's.
	Queue string `json:"queue,omitzero"`
	// RetryPolicy and AttemptTimeoutMS apply to each member, with the defaults
	// of a submission.
	RetryPolicy      RetryPolicy `json:"retry_policy,omitzero"`
	AttemptTimeoutMS int64       `json:"attempt_timeout_ms,omitzero"`
	// MaxConcurrency defaults to 1,000 and is at most 10,000.
	MaxConcurrency int `json:"max_concurrency,omitzero"`
	// Mode defaults to All, the only mode that takes MaxFailures.
	Mode        Mode `json:"mode,omitzero"`
	MaxFailures int  `json:"max_failures,omitzero"`
}

// SubmitFanOut is a request for a task that is only a fan-out. Its Queue is required.
type SubmitFanOut struct {
	TenantID       string  `json:"tenant_id"`
	Namespace      string  `json:"namespace"`
	CorrelationKey *string `json:"correlation_key,omitzero"`
	FanOut
}
