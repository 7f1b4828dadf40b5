package machine

import (
	"encoding/binary"
	"unique"

	"github.com/errand/errand/shared/process"
)

// Changes and snapshots share one encoding. For each key, once: the key, the
// kind of its state, its value, and the number of its timers, each a name, a
// time, a count of setbacks and, if there are any, a peak. A key that holds
// nothing was removed.

// typicalEntryBytes sizes a buffer of changes.
const typicalEntryBytes = 48

// Changed reports whether any key changed since the last Changes or Snapshot.
func (s *State) Changed() bool { return len(s.changed) > 0 }

// Changes encodes the keys that changed since the last Changes or Snapshot.
func (s *State) Changes() []byte {
	encoded := encodeEntries(s.changed)
	s.forgetChanges()
	return encoded
}

// Snapshot encodes every key.
func (s *State) Snapshot() []byte {
	s.forgetChanges()
	return encodeEntries(s.entries)
}

func encodeEntries(entries []*keyEntry) []byte {
	encoded := make([]byte, 0, len(entries)*typicalEntryBytes)
	for _, s := range entries {
		encoded = binary.AppendUvarint(appendBytes(encoded, s.key), uint64(s.state.Kind))
		encoded = binary.AppendUvarint(binary.AppendVarint(encoded, s.state.Value), uint64(len(s.timers)))
		for _, t := range s.timers {
			encoded = binary.AppendUvarint(binary.AppendVarint(appendBytes(encoded, t.name), t.atUS), t.setbacks)
			if t.setbacks > 0 {
				encoded = binary.AppendVarint(encoded, t.peakUS)
			}
		}
	}
	return encoded
}

// Restore applies a snapshot to a new state, or changes to the state that they
// followed. After an error the state is of no use.
func (s *State) Restore(encoded []byte) error {
	defer s.forgetChanges()
	return decodeEntries(encoded, func(key []byte, held keyState) { s.put(string(key), held) })
}

// Find looks for one key in changes and the snapshot before them, given newest
// first. It fills in the state, the value and the timers.
func Find(key string, newestFirst ...[]byte) (process.KeyState, error) {
	state, found := keyState{}.describe(), false
	for _, encoded := range newestFirst {
		err := decodeEntries(encoded, func(candidate []byte, held keyState) {
			if string(candidate) == key {
				state, found = held.describe(), true
			}
		})
		if err != nil || found {
			return state, err
		}
	}
	return state, nil
}

func (h keyState) describe() process.KeyState {
	state := process.KeyState{State: "absent", Timers: []process.PendingTimer{}}
	switch h.state.Kind {
	case process.StateAbsent:
	case process.StateNull:
		state.State = "null"
	case process.StateValue:
		state.State, state.Value = "value", &h.state.Value
	}
	for _, t := range h.timers {
		state.Timers = append(state.Timers, process.PendingTimer{Name: t.name, AtUS: t.atUS})
	}
	return state
}

// decodeEntries calls visit for each key. Its arguments last only for that call.
func decodeEntries(encoded []byte, visit func(key []byte, held keyState)) error {
	in := reader{rest: encoded}
	var held keyState
	for len(in.rest) > 0 {
		key, kind := in.bytes(), in.unsigned()
		held.state = process.State{Kind: process.StateKind(kind), Value: in.signed()}
		held.timers = held.timers[:0]
		for range in.count() {
			t := timer{name: unique.Make(string(in.bytes())).Value(), atUS: in.signed(), setbacks: in.unsigned()}
			if t.setbacks > 0 {
				t.peakUS = in.signed()
			}
			held.timers = append(held.timers, t)
		}
		if in.damaged || kind > uint64(process.StateValue) {
			return ErrDamaged
		}
		visit(key, held)
	}
	return nil
}
