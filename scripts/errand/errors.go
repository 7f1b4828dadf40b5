package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a fault in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// blameFlags is for a call whose input came from flags alone.
func blameFlags(err error) error {
	if problem, isProblem := errors.AsType[*task.Problem](err); isProblem && problem.Code == task.ErrInvalidInput {
		return usagef("%s", problem.Detail)
	}
	return err
}

// hintedError is an error that knows what the user should do next.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

func withHint(err error, hint string) error { return hintedError{err, hint} }

func hintOf(err error) string {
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

// errorReport is an error as --json prints it.
type errorReport struct {
	Error   string    `json:"error"`
	Line    int       `json:"line,omitempty"`
	Code    task.Code `json:"code,omitempty"`
	Pointer string    `json:"pointer,omitempty"`
	Hint    string    `json:"hint,omitempty"`
}

func describe(err error) errorReport {
	report := errorReport{Error: err.Error()}
	if fault, ofLine := errors.AsType[lineError](err); ofLine {
		report.Line = fault.line
	}
	if problem, isProblem := errors.AsType[*task.Problem](err); isProblem {
		report.Code, report.Pointer, report.Hint = problem.Code, problem.Pointer, problemHints[problem.Code]
	} else if errors.Is(err, client.ErrUnreachable) {
		report.Hint = `Start a service with "errand dev", or set ERRAND_URL to that of a running one.`
	}
	report.Hint = cmp.Or(hintOf(err), report.Hint)
	return report
}

// report prints err with what to do next, and returns the exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitOK
	}
	report, code := describe(err), exitFailure
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		report.Hint, code = cmp.Or(hintOf(err), fmt.Sprintf(`See "%s --help".`, cmd.CommandPath())), exitUsage
	}
	if a.json {
		a.notes.JSON(report)
		return code
	}
	a.notes.Linef("errand: %s", report.Error)
	if report.Hint != "" {
		a.notes.Linef("%s", report.Hint)
	}
	return code
}

// maxListedFaults is how many faults a person is shown. --json reports all.
const maxListedFaults = 20

// faults reports the errors that a command goes on after, as they are found.
type faults struct {
	app   *app
	count int
	// hint is that of the first fault that has one.
	hint string
}

func (f *faults) add(err error) {
	report := describe(err)
	if f.hint == "" {
		f.hint = report.Hint
	}
	switch f.count++; {
	case f.app.json:
		f.app.notes.JSON(report)
	case f.count <= maxListedFaults:
		f.app.notes.Linef("%s", report.Error)
	case f.count == maxListedFaults+1:
		f.app.notes.Linef("There are more. --json lists them all.")
	}
}
