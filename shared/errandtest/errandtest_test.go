package errandtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAdvanceTimesARunningAttemptOutAndLaterEndsRetention(t *testing.T) {
	started, causes := make(chan struct{}), make(chan error, 1)
	w := worker.New()
	worker.Handle(w, "hang", "1", func(ctx context.Context, _ *worker.Job[int]) (int, error) {
		close(started)
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return 0, ctx.Err()
	})
	service := errandtest.New(t, w)
	submitted, err := service.Client.Submit(t.Context(), task.SubmitTask{
		TenantID: "t", Namespace: "n", Queue: "default", Program: task.Program{ID: "hang", Version: "1"},
		Data: json.RawMessage(`0`), RetryPolicy: task.RetryPolicy{MaxAttempts: 1},
	}, client.SubmitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	<-started
	service.Advance(5 * time.Minute)
	if cause := <-causes; !errors.Is(cause, task.ErrLeaseLost) {
		t.Errorf("the handler's context ended with %v", cause)
	}
	ended, err := service.Client.Get(t.Context(), submitted.Task.TaskID)
	if err != nil || ended.Error == nil || ended.Error.Code != task.FailureTimedOut {
		t.Fatalf("the task is %s (%v), %v", ended.State, ended.Error, err)
	}
	service.Advance(30 * 24 * time.Hour)
	if _, err := service.Client.Get(t.Context(), submitted.Task.TaskID); !errors.Is(err, task.ErrNotFound) {
		t.Errorf("after retention, got %v", err)
	}
}
