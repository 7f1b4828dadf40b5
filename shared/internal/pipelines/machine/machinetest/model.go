// Package machinetest holds a naive second implementation of package machine, and a
// function and batches on which to compare the two.
package machinetest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
)

// Model runs a function one activation at a time, with maps and sorting. Where
// the handler fails, or a limit on state is passed, it does as an operator who
// skips. It panics on a row that does not fit its schema.
type Model struct {
	// Output holds the canonical rows put out so far.
	Output  []string
	Skipped int

	function  process.Function
	codec     *row.Codec
	watermark *int64
	states    map[string]process.State
	timers    map[timerID]int64
}

type timerID struct{ key, name string }

// NewModel returns a model that has seen no batch.
func NewModel(function process.Function) *Model {
	return &Model{
		function: function, codec: row.Compile(&function.Descriptor), states: map[string]process.State{}, timers: map[timerID]int64{},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Apply processes a batch, and returns the indexes of the late rows that it dropped.
func (m *Model) Apply(batch process.Batch) (dropped []int) {
	for i, raw := range batch.Rows {
		r := must(m.codec.Input(raw))
		if m.watermark != nil && r.TimeUS < *m.watermark {
			dropped = append(dropped, i)
			continue
		}
		m.activate(r.Key, process.Activation{Row: r.JSON, EventTimeUS: r.TimeUS})
		if batch.LatenessUS != nil {
			m.raise(r.TimeUS - *batch.LatenessUS)
			m.fire()
		}
	}
	if batch.WatermarkUS != nil {
		m.raise(*batch.WatermarkUS)
	}
	m.fire()
	return dropped
}

func (m *Model) raise(us int64) {
	if m.watermark == nil || us > *m.watermark {
		m.watermark = &us
	}
}

func (m *Model) pending() []timerID {
	return slices.SortedFunc(maps.Keys(m.timers), func(a, b timerID) int {
		return cmp.Or(cmp.Compare(m.timers[a], m.timers[b]), cmp.Compare(a.key, b.key), cmp.Compare(a.name, b.name))
	})
}

func (m *Model) fire() {
	for m.watermark != nil && len(m.timers) > 0 {
		first := m.pending()[0]
		if m.timers[first] > *m.watermark {
			return
		}
		m.activate(first.key, process.Activation{Timer: first.name, EventTimeUS: m.timers[first]})
	}
}

func (m *Model) activate(key string, a process.Activation) {
	a.Key, a.State = must(m.codec.AppendKeyJSON(nil, key)), m.states[key]
	if m.watermark != nil {
		a.WatermarkUS, a.HasWatermark = *m.watermark, true
	}
	delete(m.timers, timerID{key, a.Timer})
	states, timers := maps.Clone(m.states), maps.Clone(m.timers)
	results, err := m.function.Handler(context.Background(), []process.Activation{a})
	if err == nil {
		m.change(key, results[0])
	}
	if err != nil || m.overLimits() {
		m.states, m.timers = states, timers
		m.Skipped++
		return
	}
	for _, raw := range results[0].Rows {
		canonical, _, err := m.codec.AppendOutput(nil, raw)
		m.Output = append(m.Output, string(must(canonical, err)))
	}
}

func (m *Model) change(key string, result process.Result) {
	switch result.Mutation.Kind {
	case process.MutationUnchanged:
	case process.MutationSet:
		m.states[key] = process.State{Kind: process.StateValue, Value: result.Mutation.Value}
	case process.MutationSetNull:
		m.states[key] = process.State{Kind: process.StateNull}
	case process.MutationClear:
		delete(m.states, key)
	}
	for _, change := range result.Timers {
		if change.Cancel {
			delete(m.timers, timerID{key, change.Name})
		} else {
			m.timers[timerID{key, change.Name}] = change.AtUS
		}
	}
}

// Size counts keys, timers and the bytes that max_state_bytes bounds.
func (m *Model) Size() (keys, timers, bytes int64) {
	live := map[string]bool{}
	for key := range m.states {
		live[key] = true
	}
	for id := range m.timers {
		live[id.key] = true
		bytes += int64(len(id.name)) + 8
	}
	for key := range live {
		bytes += int64(len(key)) + 9
	}
	return int64(len(live)), int64(len(m.timers)), bytes
}

func (m *Model) overLimits() bool {
	keys, timers, bytes := m.Size()
	limits := m.function.Descriptor.Limits
	return keys > limits.MaxKeys || timers > limits.MaxTimers || bytes > limits.MaxStateBytes
}

// KeyState returns what a key holds, without a ProcessedSequence.
func (m *Model) KeyState(object json.RawMessage) process.KeyState {
	key := must(m.codec.ParseKey(object))
	state := process.KeyState{Key: must(m.codec.AppendKeyJSON(nil, key)), State: "absent", Timers: []process.PendingTimer{}}
	if held, found := m.states[key]; found && held.Kind == process.StateNull {
		state.State = "null"
	} else if found {
		state.State, state.Value = "value", &held.Value
	}
	for _, name := range slices.Sorted(slices.Values(m.function.Descriptor.TimerNames)) {
		if atUS, set := m.timers[timerID{key, name}]; set {
			state.Timers = append(state.Timers, process.PendingTimer{Name: name, AtUS: atUS})
		}
	}
	return state
}
