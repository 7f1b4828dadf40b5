package task

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"time"
)

// The limits of a workflow.
const (
	// MaxSteps and MaxStepResultBytes bound the steps of one run, and the canonical bytes of all their results.
	MaxSteps           = 5000
	MaxStepResultBytes = 64 << 20
	// MaxPendingSteps bounds the steps of one run that have not ended.
	MaxPendingSteps = 1000
	// MaxStepEntries bounds the entries of one request.
	MaxStepEntries = 100
	// MaxUnusedSignals bounds the signals of one task that no wait has taken.
	MaxUnusedSignals = 1000
	// MaxDepth is how deep children nest. A child of a submitted task is at depth 1.
	MaxDepth = 32
)

// StepKind says what a step does.
type StepKind string

// The kinds of step. Later releases may add more.
const (
	StepWork     StepKind = "work" // the handler did it, and stored a result or an error
	StepSleep    StepKind = "sleep"
	StepSignal   StepKind = "signal"
	StepCall     StepKind = "call"     // a child
	StepDetached StepKind = "detached" // a task that is independent of this one
	StepFanOut   StepKind = "fan_out"
	StepAny      StepKind = "any"
	StepUndo     StepKind = "undo"
	StepWithdraw StepKind = "withdraw"
)

// StepState is where a step is.
type StepState string

// The states of a step.
const (
	StepPending   StepState = "pending"
	StepSucceeded StepState = "succeeded"
	StepFailed    StepState = "failed"
)

// StepEntry asks for a step to be stored. It has a name, and the fields of exactly one kind.
type StepEntry struct {
	Name string `json:"name"`
	// Result or Error is the outcome of work that the handler did.
	Result json.RawMessage `json:"result,omitzero"`
	Error  *string         `json:"error,omitzero"`
	// SleepMS is a pause of up to a year, from when the step is first stored.
	SleepMS *int64 `json:"sleep_ms,omitzero"`
	// Signal waits for the oldest unused signal of this name. Without TimeoutMS it waits for ever.
	Signal    string  `json:"signal,omitzero"`
	TimeoutMS *int64  `json:"timeout_ms,omitzero"`
	Call      *Call   `json:"call,omitzero"`
	FanOut    *FanOut `json:"fan_out,omitzero"`
	// Any waits for the first of these steps to end. They must be stored already, or come earlier in the same request.
	Any []string `json:"any,omitzero"`
	// Undo registers a task that runs if this one is cancelled or fails for good. Reverses may name the step that it takes back.
	Undo     *Call  `json:"undo,omitzero"`
	Reverses string `json:"reverses,omitzero"`
	// Withdraw drops the undo, ends the wait or cancels the child with this name.
	Withdraw string `json:"withdraw,omitzero"`
}

// Kind returns the kind of step that the entry asks for.
func (e *StepEntry) Kind() StepKind {
	switch {
	case e.SleepMS != nil:
		return StepSleep
	case e.Signal != "":
		return StepSignal
	case e.Call != nil && e.Call.Detached:
		return StepDetached
	case e.Call != nil:
		return StepCall
	case e.FanOut != nil:
		return StepFanOut
	case e.Any != nil:
		return StepAny
	case e.Undo != nil:
		return StepUndo
	case e.Withdraw != "":
		return StepWithdraw
	default:
		return StepWork
	}
}

// Call describes a task that a step starts, in the scope of the step's own task.
type Call struct {
	Program Program         `json:"program"`
	Data    json.RawMessage `json:"data"`
	// Queue defaults to that of the step's own task. The other options have the defaults of a submission.
	Queue            string      `json:"queue,omitzero"`
	RetryPolicy      RetryPolicy `json:"retry_policy,omitzero"`
	AttemptTimeoutMS int64       `json:"attempt_timeout_ms,omitzero"`
	CorrelationKey   *string     `json:"correlation_key,omitzero"`
	RunAt            time.Time   `json:"run_at,omitzero"`
	// Detached starts a task that is no child: the step's result is its id, at once. An undo cannot be detached.
	Detached bool `json:"detached,omitzero"`
}

// Step is a stored step.
type Step struct {
	Name      string    `json:"name"`
	Kind      StepKind  `json:"kind"`
	State     StepState `json:"state"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Until is when a sleep ends, or a wait for a signal times out.
	Until  time.Time `json:"until,omitzero"`
	Signal string    `json:"signal,omitzero"`
	Any    []string  `json:"any,omitzero"`
	// Target is the step that an undo reverses, or that a withdraw withdrew.
	Target string `json:"target,omitzero"`
	// TaskID and Program are those of the task that the step starts. An undo's task exists only once the undo has begun.
	TaskID  string  `json:"task_id,omitzero"`
	Program Program `json:"program,omitzero"`

	Result json.RawMessage `json:"result,omitzero"`
	Error  *Failure        `json:"error,omitzero"`
	// MissingPayloads has "result" if the result is left out because its stored bytes are lost or damaged.
	MissingPayloads []string `json:"missing_payloads,omitzero"`
}

// StepEffectKey returns the idempotency key of the step with this name. stepsKey is Claim.StepsKey.
func StepEffectKey(stepsKey, name string) string {
	sum := sha256.Sum256([]byte(stepsKey + "\n" + name))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// Reversed tells an undo's handler about the step that it takes back.
type Reversed struct {
	Step      string `json:"step"`
	EffectKey string `json:"effect_key"`
	// Result is nil if the step stored none. Its work may have been done all the same.
	Result json.RawMessage `json:"result,omitzero"`
}

// Signal is a message for a task, which one of its steps can wait for.
type Signal struct {
	Name string `json:"name"`
	// Data is null if it is nil.
	Data json.RawMessage `json:"data,omitzero"`
}

// UndoState says what has become of a task's undos.
type UndoState string

// The states of a task's undos. A task that has none to run has the empty state.
const (
	UndoHeld      UndoState = "held" // an operator must choose between a retry and the undos
	UndoRunning   UndoState = "running"
	UndoSucceeded UndoState = "succeeded"
	UndoFailed    UndoState = "failed" // all have ended, and at least one did not succeed
)
