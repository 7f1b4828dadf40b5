package pebble

import "sync"

const (
	// recentBytes bounds each of the two generations of recent, and maxRecentValue each value in them.
	recentBytes    = 12 << 20
	maxRecentValue = 16 << 10
	// recentEntryBytes is about what a map needs for an entry, besides its key and value.
	recentEntryBytes = 64
)

// recent holds the records and messages that were written last. Each is usually read again at once, by a claim or by the
// next write's check, and a map answers several times faster than Pebble. Only commits change it, so it is never stale.
type recent struct {
	mu sync.Mutex
	// When newer is full it replaces older, which drops the oldest values without any bookkeeping.
	newer, older map[string][]byte
	newerBytes   int
}

// written is one key of a batch. A nil value removes the key.
type written struct {
	key   string
	value []byte
}

// remembers reports whether a key is of a kind that recent holds.
func remembers(key []byte) bool { return key[0] == spaceRecord || key[0] == spaceMessage }

// get returns a value that the caller must not change, or nil.
func (r *recent) get(key []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value := r.newer[string(key)]; value != nil {
		return value
	}
	return r.older[string(key)]
}

// apply takes in a batch. If its commit failed, the keys are only forgotten.
func (r *recent) apply(batch []written, committed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range batch {
		if old, found := r.newer[w.key]; found {
			r.newerBytes -= recentEntryBytes + len(w.key) + cap(old)
			delete(r.newer, w.key)
		}
		delete(r.older, w.key)
		if !committed || w.value == nil || len(w.value) > maxRecentValue {
			continue
		}
		if r.newer == nil || r.newerBytes > recentBytes {
			r.older, r.newer, r.newerBytes = r.newer, map[string][]byte{}, 0
		}
		r.newer[w.key] = w.value
		r.newerBytes += recentEntryBytes + len(w.key) + cap(w.value)
	}
}
