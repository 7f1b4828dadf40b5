package task

import "encoding/json"

// SubmitTask is a request to run a program once on some data.
type SubmitTask struct {
	TenantID  string  `json:"tenant_id"`
	Namespace string  `json:"namespace"`
	Queue     string  `json:"queue"`
	Program   Program `json:"program"`
	// CorrelationKey finds related tasks. Nil is absent; empty is not.
	CorrelationKey *string         `json:"correlation_key,omitzero"`
	Data           json.RawMessage `json:"data"`
	// RetryPolicy defaults, when zero, to 3 attempts 5 seconds apart.
	RetryPolicy RetryPolicy `json:"retry_policy,omitzero"`
	// AttemptTimeoutMS defaults, when zero, to 5 minutes.
	AttemptTimeoutMS int64 `json:"attempt_timeout_ms,omitzero"`
}

// Program names the code that runs a task.
type Program struct {
	ID      string `json:"id"`
	Version string `json:"version"`
}

// String returns ID@VERSION.
func (p Program) String() string { return p.ID + "@" + p.Version }

// RetryPolicy bounds a task's attempts and spaces them out.
type RetryPolicy struct {
	MaxAttempts  int   `json:"max_attempts"`
	RetryDelayMS int64 `json:"retry_delay_ms"`
}
