package billing_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/server/api"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/testing/billing"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
)

const (
	maxWriteUnits = 6
	maxCalls      = 5
)

// sampledTracer makes records as large as tracing can.
type sampledTracer struct{ port.NoTracer }

func (sampledTracer) Header(context.Context) string {
	return "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASmallTaskTakesSixWriteUnitsAndFiveCallsAndItsRepeatOneCall(t *testing.T) {
	d := mototest.New(t)
	lambda := d.Ports().Queues // Lambda's own receive and delete are not our calls.
	meter := billing.Attach(&d.AWS)
	// The two functions share no memory.
	newBackend := func() *durable.Backend {
		queues := map[string]durable.Queue{"default": {HeartbeatWindow: time.Minute}}
		return durable.New(durable.Config{Ports: d.Ports(), Queues: queues, Tracer: sampledTracer{}})
	}
	front, back := newBackend(), newBackend()
	handler := api.New(api.Config{Tasks: tasks.New(front), Open: true})
	worker := executor.NewWorker(executor.Settings{Queue: "default"})
	worker.HandleAny(func(context.Context, *executor.Attempt) task.Outcome {
		return task.Outcome{Kind: task.OutcomeSucceeded, Result: json.RawMessage(`{"greeting":"hello, world"}`)}
	})
	feed, err := executor.NewDirect(worker, back, tasks.New(back), pipelines.New(back))
	must(t, err)

	submission, err := os.ReadFile("../../../../events/echo.json")
	must(t, err)
	submit := func(wantStatus int) (submitted task.Task) {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "http://127.0.0.1/v1/tasks", bytes.NewReader(submission)))
		if reply.Code != wantStatus {
			t.Fatalf("status %d, want %d: %s", reply.Code, wantStatus, reply.Body)
		}
		must(t, json.Unmarshal(reply.Body.Bytes(), &submitted))
		return submitted
	}

	submit(http.StatusCreated)
	deliveries, err := lambda.Receive(t.Context(), "default", 1, port.MaxReceiveWait)
	must(t, err)
	feed.Handle(t.Context(), deliveries)
	first := meter.Take()
	t.Logf("one task: %+v", first)
	if first.WriteUnits > maxWriteUnits || first.TotalCalls() > maxCalls || first.Calls["SQS.SendMessage"] != 1 {
		t.Errorf("one task took %+v, want at most %d write units and %d calls, one of them a send", first, maxWriteUnits, maxCalls)
	}

	if state := submit(http.StatusOK).State; state != task.Succeeded {
		t.Errorf("the task is %s, so the counts are not of a whole one", state)
	}
	if repeat := meter.Take(); repeat.TotalCalls() != 1 {
		t.Errorf("a repeat took %+v, want one call", repeat)
	}
}
