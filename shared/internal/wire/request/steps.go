package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// StepsBody stores steps under a lease.
type StepsBody struct {
	Lease string           `json:"lease"`
	Steps []task.StepEntry `json:"steps"`
}

// StepsReply has each step of a StepsBody as it is stored.
type StepsReply struct {
	Steps []task.Step `json:"steps"`
}

// Steps reads a request to store steps.
func Steps(body []byte) (StepsBody, error) {
	return decode(body, func(r *canon.Reader) (steps StepsBody) {
		for name := range r.Object("lease", "steps") {
			switch name {
			case "lease":
				steps.Lease = readLease(r)
			case "steps":
				steps.Steps = readStepEntries(r)
			default:
				r.Unknown()
			}
		}
		return steps
	})
}

// CheckSteps returns entries that were built in Go as Steps would return them, whatever the size of their body would be.
func CheckSteps(entries []task.StepEntry) ([]task.StepEntry, error) {
	entries, err := canonicaliseEntries(entries)
	return entries, refusal(canon.At("/steps", err))
}

func canonicaliseEntries(entries []task.StepEntry) ([]task.StepEntry, error) {
	if len(entries) > task.MaxStepEntries {
		return nil, fmt.Errorf("there may be at most %d steps in one request", task.MaxStepEntries)
	}
	entries = slices.Clone(entries)
	for i := range entries {
		if err := cmp.Or(canonicaliseEntry(&entries[i]), checkEntry(&entries[i])); err != nil {
			return nil, canon.At("/"+strconv.Itoa(i), err)
		}
	}
	return entries, nil
}

// Signal reads a signal.
func Signal(body []byte) (task.Signal, error) {
	return decode(body, func(r *canon.Reader) task.Signal {
		signal := task.Signal{Data: json.RawMessage("null")}
		for name := range r.Object("name") {
			switch name {
			case "name":
				signal.Name = readName(r, "a signal's name")
			case "data":
				signal.Data = r.Value(name, task.MaxDataBytes)
			default:
				r.Unknown()
			}
		}
		return signal
	})
}

func readStepEntries(r *canon.Reader) []task.StepEntry {
	return readList(r, "steps in one request", task.MaxStepEntries, readStepEntry)
}

func readStepName(r *canon.Reader) string { return readName(r, "a step's name") }

func readStepNames(r *canon.Reader) []string {
	return readList(r, "names", task.MaxSteps, readStepName)
}

func readStepEntry(r *canon.Reader) (e task.StepEntry) {
	for name := range r.Object("name") {
		switch name {
		case "name":
			e.Name = readStepName(r)
		case "result":
			e.Result = r.Value(name, task.MaxDataBytes)
		case "error":
			e.Error = new(ErrorText(r.Text()))
		case "sleep_ms":
			e.SleepMS = new(r.Int())
		case "signal":
			e.Signal = readName(r, "a signal's name")
		case "timeout_ms":
			e.TimeoutMS = new(r.Int())
		case "call":
			e.Call = readCall(r, &e)
		case "fan_out":
			e.FanOut = readHandlerFanOut(r)
		case "any":
			e.Any = readStepNames(r)
		case "undo":
			e.Undo = readCall(r, &e)
		case "reverses":
			e.Reverses = readStepName(r)
		case "withdraw":
			e.Withdraw = readStepName(r)
		default:
			r.Unknown()
		}
	}
	r.Check(checkEntry(&e))
	return e
}

// readCall reads the call or the undo of an entry. An undo's "reverses" may be among its options, as well as beside it.
func readCall(r *canon.Reader, e *task.StepEntry) *task.Call {
	call, execution := &task.Call{}, field.Execution{}.WithDefaults()
	for name := range r.Object("program", "data") {
		switch name {
		case "data":
			call.Data = r.Value(name, task.MaxDataBytes)
		case "queue":
			call.Queue = readName(r, name)
		case "correlation_key":
			if !r.Null() {
				call.CorrelationKey = new(r.Text())
			}
		case "run_at":
			call.RunAt = readTime(r)
		case "detached":
			call.Detached = r.Bool()
		case "reverses":
			e.Reverses = readStepName(r)
		default:
			execution.ReadField(r, name)
		}
	}
	r.Check(finishCall(call, execution))
	return call
}

// finishCall copies an execution into a call, and checks all of the call but its data.
func finishCall(call *task.Call, e field.Execution) error {
	call.Program, call.RetryPolicy, call.AttemptTimeoutMS = task.Program(e.Program), task.RetryPolicy(e.RetryPolicy), e.AttemptTimeoutMS
	return cmp.Or(e.Check(), optionalName("queue", call.Queue), canon.At("/correlation_key", field.CorrelationKey(call.CorrelationKey)))
}

func optionalName(name, value string) error {
	if value == "" {
		return nil
	}
	return canon.At("/"+name, field.Name(name, value))
}

// canonicaliseEntry does for an entry built in Go what reading does: it checks names, fills in defaults and makes payloads canonical.
func canonicaliseEntry(e *task.StepEntry) (err error) {
	if e.Error != nil {
		e.Error = new(ErrorText(*e.Error))
	}
	if e.FanOut != nil {
		if e.FanOut, err = normalFanOut(*e.FanOut); err != nil {
			return canon.At("/fan_out", err)
		}
	}
	return cmp.Or(
		canon.At("/name", field.Name("a step's name", e.Name)), optionalName("signal", e.Signal), optionalName("reverses", e.Reverses),
		canonicalise(&e.Result, "result", task.MaxDataBytes),
		canon.At("/call", canonicaliseCall(&e.Call)), canon.At("/undo", canonicaliseCall(&e.Undo)),
	)
}

func canonicaliseCall(original **task.Call) (err error) {
	if *original == nil {
		return nil
	}
	call := **original
	*original = &call
	if call.Data, err = field.Payload("data", call.Data, task.MaxDataBytes); err != nil {
		return canon.At("/data", err)
	}
	return finishCall(&call, field.Execution{
		Program: field.Program(call.Program), RetryPolicy: field.RetryPolicy(call.RetryPolicy), AttemptTimeoutMS: call.AttemptTimeoutMS,
	}.WithDefaults())
}

// checkEntry checks that an entry is of exactly one kind, and has only that kind's options.
func checkEntry(e *task.StepEntry) error {
	kinds := []bool{
		e.Result != nil, e.Error != nil, e.SleepMS != nil, e.Signal != "", e.Call != nil, e.FanOut != nil, e.Any != nil, e.Undo != nil,
		e.Withdraw != "",
	}
	switch first := slices.Index(kinds, true); {
	case first < 0 || slices.Contains(kinds[first+1:], true):
		return errors.New("a step has exactly one of result, error, sleep_ms, signal, call, fan_out, any, undo and withdraw")
	case e.TimeoutMS != nil && e.Signal == "":
		return canon.At("/timeout_ms", errors.New("timeout_ms is only for a step that waits for a signal"))
	case e.Reverses != "" && e.Undo == nil:
		return canon.At("/reverses", errors.New("reverses is only for an undo"))
	case e.Undo != nil && e.Undo.Detached:
		return canon.At("/undo/detached", errors.New("an undo cannot be detached"))
	case e.Any != nil && len(e.Any) == 0:
		return canon.At("/any", errors.New("any needs the name of at least one step"))
	case e.SleepMS != nil:
		return field.Range("sleep_ms", *e.SleepMS, 0, maxSnoozeMS)
	case e.TimeoutMS != nil:
		return field.Range("timeout_ms", *e.TimeoutMS, 0, maxSnoozeMS)
	default:
		return nil
	}
}
