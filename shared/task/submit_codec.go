package task

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
)

// usualEnvelopeBytes is room for the canonical form of most submissions, less their data.
const usualEnvelopeBytes = 320

// Decode reads a submission strictly and checks every rule. It fills in the
// defaults and leaves Data canonical, sharing no memory with body. The error is
// a *Problem, and then s is unchanged.
func (s *SubmitTask) Decode(body []byte) error {
	if len(body) > MaxBodyBytes {
		return ErrTooLarge.Problemf("the body is %d bytes long, over the limit of %d", len(body), MaxBodyBytes)
	}
	envelope := field.Envelope{Execution: field.Execution{}.WithDefaults()}
	var data json.RawMessage
	err := canon.Read(body, func(r *canon.Reader) {
		for name := range r.Object("tenant_id", "namespace", "queue", "program", "data") {
			if name == "data" {
				data = r.Value("data", MaxDataBytes)
			} else {
				envelope.ReadField(r, name)
			}
		}
		r.Check(envelope.Check())
	})
	if err != nil {
		return invalid(err)
	}
	*s = SubmitTask{
		TenantID:         envelope.TenantID,
		Namespace:        envelope.Namespace,
		Queue:            envelope.Queue,
		Program:          Program(envelope.Program),
		CorrelationKey:   envelope.CorrelationKey,
		Data:             data,
		RetryPolicy:      RetryPolicy(envelope.RetryPolicy),
		AttemptTimeoutMS: envelope.AttemptTimeoutMS,
	}
	return nil
}

// Validate applies the rules of Decode to a value built in Go. The error is a *Problem.
func (s SubmitTask) Validate() error {
	_, err := s.CanonicalBytes()
	return err
}

// CanonicalBytes validates the submission and returns the bytes that identify
// it: compact JSON with sorted keys and the defaults written out.
func (s SubmitTask) CanonicalBytes() ([]byte, error) {
	envelope := field.Envelope{
		TenantID:       s.TenantID,
		Namespace:      s.Namespace,
		Queue:          s.Queue,
		CorrelationKey: s.CorrelationKey,
		Execution: field.Execution{
			Program:          field.Program(s.Program),
			RetryPolicy:      field.RetryPolicy(s.RetryPolicy),
			AttemptTimeoutMS: s.AttemptTimeoutMS,
		}.WithDefaults(),
	}
	if err := envelope.Check(); err != nil {
		return nil, invalid(err)
	}
	data, err := field.Payload("data", s.Data, MaxDataBytes)
	if err != nil {
		return nil, invalid(err).At("/data")
	}
	head := envelope.AppendHead(make([]byte, 0, usualEnvelopeBytes+len(data)))
	return envelope.AppendTail(append(head, data...)), nil
}

// SemanticallyMatches reports whether both submissions are valid and have the
// same canonical bytes, so that submitting one repeats the other.
func (s SubmitTask) SemanticallyMatches(other *SubmitTask) bool {
	if other == nil {
		return false
	}
	ours, err := s.CanonicalBytes()
	if err != nil {
		return false
	}
	theirs, err := other.CanonicalBytes()
	return err == nil && bytes.Equal(ours, theirs)
}

// MarshalJSON is CanonicalBytes, so an invalid submission is refused and never repaired.
func (s SubmitTask) MarshalJSON() ([]byte, error) { return s.CanonicalBytes() }

// UnmarshalJSON is Decode, but for null, which by convention changes nothing.
func (s *SubmitTask) UnmarshalJSON(body []byte) error {
	if string(body) == "null" {
		return nil
	}
	return s.Decode(body)
}

// ParseProgram reads ID@VERSION. The error is a *Problem.
func ParseProgram(s string) (Program, error) {
	id, version, found := strings.Cut(s, "@")
	if !found {
		return Program{}, ErrInvalidInput.Problemf("a program is written ID@VERSION, like echo@1, not %.64q", s)
	}
	program := Program{ID: id, Version: version}
	if err := field.Program(program).Check(); err != nil {
		_, detail := canon.Explain(err)
		return Program{}, ErrInvalidInput.Problemf("%s", detail)
	}
	return program, nil
}

func invalid(err error) *Problem {
	pointer, detail := canon.Explain(err)
	return ErrInvalidInput.Problemf("%s", detail).At(pointer)
}
