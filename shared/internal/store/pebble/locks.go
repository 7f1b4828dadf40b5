package pebble

import (
	"sync"

	"github.com/errand/errand/shared/internal/store/port"
)

// keyLocks locks the keys of a write, from the check of its condition until it is synced.
//
// Pebble shows a write to readers before it is synced, and a crash could still undo
// it. So a reader reads first and then waits for the locks on what it read. After
// that, every write that it saw is durable.
type keyLocks struct {
	mu sync.Mutex
	// held has, for each locked key, a channel that closes on unlocking.
	held map[port.Key]chan struct{}
}

// lock takes all of the keys at once, so that writers cannot deadlock.
func (l *keyLocks) lock(keys []port.Key) (unlock func()) {
	released := make(chan struct{})
	for busy := l.tryLock(keys, released); busy != nil; busy = l.tryLock(keys, released) {
		<-busy
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range keys {
			delete(l.held, key)
		}
		close(released)
	}
}

func (l *keyLocks) tryLock(keys []port.Key, released chan struct{}) (busy chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		if other := l.held[key]; other != nil {
			return other
		}
	}
	for _, key := range keys {
		l.held[key] = released
	}
	return nil
}

// await waits for the writer that holds key now, if any.
func (l *keyLocks) await(key port.Key) {
	l.mu.Lock()
	released := l.held[key]
	l.mu.Unlock()
	if released != nil {
		<-released
	}
}

// awaitAll waits for the writers that now hold a matching key.
func (l *keyLocks) awaitAll(match func(port.Key) bool) {
	var writers []chan struct{}
	l.mu.Lock()
	for key, released := range l.held {
		if match(key) {
			writers = append(writers, released)
		}
	}
	l.mu.Unlock()
	for _, released := range writers {
		<-released
	}
}
