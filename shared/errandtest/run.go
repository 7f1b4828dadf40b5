package errandtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// maxIdleJumps is how often RunUntilIdle moves the clock before it gives up on work that never ends.
const maxIdleJumps = 10_000

// RunUntilIdle waits until the workers that were given to New have nothing left to do.
// Whenever all work waits for a time, such as a retry, a snooze or a run_at, it moves the
// clock there, so days pass in milliseconds. It never moves the clock while one of their
// handlers runs. A task on a queue that none of them serves stays queued.
//
// It returns an error if ctx ends, or if work still waits after 10,000 moves of the clock.
func (s *Service) RunUntilIdle(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range maxIdleJumps {
		idle, err := s.finishDueWork(ctx)
		waits := idle.messageWaits
		if err == nil && !waits {
			waits, err = s.backend.WorkStartsAfter(ctx, idle.at)
		}
		if err != nil || !waits {
			return err
		}
		s.moveBy(idle.next.Sub(s.Now()))
	}
	return fmt.Errorf("errandtest: work still waits after %d moves of the clock; use RunFor for work that never ends", maxIdleJumps)
}

// RunFor is like RunUntilIdle, but lets d pass, however much work is left. Unlike Advance, it stops
// at each deadline on the way and waits for the handlers. With a d of 0 it finishes what can run now.
func (s *Service) RunFor(ctx context.Context, d time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for end := s.Now().Add(d); ; {
		idle, err := s.finishDueWork(ctx)
		if err != nil || !idle.at.Before(end) {
			return err
		}
		if idle.next.IsZero() || idle.next.After(end) {
			idle.next = end
		}
		s.moveBy(idle.next.Sub(s.Now()))
	}
}

// idleMoment describes a time at which no attempt was running and nothing was due.
type idleMoment struct {
	at time.Time
	// next is the time of the first deadline or delayed message after that, or zero if there is none.
	next         time.Time
	messageWaits bool
}

// finishDueWork waits for the workers and sweeps, until the service is idle. The caller holds s.mu.
func (s *Service) finishDueWork(ctx context.Context) (idleMoment, error) {
	defer context.AfterFunc(ctx, func() { s.addRunning(0) })()
	for ctx.Err() == nil {
		if s.closed {
			return idleMoment{}, errors.New("errandtest: the service is closed")
		}
		now := s.Now()
		depths, err := s.queues.Depths(ctx)
		if s.running > 0 || slices.ContainsFunc(depths, func(d port.Depth) bool { return s.queues.served[d.Queue] && d.Ready+d.InFlight > 0 }) {
			s.changed.Wait()
			continue
		}
		next, deadlineErr := s.backend.NextDeadline(ctx)
		tick, tickErr := s.schedules.NextTick(ctx)
		if err := errors.Join(err, deadlineErr, tickErr); err != nil {
			return idleMoment{}, err
		}
		if !tick.IsZero() && !tick.After(now) {
			if err := s.schedules.WakeAll(ctx); err != nil {
				return idleMoment{}, err
			}
			continue
		}
		next = record.Earliest(record.At(next), record.At(tick)).UTC()
		if next.IsZero() || next.After(now) {
			message, waits := s.queues.firstDueAfter(now)
			if waits && (next.IsZero() || message.Before(next)) {
				next = message
			}
			return idleMoment{now, next, waits}, nil
		}
		if s.host.Sweep(ctx).Errors > 0 {
			return idleMoment{}, errors.New("errandtest: a sweep failed, and the log says why")
		}
	}
	return idleMoment{}, fmt.Errorf("errandtest: %w (attempts still running: %d)", context.Cause(ctx), s.running)
}

// addRunning changes the count of running attempts, and makes finishDueWork look again.
func (s *Service) addRunning(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running += delta
	s.changed.Broadcast()
}
