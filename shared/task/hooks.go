package task

import (
	"encoding/json"
	"time"
)

// LabelHook is the label that names the hook which started a task.
const LabelHook = "errand.hook"

// Trigger is something that can set a hook off.
type Trigger string

// The triggers. The first three are for tasks, and never for the members of a fan-out.
const (
	OnSucceeded      Trigger = "succeeded"
	OnFailed         Trigger = "failed"
	OnCancelled      Trigger = "cancelled"
	OnPipelineHalted Trigger = "pipeline_halted"
	OnPipelineRow    Trigger = "pipeline_row"
)

// HookSpec declares a hook: which events it is for, and where they go.
type HookSpec struct {
	On    []Trigger  `json:"on"`
	Match HookMatch  `json:"match,omitzero"`
	To    HookTarget `json:"to"`
	// Project names the project file that declares the hook. "errand apply" sets it, and removes only its own project's hooks.
	Project string `json:"project,omitzero"`
}

// HookMatch narrows a hook to some tasks or pipelines. All the fields that are set must hold; the zero value matches everything.
type HookMatch struct {
	Queue     string `json:"queue,omitzero"`
	TenantID  string `json:"tenant_id,omitzero"`
	Namespace string `json:"namespace,omitzero"`
	// Programs holds ids, and narrows only the events of tasks.
	Programs []string `json:"programs,omitzero"`
	// Pipeline is a pipeline_state_id, and narrows only the events of pipelines.
	Pipeline string `json:"pipeline,omitzero"`
	// Row holds the values that an output row must have, by column.
	Row map[string]json.RawMessage `json:"row,omitzero"`
}

// HookTarget is where a hook's events go. Exactly one field is set.
type HookTarget struct {
	// URL gets each event as a signed POST request.
	URL string `json:"url,omitzero"`
	// EventBus is the name or the ARN of an EventBridge bus.
	EventBus string    `json:"event_bus,omitzero"`
	Task     *HookTask `json:"task,omitzero"`
}

// HookTask describes the task that each event starts. The task is in the event's scope, and its data is the Event.
type HookTask struct {
	Queue   string  `json:"queue"`
	Program Program `json:"program"`
	// RetryPolicy and AttemptTimeoutMS default, when zero, as they do in a submission.
	RetryPolicy      RetryPolicy `json:"retry_policy,omitzero"`
	AttemptTimeoutMS int64       `json:"attempt_timeout_ms,omitzero"`
}

// Hook is a hook as the service reports it.
type Hook struct {
	Name string `json:"name"`
	HookSpec
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// RotatingUntil is set while requests are also signed with an earlier secret.
	RotatingUntil time.Time `json:"rotating_until,omitzero"`
	// Secret verifies the requests to a URL. Only the reply that makes the secret has it.
	Secret string `json:"secret,omitzero"`
}

// EventType says what an Event tells of.
type EventType string

// The types of event. Later releases may add more.
const (
	EventTaskSucceeded  EventType = "task.succeeded"
	EventTaskFailed     EventType = "task.failed"
	EventTaskCancelled  EventType = "task.cancelled"
	EventPipelineHalted EventType = "pipeline.halted"
	EventPipelineRow    EventType = "pipeline.row"
	// EventHookTest is sent only when an admin tests a hook.
	EventHookTest EventType = "hook.test"
)

// Event is what a hook sends. T is Task for a task's end, process.Pipeline for a halt, and process.RowEvent for a row.
type Event[T any] struct {
	Type      EventType `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}
