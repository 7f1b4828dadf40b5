package request_test

import (
	"errors"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func TestAnOperationThatEndsAtTheUnixEpochIsRefusedAndNotWidened(t *testing.T) {
	for name, refused := range map[string]bool{"until": true, "ended_until": true, "since": false, "ended_since": false} {
		_, err := request.Operation([]byte(`{"action":"cancel","filter":{"` + name + `":"1970-01-01T01:00:00+01:00"}}`))
		problem, isProblem := errors.AsType[*task.Problem](err)
		if isProblem != refused || refused && problem.Pointer != "/filter/"+name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
