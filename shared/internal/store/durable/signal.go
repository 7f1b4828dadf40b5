package durable

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/port"
)

// pollBackoff spaces out the reads with which Await looks for changes that other processes make.
var pollBackoff = backoff.Policy{First: 100 * time.Millisecond, Max: time.Second}

// Notify wakes this process's watchers of key. They would also find the change by polling, only later.
func (b *Backend) Notify(key port.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, watcher := range b.watchers[key] {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

// Watch returns a channel that receives after each Notify of key, until stop.
func (b *Backend) Watch(key port.Key) (changed <-chan struct{}, stop func()) {
	watcher := make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[key] = append(b.watchers[key], watcher)
	return watcher, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.watchers[key] = slices.DeleteFunc(b.watchers[key], func(other chan struct{}) bool { return other == watcher })
		if len(b.watchers[key]) == 0 {
			delete(b.watchers, key)
		}
	}
}

// Await calls check, and again whenever key may have changed, until check is
// done or fails, or wait has passed, or ctx has ended. Only check's error is
// returned, so the caller can answer with what it last saw. With no wait it
// checks once and uses no timer.
func (b *Backend) Await(ctx context.Context, key port.Key, wait time.Duration, check func() (done bool, err error)) error {
	if wait <= 0 {
		_, err := check()
		return err
	}
	changed, stop := b.Watch(key)
	defer stop()
	end := time.Now().Add(wait)
	for polls := 1; ; polls++ {
		done, err := check()
		left := time.Until(end)
		if done || err != nil || left <= 0 {
			return err
		}
		select {
		case <-changed:
		case <-time.After(min(pollBackoff.Delay(polls), left)):
		case <-ctx.Done():
			return nil
		}
	}
}

// turn is a lock on one record, with a count of the goroutines that hold it or wait for it.
type turn struct {
	lock  *semaphore.Weighted
	users int
}

// TakeTurn makes this process's writers of a busy record go one at a time. It
// only saves failed writes, which are billed; the write's condition still decides.
func (b *Backend) TakeTurn(ctx context.Context, key port.Key) (done func(), err error) {
	b.mu.Lock()
	t := b.turns[key]
	if t == nil {
		t = &turn{lock: semaphore.NewWeighted(1)}
		b.turns[key] = t
	}
	t.users++
	b.mu.Unlock()
	leave := func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if t.users--; t.users == 0 {
			delete(b.turns, key)
		}
	}
	if err := t.lock.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	return func() {
		t.lock.Release(1)
		leave()
	}, nil
}
