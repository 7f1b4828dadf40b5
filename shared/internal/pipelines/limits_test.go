package pipelines_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func limited(set func(*process.Limits, int64), value int64) process.Function {
	limits := process.DefaultLimits()
	set(&limits, value)
	return machinetest.Function(limits)
}

func threeTimers() process.Batch {
	return rows(row("a", "once", 5, 1), row("b", "once", 5, 1), row("c", "once", 5, 1))
}

func TestALimitOnStateOrOutputHaltsOneStepPastItAndAnUpgradeLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		set    func(*process.Limits, int64)
		enough int
	}{
		"max_keys":        {func(l *process.Limits, n int64) { l.MaxKeys = n }, 3},
		"max_timers":      {func(l *process.Limits, n int64) { l.MaxTimers = n }, 3},
		"max_state_bytes": {func(l *process.Limits, n int64) { l.MaxStateBytes = n }, 3 * (len("a\x00\x01") + 9 + len("once") + 8)},
		"max_output_rows": {func(l *process.Limits, n int64) { l.MaxOutputRows = n }, 3},
		"max_output_bytes": {
			func(l *process.Limits, n int64) { l.MaxOutputBytes = n },
			3 * len(`{"key":"a","cause":"once","state":"absent","watermark":null,"ts":1}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, limited(c.set, int64(c.enough-1)))
			w.process(threeTimers())
			if halt := w.halt(process.HaltLimitExceeded); *halt.Row != 2 || !strings.Contains(halt.Message, name) {
				t.Errorf("the halt is %+v", halt)
			}
			w.expect("a once absent", "b once absent")
			w.check(w.upgrade(limited(c.set, int64(c.enough)).Descriptor))
			w.deliver()
			w.expect("a once absent", "b once absent", "c once absent")
		})
	}
}

func TestALimitOnInputRefusesABatchOneStepPastIt(t *testing.T) {
	for name, c := range map[string]struct {
		set    func(*process.Limits, int64)
		enough int
	}{
		"max_input_rows":  {func(l *process.Limits, n int64) { l.MaxInputRows = n }, 3},
		"max_input_bytes": {func(l *process.Limits, n int64) { l.MaxInputBytes = n }, 3 * len(row("a", "once", 5, 1))},
	} {
		newWorld(t, limited(c.set, int64(c.enough))).send(threeTimers())
		w := newWorld(t, limited(c.set, int64(c.enough-1)))
		_, err := w.ingest(threeTimers(), pipelines.IngestOptions{})
		w.refused(err, task.ErrInvalidInput, name)
	}
}

func TestThePipelinesOwnLimitsSplitHandlerCallsWhateverTheWorkerDeclares(t *testing.T) {
	for _, c := range []struct {
		set   func(*process.Limits, int64)
		value int64
		want  string
	}{
		{func(l *process.Limits, n int64) { l.MaxBatchRows = n }, 3, "[3 3]"},
		{func(l *process.Limits, n int64) { l.MaxBatchRows = n }, 2, "[2 1 2 1]"},
		{func(l *process.Limits, n int64) { l.MaxTimerCallbacksPerStep = n }, 3, "[3 3]"},
		{func(l *process.Limits, n int64) { l.MaxTimerCallbacksPerStep = n }, 2, "[3 2 1]"},
	} {
		w := newWorld(t, limited(c.set, c.value))
		var calls []int
		w.function = probe()
		w.function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
			calls = append(calls, len(activations))
			return probe().Handler(ctx, activations)
		}
		w.restart()
		w.process(threeTimers())
		w.process(upTo(6))
		if got := fmt.Sprint(calls); got != c.want {
			t.Errorf("the calls had %s activations, want %s", got, c.want)
		}
	}
}

func adding(keys int) (batch process.Batch) {
	for i := range keys {
		batch.Rows = append(batch.Rows, row(fmt.Sprint("k", i), "add", 1, 1))
	}
	return batch
}

func TestTheWritesForABatchDoNotGrowWithItsKeys(t *testing.T) {
	for _, keys := range []int{1, 40, 400, 4096} {
		w := newWorld(t, probe())
		w.usage.Reset()
		w.process(adding(keys))
		counts := w.usage.Counts()
		t.Logf("%d keys: %d write units, %v", keys, counts.WriteUnits, counts.Calls)
		// Bodies of a few KB are still in their records, so units peak there and then fall.
		if counts.Calls[porttest.OpTransact] != 2 || counts.Calls[porttest.OpPut] != 1 || counts.Calls[porttest.OpPutBlob] > 3 ||
			counts.WriteUnits > 20 && keys != 40 || counts.WriteUnits > 40 {
			t.Errorf("a batch of %d keys took %d write units in %v", keys, counts.WriteUnits, counts.Calls)
		}
	}
}

func TestTheReadsOfARecoveryDoNotGrowWithHistory(t *testing.T) {
	w := newWorld(t, probe())
	w.process(adding(1000))
	// worstOf returns the most reads of a cold start after any of the next batches.
	worstOf := func(batches int) (worst int) {
		for range batches {
			w.restart()
			w.send(adding(1))
			w.usage.Reset()
			w.deliver()
			counts := w.usage.Counts()
			worst = max(worst, counts.RecordsRead+counts.Calls[porttest.OpGetBlob])
		}
		return worst
	}
	early := worstOf(70)
	for range 1000 {
		w.process(adding(1))
	}
	if late := worstOf(70); late > early || late > 75 {
		t.Errorf("a recovery took up to %d reads early on, and %d after 1,000 more batches", early, late)
	}
	w.send(adding(1))
	w.usage.Reset()
	if w.deliver(); w.usage.Counts().RecordsRead > 3 {
		t.Errorf("a warm runner read %d records", w.usage.Counts().RecordsRead)
	}
	if state, err := w.service.KeyState(w.ctx, scope, w.id, machinetest.Key(0)); err != nil || *state.Value != 1142 {
		t.Errorf("the key holds %+v: %v", state, err)
	}
}
