package schedules_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestSchedulesThatAreNotDueAddNothingToASweep(t *testing.T) {
	w := newWorld(t, "09:00:00")
	sweepCost := func() porttest.Counts {
		w.usage.Reset()
		w.sweep()
		return w.usage.Counts()
	}
	without := sweepCost()
	w.putMany(1000, `"cron":"@daily"`)
	w.now = w.at("23:49:00")
	if with := sweepCost(); !maps.Equal(with.Calls, without.Calls) || with.ReadUnits != without.ReadUnits || with.WriteUnits != 0 {
		t.Errorf("a sweep costs %+v with the schedules, and %+v without", with, without)
	}
}

func TestTheSameDefinitionAgainWritesNothing(t *testing.T) {
	w := newWorld(t, "09:00:00")
	first := w.put(`"cron":"0 12 * * mon-fri","time_zone":"Europe/Berlin"`)
	w.now = w.at("09:30:00")
	w.usage.Reset()
	second := w.put(`"cron":"0  12 ? * MON-FRI","time_zone":"Europe/Berlin","overlap":"skip"`)
	if counts := w.usage.Counts(); counts.WriteUnits != 0 || counts.MessagesSent != 0 || !second.UpdatedAt.Equal(first.UpdatedAt) {
		t.Errorf("it cost %+v", counts)
	}
}

// docs/schedules.md gives these figures. They leave out what the tick's task costs.
func TestWhatATickCostsBeyondItsTask(t *testing.T) {
	for _, c := range []struct {
		period     time.Duration
		writeUnits int
	}{{5 * time.Minute, 4}, {time.Hour, 7}} {
		w := newWorld(t, "09:00:00")
		spec := w.spec(`"every_ms":1000`)
		spec.EveryMS = c.period.Milliseconds()
		w.putSpec(spec)
		w.usage.Reset()
		_, _, err := w.Tasks.Submit(t.Context(), &task.SubmitTask{
			TenantID: "acme", Namespace: "billing", Queue: "default", Program: spec.Task.Program, Data: spec.Task.Data,
			RetryPolicy: spec.Task.RetryPolicy, AttemptTimeoutMS: spec.Task.AttemptTimeoutMS,
		}, tasks.Options{RunAt: w.now.AddDate(0, 0, 1)})
		w.check(err)
		submission := w.usage.Counts()
		var tick porttest.Counts
		for range 7 { // By the last, the record has all its latest tasks.
			w.usage.Reset()
			w.now = w.now.Add(c.period - 4*time.Minute)
			w.sweep()
			w.now = w.now.Add(4 * time.Minute)
			w.deliver()
			tick = w.usage.Counts()
			w.cancelLatest()
		}
		t.Logf("every %v: %d write units, %d records read and %d messages, with the submission",
			c.period, tick.WriteUnits, tick.RecordsRead, tick.MessagesSent)
		if got := tick.WriteUnits - submission.WriteUnits; got != c.writeUnits || tick.MessagesSent != 2 || tick.RecordsRead > 3 {
			t.Errorf("every %v, a tick costs %d write units, want %d: %+v", c.period, got, c.writeUnits, tick)
		}
	}
}

// midnight has count schedules of one scope come due at once. Each call to a port takes 4 ms, and
// the built-in function makes 200 at a time, which is the most that the construct allows. It returns the most write units
// that one partition key took in one second, and how long after midnight the last task started.
func midnight(tb testing.TB, count int) (busiest int, took time.Duration) {
	const latency, builtInCalls = 4 * time.Millisecond, 200
	w := newWorld(tb, "12:00:00")
	w.putMany(count, `"cron":"@daily"`)
	ticking, sweeperCalls := false, 0
	endSecond := func() {
		busiest = slices.Max(append(slices.Collect(maps.Values(w.usage.Counts().WriteUnitsByPartition)), busiest))
		w.usage.Reset()
	}
	w.App = w.process(porttest.Intercept(w.ports, func(_ context.Context, _ porttest.Call, do func() error) error {
		if second := w.now.Unix(); ticking {
			if w.now = w.now.Add(latency / builtInCalls); w.now.Unix() != second {
				endSecond()
			}
		} else if sweeperCalls++; sweeperCalls%int(time.Second/latency) == 0 {
			// The sweeper works on each shard of the deadlines one call at a time, and writes only to that shard. So its
			// shards can be measured one after another, while the clock stands still.
			endSecond()
		}
		return do()
	}), durable.NewestFormat)

	w.usage.Reset()
	w.now = w.at("23:50:00")
	w.sweep()
	endSecond()
	start := w.at("2027-03-02T00:00:00Z")
	w.now, ticking = start, true
	// This sweep sent the messages shard by shard. The real one takes all the shards side by side, and SQS keeps no order.
	frames := w.receive()
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(frames), func(i, j int) { frames[i], frames[j] = frames[j], frames[i] })
	for _, frame := range frames {
		w.check(w.Schedules.Accept(tb.Context(), frame))
	}
	endSecond()
	took = w.now.Sub(start)
	depths, err := w.ports.Queues.Depths(tb.Context())
	if w.check(err); !slices.Contains(depths, port.Depth{Queue: "default", Ready: int64(count)}) {
		tb.Fatalf("not all %d tasks started: %+v", count, depths)
	}
	return busiest, took
}

// The built-in function's concurrency sets the rate, so 10,000 schedules reach the same peak as the benchmark's 100,000.
func TestNoPartitionKeyIsHotWhenManySchedulesAreDueAtMidnight(t *testing.T) {
	if busiest, took := midnight(t, 10_000); busiest >= 1000 || took < time.Second {
		t.Errorf("one key took %d write units in a second, and the ticks took %v", busiest, took)
	}
}

func BenchmarkMidnight(b *testing.B) {
	busiest, took := midnight(b, 100_000)
	if busiest >= 1000 {
		b.Errorf("one key took %d write units in a second", busiest)
	}
	b.ReportMetric(float64(busiest), "busiest-units/s")
	b.ReportMetric(took.Seconds(), "s-to-start-all")
}
