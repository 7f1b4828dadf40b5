package machine

import (
	"slices"

	"github.com/google/btree"

	"github.com/errand/errand/shared/process"
)

// What max_state_bytes counts for a key and for a timer, beyond the key's
// encoding and the timer's name.
const (
	keyOverheadBytes   = 9
	timerOverheadBytes = 8
)

const btreeDegree = 16

// Size is what the three limits on state bound. A key counts while it has a
// state other than absent, or a timer.
type Size struct {
	Keys   int64 `json:"keys"`
	Timers int64 `json:"timers"`
	Bytes  int64 `json:"bytes"`
}

func (s Size) replace(old, next Size) Size {
	return Size{s.Keys - old.Keys + next.Keys, s.Timers - old.Timers + next.Timers, s.Bytes - old.Bytes + next.Bytes}
}

type timer struct {
	name string
	atUS int64
	// In a chain of timers that each set the next, peakUS is the latest time reached, and setbacks
	// counts the times since then that the chain did not move forward. They detect a chain with no end.
	setbacks uint64
	peakUS   int64
}

// keyState is one key's state and timers.
type keyState struct {
	state process.State
	// timers are in order of name.
	timers []timer
}

func (h keyState) isEmpty() bool { return h.state.Kind == process.StateAbsent && len(h.timers) == 0 }

func (h keyState) size(key string) Size {
	if h.isEmpty() {
		return Size{}
	}
	size := Size{Keys: 1, Timers: int64(len(h.timers)), Bytes: int64(len(key) + keyOverheadBytes)}
	for _, t := range h.timers {
		size.Bytes += int64(len(t.name) + timerOverheadBytes)
	}
	return size
}

// keyEntry is a key with its keyState, as State stores it.
type keyEntry struct {
	key string
	keyState
	// index is the keyEntry's place in State.entries.
	index   int
	changed bool
}

// timerRef names one timer of one key. Timers fire in order of time, key and name.
type timerRef struct {
	atUS     int64
	keyEntry *keyEntry
	name     string
}

func (a timerRef) before(b timerRef) bool {
	switch {
	case a.atUS != b.atUS:
		return a.atUS < b.atUS
	case a.keyEntry != b.keyEntry:
		return a.keyEntry.key < b.keyEntry.key
	default:
		return a.name < b.name
	}
}

// State is every key's value and timers.
type State struct {
	byKey map[string]*keyEntry
	// entries lists the keys in a repeatable order for snapshots, which a map cannot give.
	entries []*keyEntry
	// changed holds the entries written since the last Changes or Snapshot. An
	// emptied keyEntry stays until then, so that its removal is recorded.
	changed []*keyEntry
	byTime  *btree.BTreeG[timerRef]
	size    Size
}

// NewState returns a state with no keys.
func NewState() *State {
	return &State{byKey: map[string]*keyEntry{}, byTime: btree.NewG(btreeDegree, timerRef.before)}
}

// Size returns the counts of keys, timers and bytes.
func (s *State) Size() Size { return s.size }

func (s *State) get(key string) keyState {
	if found := s.byKey[key]; found != nil {
		return found.keyState
	}
	return keyState{}
}

// put replaces what key holds with a copy of next.
func (s *State) put(key string, next keyState) {
	target := s.byKey[key]
	if target == nil {
		if next.isEmpty() {
			return
		}
		target = &keyEntry{key: key, index: len(s.entries)}
		s.byKey[key] = target
		s.entries = append(s.entries, target)
	}
	sameTimers := slices.Equal(target.timers, next.timers)
	if sameTimers && target.state == next.state {
		return
	}
	s.size = s.size.replace(target.size(key), next.size(key))
	target.state = next.state
	if !sameTimers {
		s.reschedule(target, next.timers)
	}
	if !target.changed {
		target.changed = true
		s.changed = append(s.changed, target)
	}
}

func (s *State) reschedule(target *keyEntry, timers []timer) {
	for _, t := range target.timers {
		s.byTime.Delete(timerRef{t.atUS, target, t.name})
	}
	target.timers = append(target.timers[:0], timers...)
	for _, t := range timers {
		s.byTime.ReplaceOrInsert(timerRef{t.atUS, target, t.name})
	}
}

// nextTimer returns the first timer after previous, or the first of all if previous is zero.
func (s *State) nextTimer(previous timerRef) (next timerRef, found bool) {
	if previous.keyEntry == nil {
		return s.byTime.Min()
	}
	s.byTime.AscendGreaterOrEqual(previous, func(a timerRef) bool {
		next, found = a, a != previous
		return !found
	})
	return next, found
}

// forgetChanges drops the emptied entries and starts a new set of changes.
func (s *State) forgetChanges() {
	for _, target := range s.changed {
		target.changed = false
		if target.isEmpty() {
			last := len(s.entries) - 1
			s.entries[last].index = target.index
			s.entries[target.index] = s.entries[last]
			s.entries = slices.Delete(s.entries, last, last+1)
			delete(s.byKey, target.key)
		}
	}
	s.changed = nil
}
