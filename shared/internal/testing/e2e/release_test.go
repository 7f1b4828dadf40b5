package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// mixedDeployment is today's service on moto, whose only worker is the release's and uses the table directly.
type mixedDeployment struct {
	*mototest.Deployment
	client    *client.Client
	binary    string
	workerLog logBuffer
}

func TestTheReleasedWorkerBesideTodaysService(t *testing.T) {
	begin(t)
	binary := filepath.Join(t.TempDir(), "worker")
	must(run(checkout, nil, "bash", "-euc", `source scripts/tools.sh; install_once "$RELEASE_DIR" install_release
		go build -C "$RELEASE_DIR" -buildvcs=false -ldflags='-s -w' -o "$0" ./functions/worker`, binary)).in(t)

	t.Run("runs tasks, a fan-out and a pipeline at format 1", func(t *testing.T) {
		d := deployMixed(t, binary, 1)
		d.startWorker(t)
		d.runsTasks(t)
		d.runsFanOut(t)
		d.runsPipeline(t)
	})
	t.Run("harms nothing at format 2", func(t *testing.T) { deployMixed(t, binary, 2).leavesNewerRecord(t) })
}

func deployMixed(t *testing.T, binary string, format int) *mixedDeployment {
	d := &mixedDeployment{Deployment: mototest.New(t), binary: binary}
	service := app.New(durable.Config{
		Ports: d.Ports(), Format: format, Queues: map[string]durable.Queue{"default": {HeartbeatWindow: 30 * time.Second}},
	})
	check(t, service.Backend.RaiseFormat(t.Context()))
	h := must(host.Start(host.Config{App: service, Addr: "127.0.0.1:0", Open: true, SweepEvery: time.Hour})).in(t)
	t.Cleanup(h.Close)
	d.client = must(client.New(client.Options{URL: h.URL})).in(t)
	return d
}

func (d *mixedDeployment) startWorker(t *testing.T) {
	worker := exec.Command(d.binary)
	worker.Env = append(worker.Environ(), "ERRAND_QUEUE=default")
	for name, value := range d.Environment() {
		worker.Env = append(worker.Env, name+"="+value)
	}
	start(t, worker, &d.workerLog)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the worker's log:\n%s", &d.workerLog)
		}
	})
}

func (d *mixedDeployment) submit(t *testing.T, program, data string) (id string) {
	return must(d.client.Submit(t.Context(), submission(program, data), client.SubmitOptions{})).in(t).Task.TaskID
}

func (d *mixedDeployment) finish(t *testing.T, id string) (ended task.Task) {
	await(t, "the task to end", func() bool {
		ended = must(d.client.Get(t.Context(), id)).in(t)
		return ended.State.Ended()
	})
	return ended
}

func (d *mixedDeployment) runsTasks(t *testing.T) {
	large := `"` + strings.Repeat("blob ", 2000) + `"`
	expectSuccess(t, d.finish(t, d.submit(t, "echo", large)), 1, large)
	expectSuccess(t, d.finish(t, d.submit(t, "fail", `{"times":1}`)), 2, "2")
	expectSuccess(t, d.finish(t, d.submit(t, "count", `{"to":2}`)), 1, `{"counted":2,"resumed_from":0}`)
	if got := d.finish(t, d.submit(t, "sum-squares", `{"up_to":3}`)); string(got.Result) != "14" {
		t.Errorf("the handler's own fan-out ended as %+v", got)
	}

	// Each side changes the record in turn: the worker fails it, the service retries it, and the worker runs it again.
	id := d.submit(t, "fail", `{"times":1,"permanent":true}`)
	retried := must(d.client.Retry(t.Context(), id, task.Retry{RunID: d.finish(t, id).RunID})).in(t)
	var runs []string
	d.finish(t, id)
	for attempt, err := range d.client.Attempts(t.Context(), id) {
		runs = append(runs, must(attempt, err).in(t).RunID)
	}
	if len(runs) != 2 || runs[0] != retried.RunID || runs[1] == retried.RunID {
		t.Errorf("the attempts are of the runs %q, want one of the retry's run %s after one of the first", runs, retried.RunID)
	}
}

func (d *mixedDeployment) runsFanOut(t *testing.T) {
	id := must(d.client.SubmitFanOut(t.Context(), task.SubmitFanOut{TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{
		Queue: "default", Program: task.Program{ID: "square", Version: "1"}, MaxConcurrency: 2,
		Items: []json.RawMessage{[]byte(`2`), []byte(`3`), []byte(`4`)},
	}}, client.SubmitOptions{})).in(t).Task.TaskID
	got := []string{string(d.finish(t, id).State)}
	for member, err := range d.client.Members(t.Context(), id, client.MemberOptions{}) {
		got = append(got, string(must(member, err).in(t).Result))
	}
	if fmt.Sprint(got) != "[succeeded 4 9 16]" {
		t.Errorf("the fan-out and its members are %q", got)
	}
}

func (d *mixedDeployment) runsPipeline(t *testing.T) {
	manifest := must(new(examples.AccountMonitor().Descriptor).ToManifestJSON()).in(t)
	p, _, err := d.client.CreatePipeline(t.Context(), process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: manifest,
	})
	check(t, err)
	// The second batch and its output are too large for their records, so each side reads blobs that the other wrote.
	const rows = 200
	var batch process.Batch
	for i := range 1 + rows {
		batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"account":"account-%d","amount":1,"ts":1000}`, i))
	}
	for _, some := range [][]json.RawMessage{batch.Rows[:1], batch.Rows[1:]} {
		must(d.client.SendBatch(t.Context(), p.PipelineID, process.Batch{Rows: some}, client.SendOptions{})).in(t)
	}
	got, cursor := 0, ""
	await(t, "an output row for each input row", func() bool {
		page := must(d.client.Output(t.Context(), p.PipelineID, cursor, 0)).in(t)
		got, cursor = got+len(page.Items), page.NextCursor
		return got == 1+rows
	})
}

func (d *mixedDeployment) leavesNewerRecord(t *testing.T) {
	store, id := d.Ports().Store, d.submit(t, "echo", `"newer"`)
	newer := must(store.Get(t.Context(), durable.KeyOf("task", id))).in(t)
	// Only a task that uses a feature of format 2 gets this byte, and the byte is all that the old worker looks at.
	newer.Value[0] = 2
	check(t, store.Put(t.Context(), port.Write{Record: newer, Expect: newer.Revision}))
	format := must(store.Get(t.Context(), durable.FormatKey)).in(t)

	d.startWorker(t)
	await(t, "the worker to refuse the record", func() bool { return strings.Contains(d.workerLog.String(), "it is not in format 1") })
	expectSuccess(t, d.finish(t, d.submit(t, "echo", `"plain"`)), 1, `"plain"`)
	for _, before := range []port.Record{newer, format} {
		if after := must(store.Get(t.Context(), before.Key)).in(t); !reflect.DeepEqual(after, before) {
			t.Errorf("the record changed from %q to %q", before.Value, after.Value)
		}
	}
	if got := must(d.client.Get(t.Context(), id)).in(t); got.State != task.Queued || got.Attempt != 0 {
		t.Errorf("the task is %s at attempt %d, want it to wait for a newer worker", got.State, got.Attempt)
	}
}
