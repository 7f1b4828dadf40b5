package tasks

import (
	"errors"

	"github.com/errand/errand/shared/task"
)

func notFound(id string) error { return task.ErrNotFound.Problemf("there is no task %.64q", id) }

// problemOf returns the problem that err is, or nil if it is a fault.
func problemOf(err error) *task.Problem {
	problem, _ := errors.AsType[*task.Problem](err)
	return problem
}

// problemAt puts prefix before the pointer of a problem. Any other error, and nil, stay as they are.
func problemAt(prefix string, err error) error {
	if problem := problemOf(err); problem != nil {
		return problem.At(prefix)
	}
	return err
}

// asProblem turns errPayloadMissing into a refusal, since trying again would not help. Any other error stays as it is.
func asProblem(err error) error {
	if errors.Is(err, errPayloadMissing) {
		return task.ErrPayloadMissing.Problemf("%v", err)
	}
	return err
}
