package usage

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

type workload struct {
	correlationKey *string
	outcome        task.Outcome
}

var succeeded = task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte("null")}

var workloads = map[string]workload{
	"succeed":    {outcome: succeeded},
	"correlated": {outcome: succeeded, correlationKey: new("nightly")},
	"fail":       {outcome: task.Outcome{Kind: task.OutcomeFailed, Error: "no", Retryable: new(false)}},
}

// busiestKey runs 10,000 tasks in each second of a fake clock. It returns the
// most write units that one partition key took in one second, and the most that all did.
func busiestKey(tb testing.TB, w workload, seconds int) (busiest, total int) {
	const perSecond = 10_000
	now := time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	ports, usage := porttest.Meter(memory.New(clock))
	e := tasks.New(durable.New(durable.Config{Ports: ports, Queues: queues, Now: clock}))
	for second := range seconds {
		usage.Reset()
		for i := range perSecond {
			now = now.Add(time.Second / perSecond)
			s := submission(fmt.Sprintf("[%d,%d]", second, i))
			s.CorrelationKey = w.correlationKey
			_, _, err := e.Submit(tb.Context(), &s, tasks.Options{})
			must(tb, err)
			claim, err := e.Poll(tb.Context(), s.Queue, 0, nil)
			must(tb, err)
			lease, err := tasks.ParseLease(claim.Lease)
			must(tb, err)
			must(tb, e.Settle(tb.Context(), lease, w.outcome))
		}
		counts := usage.Counts()
		busiest = max(busiest, slices.Max(slices.Collect(maps.Values(counts.WriteUnitsByPartition))))
		total = max(total, counts.WriteUnits)
	}
	return busiest, total
}

func TestNoPartitionKeyIsHotAt10000TasksASecond(t *testing.T) {
	for name, w := range workloads {
		if busiest, total := busiestKey(t, w, 1); busiest >= 1000 {
			t.Errorf("%s: one key took %d of %d write units", name, busiest, total)
		}
	}
}

func BenchmarkBusiestKey(b *testing.B) {
	for name, w := range workloads {
		b.Run(name, func(b *testing.B) {
			busiest, total := busiestKey(b, w, 5)
			b.ReportMetric(float64(busiest), "busiest-units/s")
			b.ReportMetric(float64(total), "units/s")
		})
	}
}
