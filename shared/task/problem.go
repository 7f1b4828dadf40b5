package task

import (
	"fmt"
	"net/http"
)

// Code is the stable name of a kind of problem. It is itself an error, so that
// errors.Is(err, task.ErrNotFound) holds for any Problem with that code.
type Code string //nolint:errname // It is named for the document's member.

// The problem codes. Later releases may add more.
const (
	ErrInvalidInput        Code = "invalid_input"
	ErrUnauthenticated     Code = "unauthenticated"
	ErrForbidden           Code = "forbidden"
	ErrNotFound            Code = "not_found"
	ErrMethodNotAllowed    Code = "method_not_allowed"
	ErrIdempotencyConflict Code = "idempotency_conflict"
	ErrLeaseLost           Code = "lease_lost"
	ErrConflict            Code = "conflict"
	ErrCursorExpired       Code = "cursor_expired"
	ErrPayloadMissing      Code = "payload_missing"
	ErrTooLarge            Code = "too_large"
	ErrUnknownQueue        Code = "unknown_queue"
	ErrTimeoutTooLong      Code = "timeout_too_long"
	ErrLateRow             Code = "late_row"
	ErrFormatTooOld        Code = "format_too_old"
	ErrStatsOff            Code = "stats_off"
	ErrThrottled           Code = "throttled"
	ErrInternal            Code = "internal"
	ErrUnavailable         Code = "unavailable"
)

var codeStatus = map[Code]int{
	ErrInvalidInput:        http.StatusBadRequest,
	ErrUnauthenticated:     http.StatusUnauthorized,
	ErrForbidden:           http.StatusForbidden,
	ErrNotFound:            http.StatusNotFound,
	ErrMethodNotAllowed:    http.StatusMethodNotAllowed,
	ErrIdempotencyConflict: http.StatusConflict,
	ErrLeaseLost:           http.StatusConflict,
	ErrConflict:            http.StatusConflict,
	ErrCursorExpired:       http.StatusGone,
	ErrPayloadMissing:      http.StatusGone,
	ErrTooLarge:            http.StatusRequestEntityTooLarge,
	ErrUnknownQueue:        http.StatusUnprocessableEntity,
	ErrTimeoutTooLong:      http.StatusUnprocessableEntity,
	ErrLateRow:             http.StatusUnprocessableEntity,
	ErrFormatTooOld:        http.StatusUnprocessableEntity,
	ErrStatsOff:            http.StatusUnprocessableEntity,
	ErrThrottled:           http.StatusTooManyRequests,
	ErrUnavailable:         http.StatusServiceUnavailable,
}

func (c Code) Error() string { return string(c) }

// Problemf makes a Problem with this code.
func (c Code) Problemf(format string, args ...any) *Problem {
	status, known := codeStatus[c]
	if !known {
		status = http.StatusInternalServerError
	}
	return &Problem{Title: http.StatusText(status), Status: status, Code: c, Detail: fmt.Sprintf(format, args...)}
}

// Problem is an RFC 9457 problem document, and the error for every refusal.
type Problem struct { //nolint:errname // RFC 9457 names it.
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Pointer is the JSON pointer of the offending input, if there is one.
	Pointer string `json:"pointer,omitempty"`
}

// At returns a copy of the problem with prefix put before its pointer.
func (p *Problem) At(prefix string) *Problem {
	moved := *p
	moved.Pointer = prefix + p.Pointer
	return &moved
}

func (p *Problem) Error() string {
	if p.Pointer == "" {
		return fmt.Sprintf("%s: %s", p.Code, p.Detail)
	}
	return fmt.Sprintf("%s at %q: %s", p.Code, p.Pointer, p.Detail)
}

// Unwrap returns the problem's Code.
func (p *Problem) Unwrap() error { return p.Code }
