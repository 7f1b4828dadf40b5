package worker

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestAnInvocationThatAbandonsAHandlerEndsTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Options{Queue: "q"})
		w.HandleAny(func(context.Context, *Job[json.RawMessage]) (json.RawMessage, error) {
			<-t.Context().Done()
			return nil, nil
		})
		a := app.New(durable.Config{Ports: memory.New(time.Now), AnyQueue: &durable.Queue{}})
		feed, err := a.Feed(w.runtime())
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := a.Tasks.Submit(t.Context(), &task.SubmitTask{
			TenantID: "t", Namespace: "n", Queue: "q", Program: task.Program{ID: "job", Version: "1"}, Data: json.RawMessage(`1`),
			RetryPolicy: task.RetryPolicy{MaxAttempts: 1}, AttemptTimeoutMS: time.Hour.Milliseconds(),
		}, tasks.Options{}); err != nil {
			t.Fatal(err)
		}
		batch, err := a.Backend.Ports.Queues.Receive(t.Context(), "q", 1, 0)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		defer func() {
			if recover() == nil {
				t.Error("the invocation returned, so Lambda would freeze the handler and thaw it in the next one")
			}
		}()
		aws.HandleBatch(ctx, feed, events.SQSEvent{Records: []events.SQSMessage{{Body: string(batch[0].Body)}}})
	})
}
