package pipelines

import (
	"slices"
	"sync"

	"github.com/errand/errand/shared/internal/pipelines/machine"
)

const (
	maxShelved = 64
	// maxShelfBytes bounds the memory of all but the latest state on a shelf. The
	// collector doubles it, and a Lambda worker has 256 MB unless it is given more.
	maxShelfBytes = 32 << 20
	// memoryPerItem is about what a key or a timer takes beyond what max_state_bytes counts.
	memoryPerItem = 128
)

// shelved is a run's state as it stood after one entry of its changes.
type shelved struct {
	runID   string
	changes uint64
	state   *machine.State
}

// shelf keeps committed states between leases, so that a warm worker need not read them again.
type shelf struct {
	mu     sync.Mutex
	latest []shelved
}

// take hands over the state of a run, or returns the zero value.
func (s *shelf) take(runID string) (found shelved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.latest, func(item shelved) bool { return item.runID == runID }); i >= 0 {
		found = s.latest[i]
		s.latest = slices.Delete(s.latest, i, i+1)
	}
	return found
}

func (s *shelf) put(item shelved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := int64(maxShelfBytes)
	s.latest = slices.DeleteFunc(s.latest, func(older shelved) bool {
		size := older.state.Size()
		room -= size.Bytes + (size.Keys+size.Timers)*memoryPerItem
		return room < 0
	})
	s.latest = slices.Insert(s.latest[:min(len(s.latest), maxShelved-1)], 0, item)
}
