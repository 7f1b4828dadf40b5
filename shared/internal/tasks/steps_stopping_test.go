package tasks_test

import (
	"testing"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestARetryThatBringsAnUndoBackWaitsForTheCancelledAttempt(t *testing.T) {
	w := inMemory(t)
	id, c := w.submit(`1`), w.claim()
	w.store(c, refund+`,{"name":"keep","withdraw":"refund"}`)
	w.cancel(id)
	retry := task.Retry{RunID: c.Dispatch.RunID, FromStep: "keep"}
	_, err := w.Retry(w.ctx, tasks.Scope{}, id, retry)
	w.refused(err, task.ErrUnavailable)
	w.refused(w.trySettle(c, failure), task.ErrLeaseLost)
	_, err = w.Retry(w.ctx, tasks.Scope{}, id, retry)
	w.ok(err)
}
