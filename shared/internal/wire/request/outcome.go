package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const (
	maxErrorBytes   = 2 << 10
	maxRetryAfterMS = 24 * 60 * 60 * 1000
	maxSnoozeMS     = 366 * maxRetryAfterMS
)

// outcomeFields lists what each kind of outcome may have besides its kind.
var outcomeFields = map[task.OutcomeKind][]string{
	task.OutcomeSucceeded: {"result"},
	task.OutcomeFailed:    {"error", "retryable", "retry_after_ms", "final", "checkpoint"},
	task.OutcomeSnoozed:   {"delay_ms", "hold_limit", "checkpoint"},
	task.OutcomeFanOut:    {"fan_out", "checkpoint"},
	task.OutcomeContinued: {"data"},
	task.OutcomeSuspended: {"steps", "store", "checkpoint"},
}

// CheckOutcome checks and normalises an outcome built in Go as Settle does, but with
// no limit on the body size. It replaces fields, and writes to nothing that they
// point at. After an error the outcome is unchanged.
func CheckOutcome(outcome *task.Outcome) error {
	normal := *outcome
	if err := finishOutcome(&normal, fieldsSet(outcome)); err != nil {
		return problem(err)
	}
	err := cmp.Or(
		canonicalise(&normal.Result, "result", task.MaxDataBytes),
		canonicalise(&normal.Data, "data", task.MaxDataBytes),
		canonicalise(&normal.Checkpoint, "checkpoint", task.MaxCheckpointBytes),
	)
	if err != nil {
		return problem(err)
	}
	if normal.FanOut != nil {
		if normal.FanOut, err = normalFanOut(*normal.FanOut); err != nil {
			return problem(err).At("/fan_out")
		}
	}
	if normal.Store, err = canonicaliseEntries(normal.Store); err != nil {
		return problem(err).At("/store")
	}
	*outcome = normal
	return nil
}

// Checkpoint checks a checkpoint and returns it in canonical form. None stays none.
func Checkpoint(raw json.RawMessage) (json.RawMessage, error) {
	if err := canonicalise(&raw, "checkpoint", task.MaxCheckpointBytes); err != nil {
		return nil, problem(err)
	}
	return raw, nil
}

// ErrorText makes any text fit to record as a failure: valid UTF-8 of at most
// 2 KiB, which ends in an ellipsis if it was cut.
func ErrorText(s string) string {
	const ellipsis = "…"
	cut := len(s) > maxErrorBytes
	s = strings.ToValidUTF8(s[:min(len(s), maxErrorBytes)], string(utf8.RuneError))
	if !cut && len(s) <= maxErrorBytes {
		return s
	}
	return strings.ToValidUTF8(s[:min(len(s), maxErrorBytes-len(ellipsis))], "") + ellipsis
}

func readOutcome(r *canon.Reader) (outcome task.Outcome) {
	var fields []string
	for name := range r.Object("kind") {
		if name == "kind" {
			outcome.Kind = task.OutcomeKind(r.Text())
		} else {
			fields = append(fields, name)
			readOutcomeField(r, name, &outcome)
		}
	}
	r.Check(finishOutcome(&outcome, fields))
	return outcome
}

func readOutcomeField(r *canon.Reader, name string, outcome *task.Outcome) {
	switch name {
	case "result":
		outcome.Result = r.Value(name, task.MaxDataBytes)
	case "error":
		outcome.Error = r.Text()
	case "retryable":
		outcome.Retryable = new(r.Bool())
	case "retry_after_ms":
		outcome.RetryAfterMS = new(r.Int())
	case "final":
		outcome.Final = r.Bool()
	case "delay_ms":
		outcome.DelayMS = r.Int()
	case "hold_limit":
		outcome.HoldLimit = r.Text()
		r.Check(checkDeclarationName("limit", outcome.HoldLimit))
	case "fan_out":
		outcome.FanOut = readHandlerFanOut(r)
	case "checkpoint":
		outcome.Checkpoint = r.Value(name, task.MaxCheckpointBytes)
	case "steps":
		outcome.Steps = readStepNames(r)
	case "store":
		outcome.Store = readStepEntries(r)
	case "data":
		outcome.Data = r.Value(name, task.MaxDataBytes)
	default:
		r.Unknown()
	}
}

// fieldsSet names the fields that an outcome would have on the wire.
func fieldsSet(outcome *task.Outcome) (fields []string) {
	add := func(name string, set bool) {
		if set {
			fields = append(fields, name)
		}
	}
	add("result", len(outcome.Result) > 0)
	add("error", outcome.Error != "")
	add("retryable", outcome.Retryable != nil)
	add("retry_after_ms", outcome.RetryAfterMS != nil)
	add("final", outcome.Final)
	add("delay_ms", outcome.DelayMS != 0)
	add("hold_limit", outcome.HoldLimit != "")
	add("fan_out", outcome.FanOut != nil)
	add("checkpoint", len(outcome.Checkpoint) > 0)
	add("steps", outcome.Steps != nil)
	add("store", outcome.Store != nil)
	add("data", len(outcome.Data) > 0)
	return fields
}

// finishOutcome checks all but the payloads and the fan-out, and fills in defaults.
func finishOutcome(outcome *task.Outcome, fields []string) error {
	allowed, known := outcomeFields[outcome.Kind]
	if !known {
		return canon.At("/kind", fmt.Errorf("kind must be succeeded, failed, snoozed, fan_out, continued or suspended, not %.64q", outcome.Kind))
	}
	for _, name := range fields {
		if !slices.Contains(allowed, name) {
			return canon.At("/"+name, fmt.Errorf("an outcome of the kind %s has no %s", outcome.Kind, name))
		}
	}
	if err := checkDeclarationName("limit", cmp.Or(outcome.HoldLimit, "none")); err != nil {
		return canon.At("/hold_limit", err)
	}
	switch {
	case outcome.Kind == task.OutcomeFanOut && outcome.FanOut == nil:
		return canon.At("/fan_out", errors.New("fan_out is required"))
	case outcome.Kind == task.OutcomeContinued && len(outcome.Data) == 0:
		return canon.At("/data", errors.New("data is required"))
	case outcome.Kind == task.OutcomeSuspended && len(outcome.Steps) == 0:
		return canon.At("/steps", errors.New("steps is required, with the name of at least one step"))
	case outcome.Final && outcome.Retryable != nil && *outcome.Retryable:
		return canon.At("/retryable", errors.New("a final failure cannot be retryable"))
	case outcome.Kind == task.OutcomeSucceeded && len(outcome.Result) == 0:
		outcome.Result = json.RawMessage("null")
	}
	outcome.Error = ErrorText(outcome.Error)
	if outcome.RetryAfterMS != nil {
		return field.Range("retry_after_ms", *outcome.RetryAfterMS, 0, maxRetryAfterMS)
	}
	return field.Range("delay_ms", outcome.DelayMS, 0, maxSnoozeMS)
}

// canonicalise replaces the optional payload called name with its canonical form.
func canonicalise(payload *json.RawMessage, name string, maxBytes int) (err error) {
	if len(*payload) == 0 {
		*payload = nil
		return nil
	}
	*payload, err = field.Payload(name, *payload, maxBytes)
	return canon.At("/"+name, err)
}
