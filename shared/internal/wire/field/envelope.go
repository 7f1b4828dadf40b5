package field

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/errand/errand/shared/internal/wire/canon"
)

const (
	maxAttempts     = 1000
	maxRetryDelayMS = 86_400_000

	minAttemptTimeoutMS     = 60_000
	defaultAttemptTimeoutMS = 300_000
	maxAttemptTimeoutMS     = 86_400_000
)

// Range checks that the field called name is from low to high, and points at it if not.
func Range(name string, n, low, high int64) error {
	if n < low || n > high {
		return &canon.Error{Pointer: "/" + name, Detail: fmt.Sprintf("%s must be from %d to %d, not %d", name, low, high, n)}
	}
	return nil
}

// Program has the fields of task.Program, so that a Go conversion turns one into the other.
type Program struct {
	ID      string
	Version string
}

// ReadProgram reads a program without checking it.
func ReadProgram(r *canon.Reader) (p Program) {
	for name := range r.Object("id", "version") {
		switch name {
		case "id":
			p.ID = r.Text()
		case "version":
			p.Version = r.Text()
		default:
			r.Unknown()
		}
	}
	return p
}

// Check applies the rules for a program.
func (p Program) Check() error {
	return cmp.Or(
		canon.At("/id", ProgramPart("a program's id", p.ID)),
		canon.At("/version", ProgramPart("a program's version", p.Version)),
	)
}

// RetryPolicy has the fields of task.RetryPolicy, so that a Go conversion turns one into the other.
type RetryPolicy struct {
	MaxAttempts  int
	RetryDelayMS int64
}

func readRetryPolicy(r *canon.Reader) (p RetryPolicy) {
	for name := range r.Object("max_attempts", "retry_delay_ms") {
		switch name {
		case "max_attempts":
			p.MaxAttempts = int(r.Int())
		case "retry_delay_ms":
			p.RetryDelayMS = r.Int()
		default:
			r.Unknown()
		}
	}
	return p
}

// Execution is the program, the retry policy and the timeout. Tasks and fan-out members both have one.
type Execution struct {
	Program          Program
	RetryPolicy      RetryPolicy
	AttemptTimeoutMS int64
}

// WithDefaults fills in what is zero. A decoder starts from the defaults
// instead, since on the wire a zero is an error.
func (e Execution) WithDefaults() Execution {
	e.RetryPolicy = cmp.Or(e.RetryPolicy, RetryPolicy{MaxAttempts: 3, RetryDelayMS: 5000})
	e.AttemptTimeoutMS = cmp.Or(e.AttemptTimeoutMS, defaultAttemptTimeoutMS)
	return e
}

// ReadField reads the field called name, and refuses one that it does not know.
func (e *Execution) ReadField(r *canon.Reader, name string) {
	switch name {
	case "program":
		e.Program = ReadProgram(r)
	case "retry_policy":
		e.RetryPolicy = readRetryPolicy(r)
	case "attempt_timeout_ms":
		e.AttemptTimeoutMS = r.Int()
	default:
		r.Unknown()
	}
}

// Check applies the rules to a value whose defaults are filled in.
func (e Execution) Check() error {
	return cmp.Or(
		canon.At("/program", e.Program.Check()),
		canon.At("/retry_policy", Range("max_attempts", int64(e.RetryPolicy.MaxAttempts), 1, maxAttempts)),
		canon.At("/retry_policy", Range("retry_delay_ms", e.RetryPolicy.RetryDelayMS, 0, maxRetryDelayMS)),
		Range("attempt_timeout_ms", e.AttemptTimeoutMS, minAttemptTimeoutMS, maxAttemptTimeoutMS),
	)
}

// Envelope is a submission without its data.
type Envelope struct {
	TenantID       string
	Namespace      string
	Queue          string
	CorrelationKey *string
	Execution
}

// ReadField reads the field called name, and refuses one that it does not know.
func (e *Envelope) ReadField(r *canon.Reader, name string) {
	switch name {
	case "tenant_id":
		e.TenantID = r.Text()
	case "namespace":
		e.Namespace = r.Text()
	case "queue":
		e.Queue = r.Text()
	case "correlation_key":
		if !r.Null() {
			e.CorrelationKey = new(r.Text())
		}
	default:
		e.Execution.ReadField(r, name)
	}
}

// Check applies the rules to a value whose defaults are filled in.
func (e *Envelope) Check() error {
	return cmp.Or(
		canon.At("/tenant_id", Name("tenant_id", e.TenantID)),
		canon.At("/namespace", Name("namespace", e.Namespace)),
		canon.At("/queue", Name("queue", e.Queue)),
		canon.At("/correlation_key", CorrelationKey(e.CorrelationKey)),
		e.Execution.Check(),
	)
}

// AppendHead appends the canonical bytes that come before the data.
func (e *Envelope) AppendHead(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"attempt_timeout_ms":`...), e.AttemptTimeoutMS, 10)
	if e.CorrelationKey != nil {
		dst = canon.AppendString(append(dst, `,"correlation_key":`...), *e.CorrelationKey)
	}
	return append(dst, `,"data":`...)
}

// AppendTail appends the canonical bytes that come after the data.
func (e *Envelope) AppendTail(dst []byte) []byte {
	dst = canon.AppendString(append(dst, `,"namespace":`...), e.Namespace)
	dst = canon.AppendString(append(dst, `,"program":{"id":`...), e.Program.ID)
	dst = canon.AppendString(append(dst, `,"version":`...), e.Program.Version)
	dst = canon.AppendString(append(dst, `},"queue":`...), e.Queue)
	dst = strconv.AppendInt(append(dst, `,"retry_policy":{"max_attempts":`...), int64(e.RetryPolicy.MaxAttempts), 10)
	dst = strconv.AppendInt(append(dst, `,"retry_delay_ms":`...), e.RetryPolicy.RetryDelayMS, 10)
	dst = canon.AppendString(append(dst, `},"tenant_id":`...), e.TenantID)
	return append(dst, '}')
}
