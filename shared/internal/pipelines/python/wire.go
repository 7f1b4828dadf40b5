package python

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/process"
)

// loadRequest is the first message to host.py.
type loadRequest struct {
	File     string   `json:"file"`
	Module   string   `json:"module"`
	Function string   `json:"function"`
	Source   []byte   `json:"source"`
	Roots    []string `json:"roots"`
}

func encodeActivations(activations []process.Activation) []byte {
	line := []byte("[")
	for i := range activations {
		if i > 0 {
			line = append(line, ',')
		}
		line = appendActivation(line, &activations[i])
	}
	return append(line, ']')
}

// appendActivation writes the dict that the handler gets. It has no "state" if the state is absent.
func appendActivation(dst []byte, a *process.Activation) []byte {
	dst = append(append(dst, `{"key":`...), a.Key...)
	dst = strconv.AppendInt(append(dst, `,"event_time_us":`...), a.EventTimeUS, 10)
	if a.Row != nil {
		dst = append(append(dst, `,"timer":null,"row":`...), a.Row...)
	} else {
		dst = canon.AppendString(append(dst, `,"row":null,"timer":`...), a.Timer)
	}
	dst = appendNullable(append(dst, `,"watermark_us":`...), a.WatermarkUS, a.HasWatermark)
	if a.State.Kind != process.StateAbsent {
		dst = appendNullable(append(dst, `,"state":`...), a.State.Value, a.State.Kind == process.StateValue)
	}
	return append(dst, '}')
}

func appendNullable(dst []byte, n int64, isSet bool) []byte {
	if !isSet {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, n, 10)
}

// result is the dict that the handler returns.
type result struct {
	Rows       []stdjson.RawMessage `json:"rows"`
	State      jsontext.Value       `json:"state"`
	ClearState bool                 `json:"clear_state"`
	// Timers holds the time to set for each name. Nil cancels that timer.
	Timers map[string]*int64 `json:"timers"`
}

const resultShape = `a result is None, or a dict of "rows" (a list), "state" (an int64 or None), ` +
	`"clear_state" (a bool) and "timers" (a dict from name to int64 or None)`

var strict = json.RejectUnknownMembers(true)

func decodeResult(line []byte) (process.Result, error) {
	var r result
	if err := json.Unmarshal(line, &r, strict); err != nil {
		if misfit, ok := errors.AsType[*json.SemanticError](err); ok {
			return process.Result{}, fmt.Errorf("the handler's result is wrong at %q: %s", misfit.JSONPointer, resultShape)
		}
		return process.Result{}, fmt.Errorf("the handler's result: %w", err)
	}
	mutation, err := r.mutation()
	decoded := process.Result{Rows: r.Rows, Mutation: mutation}
	for _, name := range slices.Sorted(maps.Keys(r.Timers)) {
		change := process.TimerChange{Name: name, Cancel: r.Timers[name] == nil}
		if !change.Cancel {
			change.AtUS = *r.Timers[name]
		}
		decoded.Timers = append(decoded.Timers, change)
	}
	return decoded, err
}

func (r *result) mutation() (process.Mutation, error) {
	switch {
	case r.ClearState && r.State != nil:
		return process.Mutation{}, errors.New(`the handler's result has both "state" and "clear_state"`)
	case r.ClearState:
		return process.Mutation{Kind: process.MutationClear}, nil
	case r.State == nil:
		return process.Mutation{}, nil
	case r.State.Kind() == 'n':
		return process.Mutation{Kind: process.MutationSetNull}, nil
	}
	value, err := strconv.ParseInt(string(r.State), 10, 64)
	if err != nil {
		return process.Mutation{}, fmt.Errorf(`the handler's "state" is %.48s, which is neither an int64 nor None`, r.State)
	}
	return process.Mutation{Kind: process.MutationSet, Value: value}, nil
}
