package sim

import "iter"

// event is a fault or a turn of events that the seeds, between them, must reach.
type event int

var eventNames []string

// newEvent is for package-level variables.
func newEvent(name string) event {
	eventNames = append(eventNames, name)
	return event(len(eventNames) - 1)
}

// eventsFor makes one event for each of keys.
func eventsFor[K ~string](prefix string, keys ...K) map[K]event {
	events := map[K]event{}
	for _, key := range keys {
		events[key] = newEvent(prefix + " " + string(key))
	}
	return events
}

// Tally counts how often each fault and event occurred.
type Tally []int

// NewTally returns a tally of zeros.
func NewTally() Tally { return make(Tally, len(eventNames)) }

// Add adds other to t.
func (t Tally) Add(other Tally) {
	for e, count := range other {
		t[e] += count
	}
}

// All yields each event's name and count.
func (t Tally) All() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for e, count := range t {
			if !yield(eventNames[e], count) {
				return
			}
		}
	}
}
