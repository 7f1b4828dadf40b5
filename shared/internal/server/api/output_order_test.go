package api

import (
	"net/http"
	"testing"

	"github.com/errand/errand/shared/task"
)

func TestAnOrderOfOutputThatCannotBeServedIsRefusedByName(t *testing.T) {
	s := start(t)
	output := pipelinePath(s.deploy()) + "/output"
	s.get(output + "?order=newest").want(http.StatusOK)
	s.get(output+"?order=latest").wantProblem(task.ErrInvalidInput, "oldest or newest")
	s.get(output+"?order=newest&wait=1s").wantProblem(task.ErrInvalidInput, "wait")
}
