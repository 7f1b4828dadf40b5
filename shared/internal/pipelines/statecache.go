package pipelines

import (
	"slices"
	"sync"

	"github.com/errand/errand/shared/internal/pipelines/machine"
)

const (
	maxCachedStates = 64
	// maxCachedBytes bounds the memory of all cached states but the latest. Garbage
	// collection doubles it, and a Lambda worker has 256 MB unless it is given more.
	maxCachedBytes = 32 << 20
	// memoryPerItem is about what a key or a timer takes beyond what max_state_bytes counts.
	memoryPerItem = 128
)

// cachedState is a run's state as it was after the entry with the number changes in the changes log.
type cachedState struct {
	runID   string
	changes uint64
	state   *machine.State
}

// stateCache keeps committed states between leases, so that a warm worker need not read them again.
type stateCache struct {
	mu     sync.Mutex
	latest []cachedState
}

// take removes a run's state from the cache and returns it. It returns the zero value if there is none.
func (s *stateCache) take(runID string) (found cachedState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.latest, func(item cachedState) bool { return item.runID == runID }); i >= 0 {
		found = s.latest[i]
		s.latest = slices.Delete(s.latest, i, i+1)
	}
	return found
}

func (s *stateCache) put(item cachedState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := int64(maxCachedBytes)
	s.latest = slices.DeleteFunc(s.latest, func(older cachedState) bool {
		size := older.state.Size()
		room -= size.Bytes + (size.Keys+size.Timers)*memoryPerItem
		return room < 0
	})
	s.latest = slices.Insert(s.latest[:min(len(s.latest), maxCachedStates-1)], 0, item)
}
