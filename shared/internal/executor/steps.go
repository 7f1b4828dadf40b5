package executor

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/task"
)

// storeStepsTimeout is longer than callTimeout, because giving up means that a step's work is done again.
const storeStepsTimeout = time.Minute

// StoredSteps returns all the steps of the run: those in the claim, and those that did not fit it.
func (a *Attempt) StoredSteps() ([]task.Step, error) {
	steps := slices.Clip(a.Claim.Steps)
	if a.Claim.StepsCursor == "" {
		return steps, nil
	}
	for step, err := range a.Line.Steps(a.calls, a.Claim.StepsCursor) {
		if err != nil {
			return nil, a.explain(err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// StoreSteps stores entries that have passed request.CheckSteps, even while the worker is stopping, and returns each as it is stored.
func (a *Attempt) StoreSteps(entries []task.StepEntry) (stored []task.Step, err error) {
	err = retry(a.calls, storeStepsTimeout, func() (err error) {
		stored, err = a.Line.StoreSteps(a.calls, entries)
		return err
	})
	return stored, nameStep(a.explain(err), entries)
}

// entryPointer matches the pointer of a problem with one entry of a request for steps, or of a suspension.
var entryPointer = regexp.MustCompile(`^/(?:steps|outcome/store)/(\d+)`)

// nameStep adds the step's name to a problem with one of entries, since the handler's author never sees the request.
func nameStep(err error, entries []task.StepEntry) error {
	if problem, is := errors.AsType[*task.Problem](err); is {
		if match := entryPointer.FindStringSubmatch(problem.Pointer); match != nil {
			if i, _ := strconv.Atoi(match[1]); i < len(entries) {
				return fmt.Errorf("the step %q: %w", entries[i].Name, err)
			}
		}
	}
	return err
}

// RefusedError is an answer of the service that another attempt would only get again.
type RefusedError struct{ *task.Problem }

func (e RefusedError) Unwrap() error { return e.Problem }

// explain ends the handler's context if err says that the lease is lost, and marks a refusal as a RefusedError.
func (a *Attempt) explain(err error) error {
	switch problem, _ := errors.AsType[*task.Problem](err); {
	case errors.Is(err, task.ErrLeaseLost):
		a.heartbeat.lost(err)
	case isRefusal(err) && !isAccessProblem(err):
		return RefusedError{problem}
	}
	return err
}
