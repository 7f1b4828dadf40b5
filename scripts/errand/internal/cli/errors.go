package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// The exit codes.
const (
	ExitOK      = 0
	ExitFailure = 1
	ExitUsage   = 2
)

// usageError is a fault in the command line itself.
type usageError struct{ error }

// Usage marks err as a fault in the command line, which exits 2.
func Usage(err error) error { return usageError{err} }

// Usagef is Usage with a formatted message.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// BlameFlags turns the service's invalid_input into a usage error. Use it where all the input came from flags.
func BlameFlags(err error) error {
	if problem, isProblem := errors.AsType[*task.Problem](err); isProblem && problem.Code == task.ErrInvalidInput {
		return Usagef("%s", problem.Detail)
	}
	return err
}

// hintedError is an error that knows what the user should do next.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

// WithHint adds to err a sentence on what the user should do next.
func WithHint(err error, hint string) error { return hintedError{err, hint} }

// HintOf returns the hint that WithHint added to err, or "".
func HintOf(err error) string {
	hinted, _ := errors.AsType[hintedError](err)
	return hinted.hint
}

// problemHints say what to do about refusals that any command can meet.
var problemHints = map[task.Code]string{
	task.ErrUnauthenticated: `Set ERRAND_TOKEN to a valid token. An admin makes one with "errand token create".`,
	task.ErrForbidden:       "Check --tenant, --namespace and --queue against the token in ERRAND_TOKEN, or use another token.",
	task.ErrNotFound:        "Check the id and ERRAND_URL. What has expired, or is outside the token's scope, is not found either.",
	task.ErrUnknownQueue:    `"errand queues" lists the queues of this deployment.`,
	task.ErrThrottled:       "The service is busy. It is safe to run the command again.",
	task.ErrUnavailable:     "It is safe to run the command again.",

	task.ErrIdempotencyConflict: "Use a new --idempotency-key for new work, or repeat the first request unchanged.",
}

// ErrorReport is an error as --json prints it.
type ErrorReport struct {
	Error   string    `json:"error"`
	Line    int       `json:"line,omitempty"`
	Code    task.Code `json:"code,omitempty"`
	Pointer string    `json:"pointer,omitempty"`
	Hint    string    `json:"hint,omitempty"`
}

// Describe gathers what is known of err, with the best hint for it.
func Describe(err error) ErrorReport {
	report := ErrorReport{Error: err.Error()}
	if fault, ofLine := errors.AsType[lineError](err); ofLine {
		report.Line = fault.Line
	}
	if problem, isProblem := errors.AsType[*task.Problem](err); isProblem {
		report.Code, report.Pointer, report.Hint = problem.Code, problem.Pointer, problemHints[problem.Code]
	} else if errors.Is(err, client.ErrUnreachable) {
		report.Hint = `Start a service with "errand dev", or set ERRAND_URL to that of a running one.`
	}
	report.Hint = cmp.Or(HintOf(err), report.Hint)
	return report
}

// Report prints err with what to do next, and returns the exit code.
func (a *App) Report(cmd *cobra.Command, err error) int {
	if err == nil {
		return ExitOK
	}
	report, code := Describe(err), ExitFailure
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		report.Hint, code = cmp.Or(HintOf(err), fmt.Sprintf(`See "%s --help".`, cmd.CommandPath())), ExitUsage
	}
	if a.JSON {
		a.Notes.JSON(report)
		return code
	}
	a.Notes.Linef("errand: %s", report.Error)
	if report.Hint != "" {
		a.Notes.Linef("%s", report.Hint)
	}
	return code
}

// maxListedFaults is how many faults a person is shown. --json reports all.
const maxListedFaults = 20

// Faults reports the errors that a command goes on after, as they are found.
type Faults struct {
	App   *App
	Count int
	// Hint is that of the first fault that has one.
	Hint string
}

// Add prints one fault.
func (f *Faults) Add(err error) {
	report := Describe(err)
	if f.Hint == "" {
		f.Hint = report.Hint
	}
	switch f.Count++; {
	case f.App.JSON:
		f.App.Notes.JSON(report)
	case f.Count <= maxListedFaults:
		f.App.Notes.Linef("%s", report.Error)
	case f.Count == maxListedFaults+1:
		f.App.Notes.Linef("There are more. --json lists them all.")
	}
}
