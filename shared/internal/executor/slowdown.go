package executor

import (
	"context"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

const (
	// atOnce is the time within which a failure suggests that the worker is broken, rather than the task.
	atOnce = time.Second
	// A program is slowed after minFailures in a row, and one more for each attempt that has gone
	// well, up to maxFailures. So a program that works is not slowed by a few bad tasks.
	minFailures, maxFailures = 3, 16
	// maxPauses is the most pauses that a task waits. It waits one for each of its attempts,
	// so that a slowed worker tries the tasks that have the most attempts left.
	maxPauses = 3
	// Tasks that are given back return one at a time, this many in a pause, and within maxGiveBack.
	// A working worker then finds one soon, and a backlog does not circle at full speed.
	returnsPerPause = 20
	maxGiveBack     = 5 * time.Minute
	trackedPrograms = 1024
)

var slowdownPause = backoff.Policy{First: time.Second, Max: 10 * time.Second}

// slowdown keeps a broken worker from using up the attempts of a whole queue. While a program's attempts
// keep failing at once, the worker starts only one after each pause, and gives the others back
// unspent. Its other programs are not affected. The first attempt that goes well ends the slowdown.
type slowdown struct {
	mu       sync.Mutex
	programs durable.Cache[task.Program, *health]
}

// health is how one program has fared on this worker.
type health struct {
	// good counts the attempts that did not fail at once, and failures those since that did.
	good, failures int
	// firstFailed is the work that began the failures. One task that always fails slows nothing.
	firstFailed workID
	// pauses is zero unless the program is slowed. The latest pause began at pausedAt.
	pauses   int
	pausedAt time.Time
	// lastReturn is when the last task that was given back comes again.
	lastReturn time.Time
}

// workID names a task's run, or a member of it.
type workID struct {
	run     string
	ordinal uint64
}

func newSlowdown() *slowdown {
	programs := durable.NewCache[task.Program, *health](trackedPrograms)
	return &slowdown{programs: programs}
}

// untilNextTry returns how long it is until an attempt with this number may start. It is not positive if one may now.
func (h *health) untilNextTry(attempt int) time.Duration {
	if h == nil || h.pauses == 0 {
		return 0
	}
	return slowdownPause.Delay(h.pauses)*time.Duration(min(attempt, maxPauses)) - time.Since(h.pausedAt)
}

// admit returns zero if the attempt may start, and otherwise the delay with which to give it back.
func (s *slowdown) admit(a *Attempt) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, _ := s.programs.Get(a.Program())
	switch {
	case h == nil || h.pauses == 0:
		return 0
	case h.untilNextTry(a.Claim.Dispatch.Attempt) <= 0:
		h.pauses, h.pausedAt = h.pauses+1, time.Now()
		return 0
	}
	delay := min(max(time.Until(h.lastReturn), 0)+slowdownPause.Delay(h.pauses)/returnsPerPause, maxGiveBack)
	h.lastReturn = time.Now().Add(delay)
	return delay
}

// record notes how an attempt went, and logs why a program is slowed or no longer is.
func (s *slowdown) record(ctx context.Context, a *Attempt, failedAtOnce bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	program, work := a.Program(), workID{a.Claim.Dispatch.RunID, a.Claim.Dispatch.Ordinal}
	h, known := s.programs.Get(program)
	if !known {
		h = &health{}
		s.programs.Add(program, h)
	}
	if !failedAtOnce {
		if h.pauses > 0 {
			a.Log.InfoContext(ctx, "the program works again, and is no longer slowed", "program", program.String())
		}
		*h = health{good: h.good + 1}
		return
	}
	if h.failures++; h.failures == 1 {
		h.firstFailed = work
	}
	if h.pauses == 0 && h.failures >= min(minFailures+h.good, maxFailures) && work != h.firstFailed {
		h.pauses, h.pausedAt = 1, time.Now()
		a.Log.WarnContext(ctx, "this worker slows its claims of a program, because its attempts keep failing at once; the task shows the error",
			"program", program.String(), "failures_in_a_row", h.failures)
	}
}

// awaitUsefulClaim waits while the worker would give back whatever it claimed, or until ctx ends.
func (w *Worker) awaitUsefulClaim(ctx context.Context) {
	if w.fallback != nil || len(w.functions) > 0 {
		return
	}
	wait := slowdownPause.First // Look again this often, since a running attempt may end the slowdown.
	w.slowdown.mu.Lock()
	for program := range w.handlers {
		h, _ := w.slowdown.programs.Peek(program)
		wait = min(wait, h.untilNextTry(1))
	}
	w.slowdown.mu.Unlock()
	if wait > 0 && backoff.Sleep(ctx, wait) == nil {
		w.awaitUsefulClaim(ctx)
	}
}
