package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
)

func TestTheStatsFunctionFoldsTheStreamAndTheBuiltInOneRetriesAGroup(t *testing.T) {
	d, ctx := deploy(t), t.Context()
	folder := d.newFunction("Stats", d.daemon.address)
	table := mototest.Deployment{AWS: must(aws.LoadAWS(ctx)).in(t)}
	for id, r := range d.Resources {
		if r.Type == tableType {
			table.Table = d.names[id]
		}
	}
	stream := table.Feed()
	check(t, stream.Start(nil))
	folder.env = append(folder.env, "ERRAND_TASK_METRICS=1")

	doomed := submission("fail", `{"times":2}`)
	doomed.RetryPolicy.MaxAttempts = 1
	failed := d.finish(d.submit(doomed))
	d.finish(d.submit(submission("echo", "1")))
	// The first batch is cut short, and the second, which comes twice, begins where it began.
	for _, limit := range []int{4, 1000, 1000} {
		if reply := must(folder.invoke(must(stream.Event(ctx, limit)).in(t))).in(t); string(reply) != `{"state":{}}` {
			t.Fatalf("the reply is %s", reply)
		}
	}
	total := must(d.client.Stats(ctx, client.StatsOptions{})).in(t).Total
	if total.Submitted != 2 || total.Succeeded != 1 || total.Failed != 1 {
		t.Errorf("the total is %+v", total)
	}
	await(t, "the line of metrics", func() bool { return strings.Contains(folder.log.String(), `"TasksSucceeded":1,"TasksFailed":1`) })

	// This filter has no namespace, so the function reads the directory of scopes as well as an index.
	retry := task.Operation{Action: task.ActionRetry, Filter: task.Filter{TenantID: "acme", Group: failed.FailureGroup}}
	op := d.builtIn().finish(must(d.client.StartOperation(ctx, retry, "")).in(t).TaskID)
	expectSuccess(t, op, 1, string(must(json.Marshal(task.OperationResult{Done: 1})).in(t)))
	if d.get(failed.TaskID).RunID == failed.RunID {
		t.Error("the task was not retried")
	}
}

func TestWorkersLinkNoStatistics(t *testing.T) {
	linked := strings.Fields(must(run(checkout, nil, "go", "list", "-deps", "./functions/worker")).in(t))
	for _, name := range []string{module + "/shared/internal/stats", "github.com/DataDog/sketches-go/ddsketch"} {
		if slices.Contains(linked, name) {
			t.Errorf("%s is linked", name)
		}
	}
}
