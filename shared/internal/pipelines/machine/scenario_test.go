package machine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/process"
)

// TestScenarios runs the files in testdata on machinetest.Function. A command takes the arguments
// watermark=US and lateness=US, and one row on each line: KEY OP ARG TIME.
//
//	batch  applies the batch, and prints each output row as TIME KEY CAUSE STATE
//	jump   prints the row that would make the watermark jump into the future, with the clock at 0
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		r := newRig(t, machinetest.Function(process.Limits{}))
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			input := readBatch(t, d)
			if d.Cmd == "jump" {
				if index, found := r.batch(input).FirstJump(r.machine.Position().Watermark, time.UnixMicro(0)); found {
					return fmt.Sprint("row ", index)
				}
				return "none"
			}
			var out strings.Builder
			r.output = nil
			fault := r.run(input)
			for _, line := range r.output {
				report, err := process.DecodeRow[machinetest.Report](json.RawMessage(line))
				r.check(err)
				fmt.Fprintln(&out, report.Time.UnixMicro(), report.Key, report.Cause, report.State)
			}
			if fault != nil {
				fmt.Fprintf(&out, "%v (key %s)\n", fault, fault.Key)
			}
			fmt.Fprintf(&out, "keys=%d timers=%d", r.state.Size().Keys, r.state.Size().Timers)
			return out.String()
		})
	})
}

func readBatch(t *testing.T, d *datadriven.TestData) (batch process.Batch) {
	var watermarkUS, latenessUS int64
	if d.MaybeScanArgs(t, "watermark", &watermarkUS) {
		batch.WatermarkUS = &watermarkUS
	}
	if d.MaybeScanArgs(t, "lateness", &latenessUS) {
		batch.LatenessUS = &latenessUS
	}
	for line := range strings.Lines(d.Input) {
		var key, op string
		var arg, timeUS int64
		if _, err := fmt.Sscan(line, &key, &op, &arg, &timeUS); err != nil {
			d.Fatalf(t, "the row %q: %v", line, err)
		}
		batch.Rows = append(batch.Rows, machinetest.Row(key, op, arg, timeUS))
	}
	return batch
}
