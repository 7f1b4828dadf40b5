//go:build linux

package pipelines_test

import (
	"encoding/json"
	"strconv"
	"syscall"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/worker"
)

const (
	liveKeys  = 100_000
	batchRows = 4000
	// rowsPerMicrosecond brings each account round again before its timer is due, so that all the timers stay live.
	rowsPerMicrosecond = 20
)

// payments returns one batch of an endless stream that visits every account in a scattered order.
func payments(number int) process.Batch {
	const coprime = 38_197
	batch := process.Batch{Rows: make([]json.RawMessage, batchRows), LatenessUS: new(int64(100))}
	text := make([]byte, 0, batchRows*64)
	for i := range batch.Rows {
		n, start := int64(number*batchRows+i), len(text)
		text = strconv.AppendInt(append(text, `{"account":"account-`...), n*coprime%liveKeys, 10)
		text = strconv.AppendInt(append(text, `","amount":`...), n%50, 10)
		text = strconv.AppendInt(append(text, `,"ts":`...), 1_800_000_000_000_000+n/rowsPerMicrosecond, 10)
		text = append(text, '}')
		batch.Rows[i] = text[start:]
	}
	return batch
}

// BenchmarkPipeline times rows from one HTTP client to their commit on disk, in
// the service that "errand dev" runs. An operation is a million rows. CPU time and
// memory are those of the whole process, client included, so run it alone.
func BenchmarkPipeline(b *testing.B) {
	const batches = 1_000_000 / batchRows
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	monitor, w := examples.AccountMonitor(), worker.New()
	w.Process(monitor)
	service, err := local.Start(local.Options{Addr: "127.0.0.1:0", DataDir: b.TempDir(), Workers: []*worker.Worker{w}})
	check(err)
	defer func() { check(service.Close()) }()
	c, err := client.New(client.Options{URL: service.URL()})
	check(err)
	manifest, err := monitor.Descriptor.ToManifestJSON()
	check(err)
	status, _, err := c.CreatePipeline(b.Context(), process.CreatePipeline{TenantID: "t", Namespace: "n", Queue: queue, Manifest: manifest})
	check(err)

	sent := 0
	run := func(batches int) {
		for range batches {
			_, err := c.SendBatch(b.Context(), status.PipelineID, payments(sent), client.SendOptions{})
			check(err)
			sent++
		}
		status, err = c.WaitProcessed(b.Context(), status.PipelineID, uint64(sent))
		check(err)
		if status.Keys != liveKeys || status.Timers != liveKeys || status.OutputRows != uint64(sent*batchRows) {
			b.Fatalf("after %d batches the status is %+v", sent, status)
		}
	}
	run(liveKeys / batchRows)
	var before, after syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	for b.Loop() {
		run(batches)
	}
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	rows := float64(b.N * batches * batchRows)
	b.ReportMetric(rows/b.Elapsed().Seconds(), "rows/s")
	b.ReportMetric(float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano())/rows, "cpu-ns/row")
	b.ReportMetric(float64(after.Maxrss)*1024/1e6, "peak-MB")
}
