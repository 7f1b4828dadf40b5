package cost

import (
	"math"
	"testing"
	"time"
)

func TestTheModelMatchesSumsDoneByHand(t *testing.T) {
	u := Usage{WriteUnits: 8, ReadUnits: 2, Calls: 7, Sends: 1, S3Puts: 1, S3Gets: 1, Requests: 1, Batches: 1, LogBytes: 50}
	u.TableBytes, u.BlobBytes = 2000, 1000
	const (
		million = (5 + 0.25) + 3*0.5 + (5 + 0.4) + (0.4 + 0.114*0.5*13.33) + 1 + 0.1
		kept    = million + 2*(2*0.25+0.023) + 2*2*0.2 + 0.1
		idle    = 0.0432*(8+0.2+1.282*0.5*13.33+0.25) + 0.648*0.4 + 1.2 + 0.8
	)
	for want, got := range map[float64]Bill{million: Million(u, 0), kept: MillionKept(u, 60, 1), idle: IdleMonth(IdleSweep, 1)} {
		if math.Abs(got.Total()-want) > 1e-9 {
			t.Errorf("got %v, want $%.2f in all", got, want)
		}
	}
}

// The wanted figures are the counts of shared/internal/testing/usage for the same tasks.
func TestTheEstimateHasTheWriteUnitsAndCallsOfCountedRuns(t *testing.T) {
	typical := Workload{DataBytes: 2000, ResultBytes: 2000, Compression: 0.15, Duration: 20 * time.Second, Window: 30 * time.Second, Reads: 1}
	long := typical
	long.Duration = 4 * time.Minute
	for name, c := range map[string]struct {
		workload          Workload
		writeUnits, calls float64
	}{
		"a small task":   {Workload{DataBytes: 16, ResultBytes: 16, Compression: 1}, 6, 5},
		"4 KB of data":   {Workload{DataBytes: 4000, Compression: 0.75}, 15, 5},
		"10 KB of data":  {Workload{DataBytes: 10_000, Compression: 0.75}, 18, 21},
		"a 10 KB result": {Workload{ResultBytes: 10_000, Compression: 0.75}, 15, 16},
		"a retry":        {Workload{Compression: 1, Retries: 1}, 18, 20},
		"30 steps":       {Workload{Compression: 1, Steps: 30}, 46, 45},
		"typical":        {typical, 9, 8},
		"four minutes":   {long, 53, 52},
	} {
		if got := c.workload.Usage(); math.Abs(got.WriteUnits/c.writeUnits-1) > 0.06 || math.Abs(got.Calls/c.calls-1) > 0.06 {
			t.Errorf("%s: got %v, want within 6%% of %v write units and %v calls", name, got, c.writeUnits, c.calls)
		}
	}
}
