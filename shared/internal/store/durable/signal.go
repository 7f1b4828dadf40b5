package durable

import (
	"context"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// Await polls at these intervals for changes that other processes make.
const (
	firstPoll = 100 * time.Millisecond
	lastPoll  = time.Second
)

// Notify wakes this process's watchers of key. It only saves them time.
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
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		done, err := check()
		left := time.Until(end)
		if done || err != nil || left <= 0 {
			return err
		}
		select {
		case <-changed:
		case <-time.After(min(poll, left)):
		case <-ctx.Done():
			return nil
		}
	}
}

// TakeTurn makes this process's writers of a busy record go one at a time. It
// only saves failed writes, which are billed; the condition still decides.
func (b *Backend) TakeTurn(ctx context.Context, key port.Key) (done func(), err error) {
	mine := make(chan struct{})
	b.mu.Lock()
	previous := b.turns[key]
	b.turns[key] = mine
	b.mu.Unlock()
	done = func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.turns[key] == mine {
			delete(b.turns, key)
		}
		close(mine)
	}
	if previous != nil {
		select {
		case <-previous:
		case <-ctx.Done():
			done()
			return nil, ctx.Err()
		}
	}
	return done, nil
}
