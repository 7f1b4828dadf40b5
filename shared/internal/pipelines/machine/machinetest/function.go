package machinetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/errand/errand/shared/process"
)

// What a row of Function does with its arg.
const (
	OpRead   = "read"   // nothing
	OpAdd    = "add"    // adds it to the state
	OpNull   = "null"   // sets the state to null
	OpClear  = "clear"  // clears the state
	OpOnce   = "once"   // sets the timer "once" that long after the row
	OpCancel = "cancel" // cancels the timers "once" and "tick"
	OpTick   = "tick"   // likewise sets "tick", which adds 1 every TickUS until the state is a multiple of 5
	OpBack   = "back"   // likewise sets "back", which sets "once" for just before its own time
	OpEmit   = "emit"   // puts out that many rows, not one
	OpFail   = "fail"   // returns an error
)

// TickUS is the period of the timer "tick".
const TickUS = 10

// Keys is how many keys Batches uses.
const Keys = 12

// Order is an input row of Function.
type Order struct {
	Key  string    `json:"key" process:"key"`
	Op   string    `json:"op"`
	Arg  int64     `json:"arg"`
	Time time.Time `json:"ts"`
}

// Report is an output row of Function: all that the handler was given.
type Report struct {
	Key string `json:"key"`
	// Cause is the row's op, or "@" and the timer's name.
	Cause string `json:"cause"`
	// State is "absent", "null" or the value.
	State     string    `json:"state"`
	Watermark *int64    `json:"watermark"`
	Time      time.Time `json:"ts"`
}

// Function is deterministic and uses every feature. Zero limits are the usual ones.
func Function(limits process.Limits) process.Function {
	return process.New(process.Spec{FunctionID: "probe", Version: "1", TimerNames: []string{OpTick, OpOnce, OpBack}, Limits: limits}, probe)
}

func probe(_ context.Context, call *process.Call[Order, Report]) error {
	report := Report{Key: call.Row.Key, Cause: cmp.Or(call.Row.Op, "@"+call.Timer), Time: call.Time}
	report.State = [...]string{"absent", "null", fmt.Sprint(call.State.Value)}[call.State.Kind]
	if watermark, ok := call.Watermark(); ok {
		report.Watermark = new(watermark.UnixMicro())
	}
	after := func(us int64) time.Time { return call.Time.Add(time.Duration(us) * time.Microsecond) }
	copies := int64(1)
	switch report.Cause {
	case OpAdd:
		call.Set(call.State.Value + call.Row.Arg)
	case OpNull:
		call.SetNull()
	case OpClear:
		call.Clear()
	case OpOnce, OpTick, OpBack:
		call.SetTimer(call.Row.Op, after(call.Row.Arg))
	case OpCancel:
		call.CancelTimer(OpOnce)
		call.CancelTimer(OpTick)
	case OpEmit:
		copies = call.Row.Arg
	case OpFail:
		return errors.New("the row says to fail")
	case "@" + OpTick:
		if call.Set(call.State.Value + 1); call.State.Value%5 != 0 {
			call.SetTimer(OpTick, after(TickUS))
		}
	case "@" + OpBack:
		call.SetTimer(OpOnce, after(-1))
	}
	for range copies {
		call.Emit(report)
	}
	return nil
}

// Row returns an input row of Function. The key is plain text.
func Row(key, op string, arg, timeUS int64) json.RawMessage {
	return fmt.Appendf(nil, `{"key":%q,"op":%q,"arg":%d,"ts":%d}`, key, op, arg, timeUS)
}

// Key returns, as a JSON object, one of the keys that Batches uses.
func Key(index int) json.RawMessage { return fmt.Appendf(nil, `{"key":"k%d"}`, index) }

// Batches returns input for Function that is somewhat out of order, so that some
// rows are late. No row fails. Batches vary in size and in how they raise the watermark.
func Batches(rng *rand.Rand, n int) []process.Batch {
	ops := []string{OpRead, OpAdd, OpAdd, OpNull, OpClear, OpOnce, OpOnce, OpCancel, OpTick, OpBack, OpEmit}
	batches := make([]process.Batch, n)
	nowUS := int64(-100)
	for i := range batches {
		b := &batches[i]
		for range rng.IntN([]int{2, 12, 90}[rng.IntN(3)]) {
			nowUS += rng.Int64N(4)
			op, arg := ops[rng.IntN(len(ops))], rng.Int64N(40)-10
			if op == OpEmit {
				arg %= 4
			}
			b.Rows = append(b.Rows, Row(fmt.Sprint("k", rng.IntN(Keys)), op, arg, nowUS-rng.Int64N(12)))
		}
		if rng.IntN(2) == 0 {
			b.WatermarkUS = new(nowUS - rng.Int64N(30) + 5)
		}
		if rng.IntN(3) == 0 {
			b.LatenessUS = new(rng.Int64N(15))
		}
	}
	return batches
}
