package errandtest_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestRunUntilIdleTakesEventsToBusesAndThroughAReceiversOutage(t *testing.T) {
	var requests atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 15 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	w := worker.New()
	worker.Handle(w, "nothing", "1", func(context.Context, *worker.Job[int]) (int, error) { return 0, nil })
	s := errandtest.New(t, w)
	for name, to := range map[string]task.HookTarget{"call": {URL: receiver.URL}, "bus": {EventBus: "audit"}} {
		if _, _, err := s.Client.PutHook(t.Context(), name, task.HookSpec{On: []task.Trigger{task.OnSucceeded}, To: to}); err != nil {
			t.Fatal(err)
		}
	}
	submitted, err := s.Client.Submit(t.Context(), task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default", Program: task.Program{ID: "nothing", Version: "1"}, Data: []byte("0"),
	}, client.SubmitOptions{})
	if err == nil {
		err = s.RunUntilIdle(t.Context())
	}
	var event task.Event[task.Task]
	details := s.BusEvents("audit")
	if err != nil || len(details) != 1 || json.Unmarshal(details[0], &event) != nil || event.Data.TaskID != submitted.Task.TaskID {
		t.Errorf("the bus has %s: %v", details, err)
	}
	if requests.Load() != 15 {
		t.Errorf("the receiver got %d requests, want 15", requests.Load())
	}
}
