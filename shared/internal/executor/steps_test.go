package executor_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func TestUndosStartWhenACancelledHandlerReturnsAndNotBefore(t *testing.T) {
	// With no heartbeat window the lease lasts for the attempt's whole timeout, so only the worker's report can start the undo.
	inBubble(t, durable.Queue{}, func(r *rig) {
		id, cancelled, release := r.submit(`"order"`, 1, 10*time.Minute), make(chan struct{}), make(chan struct{})
		r.poll(2, func(ctx context.Context, a *executor.Attempt) task.Outcome {
			if string(a.Claim.Data) == `"refund"` {
				return success
			}
			undo, err := request.CheckSteps([]task.StepEntry{{Name: "refund", Undo: &task.Call{Program: program, Data: []byte(`"refund"`)}}})
			r.ok(err)
			_, err = a.StoreSteps(undo)
			r.ok(err)
			<-cancelled
			_, err = a.StoreSteps([]task.StepEntry{{Name: "charge", Result: json.RawMessage(`1`)}})
			<-ctx.Done()
			<-release
			return executor.Failure(err)
		})
		pass(time.Second)
		_, err := r.service.Cancel(r.t.Context(), tasks.Scope{}, id)
		r.ok(err)
		close(cancelled)
		pass(5 * time.Second)
		equal(r, "the undos while the handler runs", r.get(id).Undo, task.UndoRunning)
		close(release)
		pass(time.Second)
		equal(r, "the undos", r.get(id).Undo, task.UndoSucceeded)
		equal(r, "the history", r.history(id), "1:cancelled")
	})
}
