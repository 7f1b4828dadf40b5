package pipelines

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/process"
)

// TestRules runs the files in testdata/rules. Each command applies one rule to a head, and prints
// what the rule asks for and how it leaves the head. Times count from the start of the file.
//
//	accept                                    a batch arrives
//	claim [lacking] [nobody] [label=N]        a worker gets a message; by default the current one
//	commit [fault=CODE] [row] [replay-safe]   the runner commits; without a fault it has finished one batch
//	check-lease                               the sweeper looks at the lease
//	resolve halt=N [skip]                     an operator resumes or skips
//
// Any command takes after=DURATION, which first moves the clock, and times=N, which repeats both.
func TestRules(t *testing.T) {
	datadriven.Walk(t, "testdata/rules", func(t *testing.T, path string) {
		const start = record.Time(1_000_000)
		h, m := &head{ID: "pipeline"}, record.Moment{Now: start, Grace: time.Minute}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var after time.Duration
			var change record.Change
			var err error
			times := 1
			d.MaybeScanArgs(t, "after", &after)
			d.MaybeScanArgs(t, "times", &times)
			for range times {
				m.Now = m.Now.Add(after)
				if change, err = applyCommand(t, d, h, m); err != nil {
					return err.Error()
				}
			}
			return describeChange(change) + "\n" + describeHead(h, start)
		})
	})
}

func applyCommand(t *testing.T, d *datadriven.TestData, h *head, m record.Moment) (record.Change, error) {
	switch d.Cmd {
	case "accept":
		return h.accept(m, machine.Watermark{}), nil
	case "claim":
		c := claim{label: h.Label(), leaseID: "lease", window: 30 * time.Second, nobodyHasIt: d.HasArg("nobody")}
		if d.MaybeScanArgs(t, "label", &c.label); d.HasArg("lacking") {
			c.lacking = "the function"
		}
		return h.claim(m, c), nil
	case "commit":
		var code string
		if !d.MaybeScanArgs(t, "fault", &code) {
			h.Progress.Sequence++
			return h.afterCommit(m, nil, false), nil
		}
		fault := &machine.Fault{Code: process.HaltCode(code)}
		if d.HasArg("row") {
			fault.Row = new(0)
		}
		return h.afterCommit(m, fault, d.HasArg("replay-safe")), nil
	case "check-lease":
		change, _ := h.checkLease(m, "lease")
		return change, nil
	case "resolve":
		var haltID uint64
		d.ScanArgs(t, "halt", &haltID)
		return h.resolve(m, haltID, d.HasArg("skip"))
	}
	return record.Change{}, fmt.Errorf("unknown command %q", d.Cmd)
}

func describeChange(change record.Change) string {
	if !change.Write {
		return "nothing"
	}
	text := "write"
	for _, effect := range change.Effects {
		text += fmt.Sprintf(", %s in %s", effect.Kind, effect.Delay)
	}
	return text
}

func describeHead(h *head, start record.Time) string {
	parts := []string{fmt.Sprintf("lag=%d message=%d", h.lag(), h.Message)}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(h.Due != 0, "due=%s", h.Due.Sub(start))
	add(h.Lease != nil, "leased")
	add(h.Failures > 0, "failures=%d", h.Failures)
	add(h.Losses > 0, "losses=%d", h.Losses)
	add(h.Skip, "skip")
	if h.Halt != nil {
		add(true, "halt=%d:%s", h.Halt.HaltID, h.Halt.Code)
	}
	return strings.Join(parts, " ")
}
