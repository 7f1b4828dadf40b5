package limits_test

import (
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
)

func TestARateOverTwoQueuesGoesOnWhenTheWorkersOfOneAreBusy(t *testing.T) {
	w := newWorld(t)
	w.App = app.New(durable.Config{
		Ports: w.ports, AnyQueue: &durable.Queue{HeartbeatWindow: window}, Format: 2, Parallelism: 1, Now: func() time.Time { return w.now },
	})
	claims := func(queue string) bool {
		claim, err := w.Tasks.Poll(t.Context(), queue, 0, nil)
		w.check(err)
		return claim != nil
	}
	w.put("api", `{"rate":{"count":1,"per_ms":1000}}`)
	long := submission("p", `"long"`)
	long.Queue = "busy"
	_, _, err := w.Tasks.Submit(t.Context(), &long, tasks.Options{})
	w.check(err)
	w.submitMany("p", "%d", 3)
	if !claims("busy") {
		t.Fatal("the first task did not start")
	}
	for i := range 3 {
		w.now = w.now.Add(1200 * time.Millisecond)
		if claims(durable.BuiltInQueue); !claims("q") {
			t.Fatalf("task %d of the other queue did not start", i)
		}
	}
}
