package task

import "time"

// Filter selects tasks. A field that is zero matches every task.
type Filter struct {
	TenantID  string `json:"tenant_id,omitzero"`
	Namespace string `json:"namespace,omitzero"`
	Queue     string `json:"queue,omitzero"`
	State     State  `json:"state,omitzero"`
	// CorrelationKey is a pointer because the empty key is a key.
	CorrelationKey *string `json:"correlation_key,omitzero"`
	IdempotencyKey string  `json:"idempotency_key,omitzero"`
	// Program is a program's id, or its id and version as in "export@2".
	Program string `json:"program,omitzero"`
	// Since and Until bound when the task was created. Since is included, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// EndedSince and EndedUntil bound when the task ended, in the same way.
	EndedSince time.Time `json:"ended_since,omitzero"`
	EndedUntil time.Time `json:"ended_until,omitzero"`
	ParentID   string    `json:"parent_id,omitzero"`
	// Schedule is the name of the schedule that started the task.
	Schedule string `json:"schedule,omitzero"`
	// Group selects the failed tasks of one FailureGroup.
	Group string `json:"group,omitzero"`
	// IDPrefix is the first 4 to 36 characters of the task's id.
	IDPrefix string `json:"id_prefix,omitzero"`
	// FailedMembers selects the tasks that succeeded although members of their latest fan-out failed.
	FailedMembers bool `json:"failed_members,omitzero"`
}

// Action is what an Operation does to each task.
type Action string

// The actions.
const (
	ActionRetry  Action = "retry"
	ActionCancel Action = "cancel"
)

// Operation retries or cancels every task that matches a filter when it begins.
type Operation struct {
	Action Action `json:"action"`
	Filter Filter `json:"filter"`
	// PerSecond is the most tasks to touch in a second, up to 1,000. Default 50.
	PerSecond int `json:"per_second,omitzero"`
	// ProgramVersion and Fresh are for ActionRetry, and mean what they do in a Retry.
	ProgramVersion string `json:"program_version,omitzero"`
	Fresh          bool   `json:"fresh,omitzero"`
}

// OperationCount is the answer to a dry run of an Operation.
type OperationCount struct {
	// Count is the tasks that the operation would touch.
	Count int64 `json:"count"`
	// Skipped is the tasks that match but would refuse the action, such as those that have ended, for a cancel.
	Skipped int64 `json:"skipped"`
	// Complete is false if there were too many tasks to read in one request. The counts are then lower bounds.
	Complete bool `json:"complete"`
}

// OperationResult is the result of an Operation's task.
type OperationResult struct {
	// Done is the tasks that were retried or cancelled.
	Done int64 `json:"done"`
	// Skipped is the tasks that matched but refused the action.
	Skipped int64 `json:"skipped"`
}
