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

const agendaDegree = 16

// Size is what the three limits on state bound. A key counts while it has a
// state other than absent, or a timer.
type Size struct {
	Keys   int64 `json:"keys"`
	Timers int64 `json:"timers"`
	Bytes  int64 `json:"bytes"`
}

func (s Size) exchanged(old, next Size) Size {
	return Size{s.Keys - old.Keys + next.Keys, s.Timers - old.Timers + next.Timers, s.Bytes - old.Bytes + next.Bytes}
}

type timer struct {
	name string
	atUS int64
	// setbacks counts the callbacks that led to this timer without moving forward,
	// since the last that passed peakUS. It finds timers that set each other for ever.
	setbacks uint64
	peakUS   int64
}

// holding is all that one key has.
type holding struct {
	state process.State
	// timers are in order of name.
	timers []timer
}

func (h holding) isEmpty() bool { return h.state.Kind == process.StateAbsent && len(h.timers) == 0 }

func (h holding) size(key string) Size {
	if h.isEmpty() {
		return Size{}
	}
	size := Size{Keys: 1, Timers: int64(len(h.timers)), Bytes: int64(len(key) + keyOverheadBytes)}
	for _, t := range h.timers {
		size.Bytes += int64(len(t.name) + timerOverheadBytes)
	}
	return size
}

type slot struct {
	key string
	holding
	// index is the slot's place in State.slots.
	index   int
	changed bool
}

// alarm is a timer's place in the order of firing.
type alarm struct {
	atUS int64
	slot *slot
	name string
}

func (a alarm) before(b alarm) bool {
	switch {
	case a.atUS != b.atUS:
		return a.atUS < b.atUS
	case a.slot != b.slot:
		return a.slot.key < b.slot.key
	default:
		return a.name < b.name
	}
}

// State is every key's value and timers.
type State struct {
	byKey map[string]*slot
	// slots gives snapshots an order that does not vary from run to run.
	slots []*slot
	// changed holds the slots written since the last Changes or Snapshot. An
	// emptied slot stays until then, so that its removal is recorded.
	changed []*slot
	agenda  *btree.BTreeG[alarm]
	size    Size
}

// NewState returns a state with no keys.
func NewState() *State {
	return &State{byKey: map[string]*slot{}, agenda: btree.NewG(agendaDegree, alarm.before)}
}

// Size returns the counts of keys, timers and bytes.
func (s *State) Size() Size { return s.size }

func (s *State) get(key string) holding {
	if found := s.byKey[key]; found != nil {
		return found.holding
	}
	return holding{}
}

// put replaces what key holds with a copy of next.
func (s *State) put(key string, next holding) {
	target := s.byKey[key]
	if target == nil {
		if next.isEmpty() {
			return
		}
		target = &slot{key: key, index: len(s.slots)}
		s.byKey[key] = target
		s.slots = append(s.slots, target)
	}
	sameTimers := slices.Equal(target.timers, next.timers)
	if sameTimers && target.state == next.state {
		return
	}
	s.size = s.size.exchanged(target.size(key), next.size(key))
	target.state = next.state
	if !sameTimers {
		s.reschedule(target, next.timers)
	}
	if !target.changed {
		target.changed = true
		s.changed = append(s.changed, target)
	}
}

func (s *State) reschedule(target *slot, timers []timer) {
	for _, t := range target.timers {
		s.agenda.Delete(alarm{t.atUS, target, t.name})
	}
	target.timers = append(target.timers[:0], timers...)
	for _, t := range timers {
		s.agenda.ReplaceOrInsert(alarm{t.atUS, target, t.name})
	}
}

// nextAlarm returns the first alarm after previous, or the first of all if previous is zero.
func (s *State) nextAlarm(previous alarm) (next alarm, found bool) {
	if previous.slot == nil {
		return s.agenda.Min()
	}
	s.agenda.AscendGreaterOrEqual(previous, func(a alarm) bool {
		next, found = a, a != previous
		return !found
	})
	return next, found
}

// forgetChanges drops the emptied slots and starts a new set of changes.
func (s *State) forgetChanges() {
	for _, target := range s.changed {
		target.changed = false
		if target.isEmpty() {
			last := len(s.slots) - 1
			s.slots[last].index = target.index
			s.slots[target.index] = s.slots[last]
			s.slots = slices.Delete(s.slots, last, last+1)
			delete(s.byKey, target.key)
		}
	}
	s.changed = nil
}
