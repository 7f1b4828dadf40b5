package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
)

func TestAPipelineGoesOnFromItsSnapshotAfterAColdStart(t *testing.T) {
	d := deploy(t)
	ctx := t.Context()
	created, _, err := d.client.CreatePipeline(ctx, process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: readEvent(t, "account-monitor.manifest.json"),
	})
	check(t, err)
	id, cursor := created.PipelineID, ""
	// step has a batch processed, and returns its output.
	step := func(batch process.Batch) (output []string) {
		receipt := must(d.client.SendBatch(ctx, id, batch, client.SendOptions{})).in(t)
		d.workUntil("the batch to be processed", func() bool {
			return must(d.client.Pipeline(ctx, id)).in(t).ProcessedSequence == receipt.Sequence
		})
		for {
			page := must(d.client.Output(ctx, id, cursor, 0)).in(t)
			if cursor = page.NextCursor; len(page.Items) == 0 {
				return output
			}
			output = append(output, reports(t, page)...)
		}
	}

	expectReports(t, step(process.Batch{Rows: payments(60, 100_000, "alice")}), "{alice running 60}")
	// These outweigh all that came before, which makes a snapshot, and one too large for an item.
	crowd := make([]string, 2000)
	for i := range crowd {
		crowd[i] = fmt.Sprintf("account-%04d", i)
	}
	for _, at := range []int64{200_000, 200_001} {
		if got := step(process.Batch{Rows: payments(1, at, crowd...)}); len(got) != len(crowd) {
			t.Fatalf("%d rows gave %d", len(crowd), len(got))
		}
	}
	expectReports(t, step(process.Batch{Rows: payments(5, 100_001, "bob")}), "{bob running 5}")

	d.worker.kill()
	warm := len(d.worker.role.used)
	expectReports(t, step(process.Batch{Rows: payments(50, 100_002, "alice"), WatermarkUS: new(int64(150_000))}),
		"{alice threshold 110}", "{bob inactive 5}", "{alice inactive 110}")
	if status := must(d.client.Pipeline(ctx, id)).in(t); status.Keys != 2002 || status.Timers != 2000 {
		t.Errorf("the pipeline has %d keys and %d timers, want 2002 and 2000", status.Keys, status.Timers)
	}
	var blobs []string
	for _, p := range d.worker.role.used[warm:] {
		if p.action == "s3:GetObject" {
			blobs = append(blobs, p.resource)
		}
	}
	// Replaying history would read both of the large batches or their changes.
	if len(blobs) != 1 || !strings.Contains(blobs[0], "/pipelines/") {
		t.Errorf("the cold worker read the objects %q, want the snapshot alone", blobs)
	}

	state := must(d.client.KeyState(ctx, id, json.RawMessage(`{"account":"account-0007"}`))).in(t)
	if state.Value == nil || *state.Value != 2 {
		t.Errorf("a key from the snapshot has the state %+v, want 2", state)
	}
	if listed := collect(t, d.client.Pipelines(ctx, "acme", "billing")); len(listed) != 1 {
		t.Errorf("the pipelines are %+v", listed)
	}
	check(t, d.client.DeletePipeline(ctx, id))
}

func payments(amount int, atUS int64, accounts ...string) (rows []json.RawMessage) {
	for _, account := range accounts {
		rows = append(rows, fmt.Appendf(nil, `{"account":%q,"amount":%d,"ts":%d}`, account, amount, atUS))
	}
	return rows
}

// reports spells each row of the account monitor's output as {ACCOUNT KIND TOTAL}.
func reports(t *testing.T, page process.Output) (lines []string) {
	t.Helper()
	type report struct {
		Account, Kind string
		Total         int
	}
	for _, row := range page.Items {
		lines = append(lines, fmt.Sprint(decode[report](t, row)))
	}
	return lines
}

func expectReports(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the output is %.30q, want %q", got, want)
	}
}
