package limits_test

import (
	"maps"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
)

// costOfOne counts a task that does not wait, with all that the sweeper does for it afterwards.
func costOfOne(t *testing.T, declaration string) (task porttest.Counts, writeUnits int) {
	w := newWorld(t)
	if declaration != "" {
		w.put("l", declaration)
	}
	w.sweepAfter(time.Hour)
	w.submit("warm-up", "0", "") // The process reads the limits.
	w.succeed(w.claim(1)...)
	w.usage.Reset()
	w.submit("p", `{"account":"a-1042"}`, "")
	w.succeed(w.claim(1)...)
	task = w.usage.Counts()
	for range 3 {
		w.sweepAfter(20 * time.Minute)
	}
	return task, w.usage.Counts().WriteUnits
}

func TestWhatALimitCostsATaskThatDoesNotWait(t *testing.T) {
	plain, plainUnits := costOfOne(t, "")
	other, otherUnits := costOfOne(t, `{"match":{"programs":["other"]},"concurrency":1}`)
	if !maps.Equal(plain.Calls, other.Calls) || plain.ReadUnits != other.ReadUnits || plainUnits != otherUnits {
		t.Errorf("a task that matches no limit costs %+v, and %+v when there are none", other, plain)
	}
	limited, units := costOfOne(t, `{"match":{"programs":["p"]},"per":["/data/account"],"concurrency":1}`)
	t.Logf("a concurrency limit adds %d write units and %.0f read units to %d and %.0f",
		units-plainUnits, limited.ReadUnits-plain.ReadUnits, plainUnits, plain.ReadUnits)
	if added := units - plainUnits; added < 1 || added > 6 {
		t.Errorf("a concurrency limit adds %d write units", added)
	}
	_, units = costOfOne(t, `{"match":{"programs":["p"]},"rate":{"count":10,"per_ms":1000}}`)
	t.Logf("a rate adds %d write units", units-plainUnits)
}

func TestWhatALimitCostsATaskThatWaits(t *testing.T) {
	const count = 100
	run := func(declaration string, hours int) float64 {
		w := newWorld(t)
		w.put("l", declaration)
		w.sweepAfter(time.Hour)
		w.usage.Reset()
		for _, data := range numbers(count) {
			w.submit("p", data, "")
		}
		for range hours * 12 {
			w.sweepAfter(5 * time.Minute)
		}
		w.check(w.Limits.Resume(t.Context(), "l"))
		w.drain()
		return float64(w.usage.Counts().WriteUnits) / count
	}
	plain, waited := run(`{"match":{"tenant_id":"other"},"concurrency":1}`, 0), run(`{"concurrency":1}`, 0)
	brief, long := run(`{"paused":true}`, 0), run(`{"paused":true}`, 5)
	t.Logf("waiting for a slot adds %.1f write units, a pause %.1f, and one of five hours %.1f", waited-plain, brief-plain, long-plain)
	if waited-plain > 12 || long-brief > 0.5 {
		t.Error("that is too much")
	}
}
