package process

import (
	"context"
	"encoding/json"
	"fmt"
)

// Function is what a worker serves: a manifest and the code behind it.
type Function struct {
	Descriptor ProcessFunctionDescriptor
	Handler    Handler
}

// Handler returns one result for each activation, in order. No two activations
// of a call share a key, and calls for different pipelines may be concurrent.
// It must not change or keep the activations' bytes. On an error no result
// counts; an [*ActivationError] says which activation was at fault.
type Handler func(ctx context.Context, activations []Activation) ([]Result, error)

// Activation is one row or one timer, with its key's state.
type Activation struct {
	// Key is a JSON object of the key columns.
	Key json.RawMessage
	// EventTimeUS is the row's or the timer's time, in microseconds since 1970.
	EventTimeUS int64
	// Row is nil for a timer. It has every input column, in the schema's order.
	Row json.RawMessage
	// Timer is the name of the timer that fired, and empty for a row.
	Timer string
	State State
	// WatermarkUS means nothing until HasWatermark is set.
	WatermarkUS  int64
	HasWatermark bool
}

// State is what a key holds. The zero value is absent.
type State struct {
	Kind StateKind
	// Value is 0 unless Kind is StateValue.
	Value int64
}

// StateKind tells absent, null and a value apart.
type StateKind uint8

// The kinds of state.
const (
	StateAbsent StateKind = iota
	StateNull
	StateValue
)

// Result is what the handler asks for in answer to one activation. The zero value changes nothing.
type Result struct {
	// Rows match the output schema, and none precedes the activation's time.
	Rows     []json.RawMessage
	Mutation Mutation
	// Timers are applied in order.
	Timers []TimerChange
}

// Mutation changes a key's state. The zero value leaves it as it is.
type Mutation struct {
	Kind MutationKind
	// Value belongs to MutationSet.
	Value int64
}

// MutationKind says what a Mutation does.
type MutationKind uint8

// The kinds of mutation. MutationClear makes the state absent and leaves the key's timers.
const (
	MutationUnchanged MutationKind = iota
	MutationSet
	MutationSetNull
	MutationClear
)

// TimerChange sets the key's timer of that name, replacing any earlier one, or cancels it.
type TimerChange struct {
	Name   string
	AtUS   int64
	Cancel bool
}

// ActivationError says which activation of the call made the handler fail.
type ActivationError struct {
	Index int
	Err   error
}

func (e *ActivationError) Error() string { return fmt.Sprintf("activation %d: %v", e.Index, e.Err) }

// Unwrap returns the cause.
func (e *ActivationError) Unwrap() error { return e.Err }
