package hooks_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const batchRows = 2000

// onDisk is the service that "errand dev" runs, with a pipeline of the account monitor.
// Each of its rows puts out one of the kind "running".
type onDisk struct {
	*client.Client
	b          *testing.B
	pipelineID string
}

// timeOnDisk returns how long do takes in a new service, which has a hook for rows of this kind unless kind is empty.
func timeOnDisk(b *testing.B, kind string, do func(onDisk)) time.Duration {
	monitor, w := examples.AccountMonitor(), worker.New()
	w.Process(monitor)
	service := must(local.Start(local.Options{Addr: "127.0.0.1:0", DataDir: b.TempDir(), Workers: []*worker.Worker{w}}))
	defer service.Close()
	c := must(client.New(client.Options{URL: service.URL()}))
	p, _, err := c.CreatePipeline(b.Context(), process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: must(monitor.Descriptor.ToManifestJSON()),
	})
	if err == nil && kind != "" {
		_, _, err = c.PutHook(b.Context(), "rows", task.HookSpec{
			On: []task.Trigger{task.OnPipelineRow}, Match: task.HookMatch{Row: map[string]json.RawMessage{"kind": []byte(strconv.Quote(kind))}},
			To: task.HookTarget{Task: &task.HookTask{Queue: "idle", Program: task.Program{ID: "echo", Version: "1"}}},
		})
	}
	start := time.Now()
	do(onDisk{c, b, must(p, err).PipelineID})
	return time.Since(start)
}

func payment(n int) []byte {
	return fmt.Appendf(nil, `{"account":"account-%d","amount":0,"ts":1800000000000000}`, n%10_000)
}

// send sends rows, and returns once they are processed.
func (s onDisk) send(rows int) {
	var receipt process.Receipt
	for first := 0; first < rows; first += batchRows {
		var batch process.Batch
		for n := range batchRows {
			batch.Rows = append(batch.Rows, payment(first+n))
		}
		receipt = must(s.SendBatch(s.b.Context(), s.pipelineID, batch, client.SendOptions{}))
	}
	if p := must(s.WaitProcessed(s.b.Context(), s.pipelineID, receipt.Sequence)); p.OutputRows != uint64(rows) {
		s.b.Fatalf("%d rows were put out, want %d", p.OutputRows, rows)
	}
}

// awaitTasks returns once the queue "idle" has the messages of so many tasks.
func (s onDisk) awaitTasks(count int) {
	arrived := func(q task.QueueStats) bool { return q.Queue == "idle" && q.Backlog >= int64(count) }
	for deadline := time.Now().Add(5 * time.Minute); !slices.ContainsFunc(must(s.Queues(s.b.Context())), arrived); {
		if time.Sleep(5 * time.Millisecond); time.Now().After(deadline) {
			s.b.Fatal("the tasks did not start")
		}
	}
}

// BenchmarkRowsStartTasks compares 10,000 rows that each start a task with a batch submission of as many tasks of the same size.
func BenchmarkRowsStartTasks(b *testing.B) {
	const count = 10_000
	items := make([]task.BatchItem, count)
	for n := range items {
		items[n].Task = task.SubmitTask{
			TenantID: "acme", Namespace: "billing", Queue: "idle", Program: task.Program{ID: "echo", Version: "1"},
			Data: fmt.Appendf(nil, `{"data":{"pipeline_id":"%036d","row":%s},"timestamp":"2030-01-01T00:00:00Z","type":"pipeline.row"}`,
				n, payment(n)),
		}
	}
	var byRows, byBatch time.Duration
	for b.Loop() {
		byRows += timeOnDisk(b, "running", func(s onDisk) {
			s.send(count)
			s.awaitTasks(count)
		})
		byBatch += timeOnDisk(b, "", func(s onDisk) {
			must(s.SubmitBatch(b.Context(), items))
			s.awaitTasks(count)
		})
	}
	b.ReportMetric(float64(b.N*count)/byRows.Seconds(), "hooked/s")
	b.ReportMetric(float64(b.N*count)/byBatch.Seconds(), "plain/s")
}

// BenchmarkRowsMatchNoHook compares a pipeline that has a hook for other rows with one that has no hook.
func BenchmarkRowsMatchNoHook(b *testing.B) {
	const count = 200_000
	var hooked, plain time.Duration
	for b.Loop() {
		// Each goes first once, so that neither gains from its place.
		for _, kind := range []string{"inactive", "", "", "inactive"} {
			if took := timeOnDisk(b, kind, func(s onDisk) { s.send(count) }); kind == "" {
				plain += took
			} else {
				hooked += took
			}
		}
	}
	b.ReportMetric(float64(2*b.N*count)/hooked.Seconds(), "hooked/s")
	b.ReportMetric(float64(2*b.N*count)/plain.Seconds(), "plain/s")
}
