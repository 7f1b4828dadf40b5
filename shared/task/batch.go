package task

import "time"

// BatchItem is one submission of a batch.
type BatchItem struct {
	Task           SubmitTask `json:"task"`
	IdempotencyKey string     `json:"idempotency_key,omitzero"`
	RunAt          time.Time  `json:"run_at,omitzero"`
	Priority       Priority   `json:"priority,omitzero"`
}

// BatchResult is the answer to one BatchItem: a task without payloads, or a problem.
type BatchResult struct {
	// Status is the one that a single submission would have had.
	Status  int      `json:"status"`
	Task    *Task    `json:"task,omitzero"`
	Problem *Problem `json:"problem,omitzero"`
}
