package process

import (
	"encoding/json"
	"time"
)

// CreatePipeline is the body of POST /v1/pipelines.
type CreatePipeline struct {
	TenantID  string `json:"tenant_id"`
	Namespace string `json:"namespace"`
	Queue     string `json:"queue"`
	// Manifest is a descriptor as a JSON object.
	Manifest json.RawMessage `json:"manifest"`
}

// PipelineState says whether a pipeline processes its input.
type PipelineState string

// The states of a pipeline. It accepts batches in both.
const (
	PipelineRunning PipelineState = "running"
	PipelineHalted  PipelineState = "halted"
)

// Pipeline is the status of a deployed function.
type Pipeline struct {
	PipelineID      string        `json:"pipeline_id"`
	TenantID        string        `json:"tenant_id"`
	Namespace       string        `json:"namespace"`
	Queue           string        `json:"queue"`
	FunctionID      string        `json:"function_id"`
	PipelineStateID string        `json:"pipeline_state_id"`
	ManifestSHA256  string        `json:"manifest_sha256"`
	State           PipelineState `json:"state"`
	// AcceptedSequence is the last batch accepted, and ProcessedSequence the
	// last whose rows and timers are all committed. Both are 0 at first.
	AcceptedSequence  uint64 `json:"accepted_sequence"`
	ProcessedSequence uint64 `json:"processed_sequence"`
	// Lag is the number of batches between the two.
	Lag uint64 `json:"lag"`
	// WatermarkUS is the watermark after every accepted batch: a new row before
	// it is late. ProcessedWatermarkUS is the one that the timers have reached.
	// Each is nil until a batch has set it.
	WatermarkUS          *int64 `json:"watermark_us"`
	ProcessedWatermarkUS *int64 `json:"processed_watermark_us"`
	// Keys, Timers and StateBytes are what max_keys, max_timers and
	// max_state_bytes bound.
	Keys       int64 `json:"keys"`
	Timers     int64 `json:"timers"`
	StateBytes int64 `json:"state_bytes"`
	// OutputRows counts every row ever put out, and Skipped every row or timer
	// that an operator skipped.
	OutputRows uint64 `json:"output_rows"`
	Skipped    uint64 `json:"skipped"`
	// WaitReason says, for people, why a running pipeline with lag has no runner.
	WaitReason string `json:"wait_reason,omitzero"`
	// Error is set while the pipeline is halted.
	Error       *Halt     `json:"error,omitzero"`
	CreatedAt   time.Time `json:"created_at"`
	ProcessedAt time.Time `json:"processed_at,omitzero"`
	// Manifest is the canonical manifest. Lists leave it out.
	Manifest json.RawMessage `json:"manifest,omitzero"`
}

// HaltCode is the stable name of a cause of halting.
type HaltCode string

// The causes of halting. Later releases may add more.
const (
	HaltHandlerFailed   HaltCode = "handler_failed"   // the handler returned an error or panicked
	HaltInvalidResult   HaltCode = "invalid_result"   // its result broke a rule for output or timers
	HaltLimitExceeded   HaltCode = "limit_exceeded"   // its result would pass a limit of the manifest
	HaltRunnerLost      HaltCode = "runner_lost"      // runners keep dying or running out of time here
	HaltUnknownFunction HaltCode = "unknown_function" // no worker holds the function under its digest
	HaltUnreadable      HaltCode = "unreadable"       // a stored batch or state is damaged, or from a newer release
)

// Halt says where and why a pipeline stopped. Everything before that place is
// committed, and nothing from it on.
type Halt struct {
	// HaltID counts the pipeline's halts, from 1.
	HaltID  uint64   `json:"halt_id"`
	Code    HaltCode `json:"code"`
	Message string   `json:"message"`
	// Sequence is the batch.
	Sequence uint64 `json:"sequence"`
	// Row is the index of the row in the batch as it was sent, or Timer is the
	// name of the timer. A halt that no activation caused has neither.
	Row   *int   `json:"row,omitzero"`
	Timer string `json:"timer,omitzero"`
	// Key holds the activation's key columns, unless they take over 1 KiB.
	Key      json.RawMessage `json:"key,omitzero"`
	HaltedAt time.Time       `json:"halted_at"`
}

// Batch is the body of POST /v1/pipelines/{id}/batches.
type Batch struct {
	Rows []json.RawMessage `json:"rows,omitzero"`
	// WatermarkUS raises the watermark after the rows. A lower one changes nothing.
	WatermarkUS *int64 `json:"watermark_us,omitzero"`
	// LatenessUS raises it after each row, to that row's time less this much.
	LatenessUS *int64 `json:"lateness_us,omitzero"`
	// AllowJumps lets a row make the watermark jump into the future through LatenessUS.
	// Without it such a row refuses the batch, since it would make every later row late.
	AllowJumps bool `json:"allow_jumps,omitzero"`
}

// InFuture reports whether an event time is more than a day after now, which no wrong time zone explains.
func InFuture(timeUS int64, now time.Time) bool { return timeUS > now.Add(24*time.Hour).UnixMicro() }

// Receipt is the reply to an accepted batch.
type Receipt struct {
	// Sequence is the batch's place in the pipeline's input, from 1.
	Sequence     uint64 `json:"sequence"`
	AcceptedRows int    `json:"accepted_rows"`
	// Dropped lists the indexes of the late rows that ?late=drop left out.
	Dropped []int `json:"dropped,omitzero"`
	// WatermarkUS is the watermark after this batch, or nil if there is none yet.
	WatermarkUS *int64 `json:"watermark_us"`
	// Repeated is set if the Idempotency-Key was known, so that nothing was added.
	Repeated bool `json:"-"`
}

// Output is a page of GET /v1/pipelines/{id}/output.
type Output struct {
	// Items are output rows in commit order. DecodeRow reads one into a struct.
	Items []json.RawMessage `json:"items"`
	// NextCursor is never empty. Items is empty only if nothing follows it yet.
	NextCursor string `json:"next_cursor"`
}

// KeyState is the reply of GET /v1/pipelines/{id}/state.
type KeyState struct {
	// Key holds the key columns.
	Key json.RawMessage `json:"key"`
	// State is "absent", "null" or "value", and Value is set for the last.
	State string `json:"state"`
	Value *int64 `json:"value,omitzero"`
	// Timers are in order of name.
	Timers []PendingTimer `json:"timers"`
	// ProcessedSequence is the pipeline's at the time of reading.
	ProcessedSequence uint64 `json:"processed_sequence"`
}

// PendingTimer is a timer that is set and has not fired.
type PendingTimer struct {
	Name string `json:"name"`
	AtUS int64  `json:"at_us"`
}

// Resolve is the body of POST /v1/pipelines/{id}/resume and /skip.
type Resolve struct {
	// HaltID names the halt to end, so a repeat cannot skip a second row.
	HaltID uint64 `json:"halt_id"`
}

// Upgrade is the body of POST /v1/pipelines/{id}/upgrade. It also ends a halt.
type Upgrade struct {
	// FromSHA256 names the manifest to replace, so a late repeat cannot undo a
	// later upgrade.
	FromSHA256 string          `json:"from_sha256"`
	Manifest   json.RawMessage `json:"manifest"`
}
