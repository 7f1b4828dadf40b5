package machine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/process"
)

// rowsOf gives each of n keys one row at time 100.
func rowsOf(n int, op string, arg int64) process.Batch {
	var batch process.Batch
	for i := range n {
		batch.Rows = append(batch.Rows, machinetest.Row(fmt.Sprint("k", i), op, arg, 100))
	}
	return batch
}

func answering(answer func(process.Activation) process.Result) process.Function {
	function := machinetest.Function(process.Limits{})
	function.Handler = func(_ context.Context, activations []process.Activation) (results []process.Result, _ error) {
		for _, a := range activations {
			results = append(results, answer(a))
		}
		return results, nil
	}
	return function
}

func TestAResultThatBreaksARuleIsAFaultAndChangesNothing(t *testing.T) {
	report := func(key string, timeUS int) []json.RawMessage {
		return []json.RawMessage{fmt.Appendf(nil, `{"key":%q,"cause":"","state":"","ts":%d}`, key, timeUS)}
	}
	set := process.Mutation{Kind: process.MutationSet}
	for want, result := range map[string]process.Result{
		"does not match the output schema":  {Mutation: set, Rows: append(report("a", 100), json.RawMessage(`{"key":1}`))},
		"before its activation's 100":       {Mutation: set, Rows: report("a", 99)},
		"for one row":                       {Mutation: set, Rows: report(strings.Repeat("a", machine.MaxOutputRowBytes), 100)},
		`"nameless" is not in the manifest`: {Mutation: set, Timers: []process.TimerChange{{Name: "nameless"}}},
		"unknown kind":                      {Mutation: process.Mutation{Kind: 9}, Rows: report("a", 100)},
	} {
		r := newRig(t, answering(func(process.Activation) process.Result { return result }))
		fault := r.run(rowsOf(1, machinetest.OpRead, 0))
		if fault == nil || fault.Code != process.HaltInvalidResult || !strings.Contains(fault.Message, want) {
			t.Errorf("got the fault %v, want one that says %q", fault, want)
		}
		if len(r.output) > 0 || r.state.Changed() {
			t.Errorf("%s: part of the result took effect", want)
		}
	}
}

func TestTimersThatNeverMoveForwardAreAFault(t *testing.T) {
	for want, next := range map[string]map[string]string{
		"it must move forward":    {"": "tick", "tick": "tick"},
		"keep setting each other": {"": "tick", "tick": "once", "once": "tick"},
	} {
		r := newRig(t, answering(func(a process.Activation) process.Result {
			return process.Result{Timers: []process.TimerChange{{Name: next[a.Timer], AtUS: a.EventTimeUS}}}
		}))
		batch := rowsOf(1, machinetest.OpRead, 0)
		batch.WatermarkUS = new(int64(100))
		if fault := r.run(batch); fault == nil || fault.Timer == "" || !strings.Contains(fault.Message, want) {
			t.Errorf("got the fault %v, want a timer's that says %q", fault, want)
		}
	}
}

func TestAFailureIsBlamedOnItsRowAndThoseBeforeItStand(t *testing.T) {
	probe := machinetest.Function(process.Limits{})
	for name, fail := range map[string]func(error) ([]process.Result, error){
		"an error that names the row": func(err error) ([]process.Result, error) { return nil, err },
		"a plain error":               func(error) ([]process.Result, error) { return nil, errors.New("broken") },
		"a panic":                     func(error) ([]process.Result, error) { panic("broken") },
		"too few results":             func(error) ([]process.Result, error) { return nil, nil },
	} {
		function := probe
		function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
			results, err := probe.Handler(ctx, activations)
			if err != nil {
				return fail(err)
			}
			return results, nil
		}
		batch := rowsOf(5, machinetest.OpAdd, 1)
		batch.Rows[3] = machinetest.Row("k3", machinetest.OpFail, 0, 100)
		r := newRig(t, function)
		fault := r.run(batch)
		if fault == nil || fault.Code != process.HaltHandlerFailed || *fault.Row != 3 || string(fault.Key) != `{"key":"k3"}` {
			t.Errorf("%s gave the fault %+v", name, fault)
		}
		if len(r.output) != 3 || r.state.Size().Keys != 3 {
			t.Errorf("after %s, %d rows and %d keys stand, want 3", name, len(r.output), r.state.Size().Keys)
		}
	}
}

func TestHandlerCallsAreSplitByTheirTwoLimits(t *testing.T) {
	for _, c := range []struct {
		batchRows, callbacks int64
		want                 []int
	}{
		{batchRows: 10, callbacks: 10, want: []int{10, 10}},
		{batchRows: 9, callbacks: 10, want: []int{9, 1, 9, 1}},
		{batchRows: 10, callbacks: 9, want: []int{10, 9, 1}},
	} {
		limits := process.DefaultLimits()
		limits.MaxBatchRows, limits.MaxTimerCallbacksPerStep = c.batchRows, c.callbacks
		probe := machinetest.Function(limits)
		var calls []int
		r := newRig(t, process.Function{
			Descriptor: probe.Descriptor,
			Handler: func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
				calls = append(calls, len(activations))
				return probe.Handler(ctx, activations)
			},
		})
		if r.run(rowsOf(10, machinetest.OpOnce, 1)) != nil || r.run(process.Batch{WatermarkUS: new(int64(101))}) != nil {
			t.Fatal("a fault")
		}
		if !slices.Equal(calls, c.want) {
			t.Errorf("%+v: the calls had %v activations", c, calls)
		}
	}
}

func TestEachTimerRoundHasOutputLimitsOfItsOwn(t *testing.T) {
	for callbacks, halts := range map[int64]bool{4: false, 5: true} {
		limits := process.DefaultLimits()
		limits.MaxOutputRows, limits.MaxTimerCallbacksPerStep = 4, callbacks
		r := newRig(t, machinetest.Function(limits))
		batch := process.Batch{Rows: rowsOf(4, machinetest.OpTick, 0).Rows, WatermarkUS: new(int64(1000))}
		if fault := r.run(batch); (fault != nil) != halts {
			t.Errorf("%d callbacks a round gave the fault %v", callbacks, fault)
		}
	}
}

func TestLatenessDoesNotWrapAroundAtTheEarliestTime(t *testing.T) {
	r := newRig(t, machinetest.Function(process.Limits{}))
	input := process.Batch{Rows: []json.RawMessage{machinetest.Row("a", machinetest.OpRead, 0, math.MinInt64+1)}, LatenessUS: new(int64(2))}
	if after, _ := r.batch(input).Admit(machine.Watermark{}); after.Set {
		t.Errorf("the watermark became %d", after.US)
	}
}
