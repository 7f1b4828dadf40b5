package canon

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Error is a refusal of some input.
type Error struct {
	// Pointer is the JSON pointer of the offending value; empty is the whole input.
	Pointer string
	Detail  string
}

func (e *Error) Error() string {
	if e.Pointer == "" {
		return e.Detail
	}
	return fmt.Sprintf("at %q: %s", e.Pointer, e.Detail)
}

// At returns err as an *Error with prefix put before its pointer. Nil stays nil.
func At(prefix string, err error) error {
	if err == nil {
		return nil
	}
	pointer, detail := Explain(err)
	return &Error{Pointer: prefix + pointer, Detail: detail}
}

// Explain returns the parts of an *Error, or no pointer and the text of any other error.
func Explain(err error) (pointer, detail string) {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Pointer, refusal.Detail
	}
	return "", err.Error()
}

func syntaxError(err error) *Error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok: // reading from memory, the decoder's only other error is io.EOF
		return &Error{Detail: "invalid JSON: the input is empty"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Pointer: string(syntax.JSONPointer), Detail: "invalid JSON: the input ends in the middle of a value"}
	default:
		detail := fmt.Sprintf("invalid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
		return &Error{Pointer: string(syntax.JSONPointer), Detail: detail}
	}
}

func describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	default:
		return kind.String()
	}
}
