package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
)

// Spec is the part of a Go function's manifest that its row types do not give.
type Spec struct {
	// FunctionID is required.
	FunctionID string
	// Version is required. The implementation digest is the SHA-256 of
	// FUNCTIONID@VERSION, so a rebuild strands no pipeline. Change it when the
	// handler's meaning changes, and upgrade the pipelines.
	Version string
	// PipelineStateID defaults to FunctionID.
	PipelineStateID string
	// ValueStateName defaults to "value". An upgrade cannot change it.
	ValueStateName string
	// TimerNames are the timers that the handler may set.
	TimerNames []string
	// Determinism defaults to Undeclared.
	Determinism Determinism
	// Limits defaults, when all zero, to DefaultLimits().
	Limits Limits
}

// New makes a function from a typed handler, deriving its schemas from the
// structs In and Out. Like registering a bad HTTP pattern, it panics if they or
// the spec give no valid manifest.
//
// Each exported field is a column, named by its json tag. Its type is bool,
// int8, int16, int32, int64, int, float32, float64, string, []byte or
// time.Time, or a pointer to one for a nullable column. A process tag lists,
// with spaces between:
//
//	key           a key column of In; their order is that of the fields
//	time          the event time; needed only among several time.Time fields
//	decimal(P,S)  a string that holds an exact decimal of that precision and scale
//
// The handler may be called again for the same row after a crash, so its only
// effects should be those that it makes through the Call.
func New[In, Out any](spec Spec, handle func(context.Context, *Call[In, Out]) error) Function {
	descriptor, err := describe(spec, reflect.TypeFor[In](), reflect.TypeFor[Out]())
	if err != nil {
		panic(fmt.Sprintf("process.New(%q): %v", spec.FunctionID, err))
	}
	return Function{Descriptor: descriptor, Handler: typedHandler[In, Out](handle).run}
}

func describe(spec Spec, in, out reflect.Type) (ProcessFunctionDescriptor, error) {
	if spec.Version == "" {
		return ProcessFunctionDescriptor{}, errors.New("Spec.Version must not be empty")
	}
	input, inputErr := deriveSchema(in)
	output, outputErr := deriveSchema(out)
	if err := cmp.Or(inputErr, outputErr); err != nil {
		return ProcessFunctionDescriptor{}, err
	}
	if len(input.keys) == 0 {
		return ProcessFunctionDescriptor{}, fmt.Errorf(`%v has no field tagged process:"key"`, in)
	}
	d := ProcessFunctionDescriptor{
		Runtime:               RuntimeGo,
		FunctionID:            spec.FunctionID,
		PipelineStateID:       cmp.Or(spec.PipelineStateID, spec.FunctionID),
		ImplementationDigest:  hexSHA256([]byte(spec.FunctionID + "@" + spec.Version)),
		InputSchema:           input.columns,
		OutputSchema:          output.columns,
		KeyColumns:            input.keys,
		EventTimeColumn:       input.eventTime,
		OutputEventTimeColumn: output.eventTime,
		ValueStateName:        cmp.Or(spec.ValueStateName, "value"),
		TimerNames:            spec.TimerNames,
		Determinism:           cmp.Or(spec.Determinism, Undeclared),
		Limits:                cmp.Or(spec.Limits, DefaultLimits()),
	}
	return d, d.Validate()
}

type typedHandler[In, Out any] func(context.Context, *Call[In, Out]) error

func (h typedHandler[In, Out]) run(ctx context.Context, activations []Activation) ([]Result, error) {
	results := make([]Result, len(activations))
	call := newCall[In, Out](len(activations))
	for i := range activations {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := h.activate(ctx, call, &activations[i]); err != nil {
			return nil, &ActivationError{Index: i, Err: err}
		}
		results[i] = call.result()
	}
	return results, nil
}

func (h typedHandler[In, Out]) activate(ctx context.Context, call *Call[In, Out], activation *Activation) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := call.begin(activation); err != nil {
		return err
	}
	if err := h(ctx, call); err != nil {
		return err
	}
	return call.err
}
