package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/testing/ratedapi"
	"github.com/errand/errand/shared/task"
)

func TestALambdaWorkerKeepsToAnAPIsRateAfterAPause(t *testing.T) {
	const tasks = 9
	d := deploy(t)
	d.worker.binary = filepath.Join(t.TempDir(), "worker")
	const source = "./shared/internal/testing/ratedapi/worker"
	must(run(checkout, nil, "go", "build", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", d.worker.binary, source)).in(t)
	// The API's span is shorter than the limit's, since a busy test machine can delay one call by more than the limit's margin.
	api := &ratedapi.API{Count: 3, Span: 4 * time.Second, Now: time.Now}
	url := serve(t, api)
	rate := &task.Rate{Count: api.Count, PerMS: 6000}
	must(d.client.PutLimit(t.Context(), "api", task.Limit{Concurrency: 3, Rate: rate, Paused: true})).in(t)

	var ids []string
	for i := range tasks {
		ids = append(ids, d.submit(submission(ratedapi.Program.ID, fmt.Sprintf(`"%s/%d"`, url, i))))
	}
	if held := d.get(ids[0]); held.Limit != "api" || len(d.receive().Records) > 0 {
		t.Fatalf("the task is %+v, or has a message", held)
	}
	check(t, d.client.ResumeLimit(t.Context(), "api"))
	d.workUntil("every call", func() bool {
		accepted, refused, _ := api.Tally()
		return accepted+refused >= tasks
	})
	var starts []time.Time
	for i, id := range ids {
		ended := d.finish(id)
		expectSuccess(t, ended, 1, "200")
		if starts = append(starts, ended.StartedAt); i >= 2*rate.Count && starts[i].Sub(starts[i-2*rate.Count]) < 6*time.Second {
			t.Errorf("the tasks started at %v", starts)
		}
	}
	accepted, refused, _ := api.Tally()
	if t.Logf("%d calls in %v", accepted, starts[tasks-1].Sub(starts[0])); refused > 0 {
		t.Errorf("the API refused %d calls", refused)
	}
	check(t, d.client.DeleteLimit(t.Context(), "api", client.DeleteLimitOptions{}))
	d.sweep()
}
