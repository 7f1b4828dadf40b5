package machine_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
)

const seeds = 60

// rig drives a machine as a runner does.
type rig struct {
	t        *testing.T
	function process.Function
	codec    *row.Codec
	state    *machine.State
	machine  *machine.Machine
	// saved is a snapshot and the changes since, newest first.
	saved   [][]byte
	output  []string
	skipped int
}

func newRig(t *testing.T, function process.Function) *rig {
	r := &rig{t: t, function: function, codec: row.Compile(&function.Descriptor), state: machine.NewState()}
	r.machine = machine.NewMachine(function, r.codec, r.state, machine.Position{})
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// batch passes its input through the stored encoding.
func (r *rig) batch(input process.Batch) *machine.Batch {
	batch := &machine.Batch{WatermarkUS: input.WatermarkUS, LatenessUS: input.LatenessUS}
	for _, raw := range input.Rows {
		checked, err := r.codec.Input(raw)
		r.check(err)
		batch.Rows = append(batch.Rows, checked)
	}
	decoded, err := machine.DecodeBatch(batch.Encode())
	r.check(err)
	return decoded
}

func (r *rig) advance(batch *machine.Batch, limit int) (done bool, fault *machine.Fault) {
	done, err := r.machine.Advance(r.t.Context(), batch, limit)
	lines, rows := r.machine.TakeOutput()
	before := len(r.output)
	for line := range strings.Lines(string(lines)) {
		r.output = append(r.output, strings.TrimSuffix(line, "\n"))
	}
	if len(r.output)-before != rows {
		r.t.Fatalf("%d lines were counted as %d rows", len(r.output)-before, rows)
	}
	fault, isFault := errors.AsType[*machine.Fault](err)
	if !isFault {
		r.check(err)
	}
	return done, fault
}

// run applies a batch up to its first fault.
func (r *rig) run(input process.Batch) *machine.Fault {
	for batch := r.batch(input); ; {
		if done, fault := r.advance(batch, 1000); done || fault != nil {
			return fault
		}
	}
}

// stumble applies a batch in calls of any size, with commits and restarts anywhere, and skips each fault.
func (r *rig) stumble(rng *rand.Rand, input process.Batch) {
	for batch, done := r.batch(input), false; !done; {
		var fault *machine.Fault
		if done, fault = r.advance(batch, 1+rng.IntN(20)); fault != nil {
			r.machine.Skip(batch)
			r.skipped++
		}
		switch rng.IntN(12) {
		case 0:
			r.saved = [][]byte{r.state.Snapshot()}
		case 1:
			r.save()
		case 2:
			r.restart()
		}
	}
}

func (r *rig) save() { r.saved = slices.Insert(r.saved, 0, r.state.Changes()) }

func (r *rig) restart() {
	r.save()
	r.state = machine.NewState()
	for _, encoded := range slices.Backward(r.saved) {
		r.check(r.state.Restore(encoded))
	}
	stored, err := json.Marshal(r.machine.Position())
	r.check(err)
	var position machine.Position
	r.check(json.Unmarshal(stored, &position))
	r.machine = machine.NewMachine(r.function, r.codec, r.state, position)
}

func TestTheMachineAgreesWithTheNaiveModelWhereverItRestarts(t *testing.T) {
	skipped := 0
	for seed := range uint64(seeds) {
		rng := rand.New(rand.NewPCG(seed, 1))
		limits := process.DefaultLimits()
		limits.MaxBatchRows, limits.MaxTimerCallbacksPerStep = 1+rng.Int64N(16), 1+rng.Int64N(6)
		if seed%2 == 0 {
			limits.MaxKeys, limits.MaxTimers, limits.MaxStateBytes = 7+rng.Int64N(6), rng.Int64N(12), 120+rng.Int64N(150)
		}
		r, model := newRig(t, machinetest.Function(limits)), machinetest.NewModel(machinetest.Function(limits))
		var watermark machine.Watermark
		for _, input := range machinetest.Batches(rng, 20) {
			if rng.IntN(4) == 0 {
				input.Rows = slices.Insert(input.Rows, rng.IntN(len(input.Rows)+1), machinetest.Row("k1", machinetest.OpFail, 0, watermark.US))
			}
			var late []int
			watermark, late = r.batch(input).Admit(watermark)
			r.stumble(rng, input)
			if dropped := model.Apply(input); !slices.Equal(late, dropped) || watermark != r.machine.Position().Watermark {
				t.Fatalf("seed %d: admitted with the late rows %v and %v, want %v and %v", seed, late, watermark, dropped, r.machine.Position())
			}
		}
		r.compare(seed, model)
		skipped += r.skipped
	}
	if skipped == 0 {
		t.Error("no seed met a fault")
	}
}

func (r *rig) compare(seed uint64, model *machinetest.Model) {
	if !slices.Equal(r.output, model.Output) || r.skipped != model.Skipped {
		r.t.Fatalf("seed %d: %d rows and %d skips differ from the model's %d and %d",
			seed, len(r.output), r.skipped, len(model.Output), model.Skipped)
	}
	if keys, timers, bytes := model.Size(); r.state.Size() != (machine.Size{Keys: keys, Timers: timers, Bytes: bytes}) {
		r.t.Fatalf("seed %d: the size is %+v, want %d, %d and %d", seed, r.state.Size(), keys, timers, bytes)
	}
	r.save()
	for i := range machinetest.Keys {
		key, err := r.codec.ParseKey(machinetest.Key(i))
		r.check(err)
		got, err := machine.Find(key, r.saved...)
		r.check(err)
		got.Key = machinetest.Key(i)
		if want := model.KeyState(got.Key); !reflect.DeepEqual(got, want) {
			r.t.Fatalf("seed %d: the key holds %+v, want %+v", seed, got, want)
		}
	}
}

func TestWithLatenessBatchingDoesNotChangeTheOutput(t *testing.T) {
	function := machinetest.Function(process.Limits{})
	for seed := range uint64(seeds) {
		rng := rand.New(rand.NewPCG(seed, 2))
		all := process.Batch{LatenessUS: new(rng.Int64N(15))}
		for _, batch := range machinetest.Batches(rng, 15) {
			all.Rows = append(all.Rows, batch.Rows...)
		}
		whole, split := newRig(t, function), newRig(t, function)
		if fault := whole.run(all); fault != nil {
			t.Fatal(fault)
		}
		for rest := all.Rows; len(rest) > 0; {
			n := min(rng.IntN(1+int(seed)%30+1), len(rest))
			split.stumble(rng, process.Batch{Rows: rest[:n], LatenessUS: all.LatenessUS})
			rest = rest[n:]
		}
		if len(whole.output) == 0 || !slices.Equal(split.output, whole.output) {
			t.Fatalf("seed %d: %d rows in small batches differ from %d in one", seed, len(split.output), len(whole.output))
		}
	}
}

func TestTruncatedBytesAreDamagedAndNeverPanic(t *testing.T) {
	r := newRig(t, machinetest.Function(process.Limits{}))
	input := process.Batch{Rows: []json.RawMessage{machinetest.Row("a", machinetest.OpOnce, 500, 1)}, WatermarkUS: new(int64(1))}
	if fault := r.run(input); fault != nil {
		t.Fatal(fault)
	}
	batch, snapshot := r.batch(input).Encode(), r.state.Snapshot()
	for n := range batch {
		if _, err := machine.DecodeBatch(batch[:n]); !errors.Is(err, machine.ErrDamaged) {
			t.Errorf("%d bytes of a batch gave %v", n, err)
		}
	}
	for n := 1; n < len(snapshot); n++ {
		if err := machine.NewState().Restore(snapshot[:n]); !errors.Is(err, machine.ErrDamaged) {
			t.Errorf("%d bytes of a snapshot gave %v", n, err)
		}
	}
}

func TestTheStoredEncodingsArePinned(t *testing.T) {
	r := newRig(t, machinetest.Function(process.Limits{}))
	input := process.Batch{Rows: []json.RawMessage{machinetest.Row("a", machinetest.OpOnce, 5, 1)}, LatenessUS: new(int64(2))}
	if fault := r.run(input); fault != nil {
		t.Fatal(fault)
	}
	if got, want := string(r.batch(input).Encode()), "\x00\x01\x04\x01\x02\x03a\x00\x01\x26"+string(input.Rows[0]); got != want {
		t.Errorf("the batch is %q, want %q", got, want)
	}
	if got, want := string(r.state.Snapshot()), "\x03a\x00\x01\x00\x00\x01\x04once\x0c\x00"; got != want {
		t.Errorf("the snapshot is %q, want %q", got, want)
	}
}
