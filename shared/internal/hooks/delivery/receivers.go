package delivery

// This file keeps one slow receiver from taking up the worker that all hooks and schedules share.

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/shared/internal/store/durable"
)

const (
	// maxInFlight is how many requests one process sends to one receiver at once.
	maxInFlight = 16
	// turnPatience is how long a delivery waits for one of those to end before it snoozes.
	turnPatience = 250 * time.Millisecond
	// After timeoutsBeforeRest timeouts in a row, a receiver gets no request for restPeriod. On Lambda a single
	// request holds up its whole invocation, so there only this protects other work.
	timeoutsBeforeRest = 3
	restPeriod         = time.Minute
)

// receivers holds what this process has seen of each receiver.
type receivers struct {
	mu    sync.Mutex
	known durable.Cache[string, *receiver]
}

func newReceivers() *receivers {
	return &receivers{known: durable.NewCache[string, *receiver](2 * durable.MaxDeclarations)}
}

func (all *receivers) find(key string) *receiver {
	all.mu.Lock()
	defer all.mu.Unlock()
	r, found := all.known.Get(key)
	if !found {
		r = &receiver{inFlight: semaphore.NewWeighted(maxInFlight)}
		all.known.Add(key, r)
	}
	return r
}

type receiver struct {
	inFlight *semaphore.Weighted

	mu sync.Mutex
	// timeouts counts the latest requests that timed out, in a row.
	timeouts    int
	lastTimeout time.Time
}

func (r *receiver) resting(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.timeouts >= timeoutsBeforeRest && now.Sub(r.lastTimeout) < restPeriod
}

// enter reports whether a request may be sent. If so, the caller must call leave afterwards.
func (r *receiver) enter(ctx context.Context) bool {
	if r.inFlight.TryAcquire(1) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	return r.inFlight.Acquire(ctx, 1) == nil
}

func (r *receiver) leave(now time.Time, timedOut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inFlight.Release(1); !timedOut {
		r.timeouts = 0
		return
	}
	// Round(0) makes the rest count by the wall clock, since the monotonic one may stand still while Lambda freezes the process.
	r.timeouts, r.lastTimeout = r.timeouts+1, now.Round(0)
}
