package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

const (
	// childWindow is the heartbeat window that the child is told. It is short because a beat is
	// how the child learns of a cancel, and these beats cost nothing: they go no further than this process.
	childWindow = 4 * time.Second
	// minSilence is the least time without a beat after which the child counts as hung. A queue's longer window applies instead.
	minSilence = 10 * time.Second
	// offerPatience is how long an attempt waits for the child to claim it. Then it goes back to the queue for giveBackDelay.
	offerPatience = 5 * time.Second
	giveBackDelay = time.Second
)

var errSilent = errors.New("it sent no heartbeat for an attempt, so it was stopped")

// handover is an attempt that is offered to the child, or that the child runs.
type handover struct {
	// ctx is the handler's. It ends at the latest when the executor has recorded the outcome.
	ctx     context.Context
	attempt *executor.Attempt
	// claim is what the child gets. Its lease means something only to this session.
	claim task.Claim
	began time.Time
	// outcome holds the child's first outcome.
	outcome chan task.Outcome
	// silentSeconds counts ticks and not time, so that a freeze of both processes is no silence.
	silentSeconds atomic.Int64
	members       memberReader
}

// handle is the executor.Handler of every program of the child.
func (s *Session) handle(ctx context.Context, a *executor.Attempt) task.Outcome {
	steps, err := a.StoredSteps()
	if err != nil {
		return executor.Failure(err)
	}
	h := &handover{ctx: ctx, attempt: a, claim: *a.Claim, began: time.Now(), outcome: make(chan task.Outcome, 1)}
	h.claim.Lease, h.claim.Steps, h.claim.StepsCursor = rand.Text(), steps, ""
	h.claim.Dispatch.HeartbeatWindowMS = childWindow.Milliseconds()
	s.mu.Lock()
	s.held[h.claim.Lease] = h
	s.mu.Unlock()
	defer s.release(h)

	// A snooze spends nothing, which is right for an attempt that the child never saw.
	select {
	case s.offers <- h:
		return s.await(h)
	case <-ctx.Done():
		return task.Outcome{Kind: task.OutcomeSnoozed}
	case <-s.stopping.Done():
	case <-time.After(offerPatience):
		if s.holdsLostAttempt() {
			s.Stop() // A handler that ignores its end keeps its slot, so only a new process has room.
		}
	}
	return task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: giveBackDelay.Milliseconds()}
}

// holdsLostAttempt reports whether the child still runs an attempt that is over.
func (s *Session) holdsLostAttempt() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.held {
		if h.lost() != nil {
			return true
		}
	}
	return false
}

// await returns the child's outcome, or a failure if the child ends first. It goes on waiting when the
// attempt's context ends, because the executor must know whether the handler still runs.
func (s *Session) await(h *handover) task.Outcome {
	mostSilence := max(minSilence, time.Duration(h.attempt.Claim.Dispatch.HeartbeatWindowMS)*time.Millisecond)
	for ticks := time.Tick(time.Second); ; {
		select {
		case outcome := <-h.outcome:
			return outcome
		case <-s.ended:
			if len(h.outcome) > 0 {
				return <-h.outcome
			}
			return executor.Failure(s.exit)
		case <-ticks:
			if h.ctx.Err() == nil && time.Duration(h.silentSeconds.Add(1))*time.Second > mostSilence {
				s.stop(errSilent)
			}
		}
	}
}

func (s *Session) release(h *handover) {
	go h.members.close() // It waits for a read that is under way.
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, h.claim.Lease)
	s.pages.dropUnneeded(s.held)
}

// find returns the attempt of a lease, and counts the call as a sign of life.
func (s *Session) find(lease string) (*handover, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.held[lease]
	if h == nil {
		return nil, task.ErrLeaseLost.Problemf("the attempt is over")
	}
	h.silentSeconds.Store(0)
	return h, nil
}

// lost returns the problem that tells the child to stop the attempt, or nil if it may go on.
// A graceful stop is no such case: the child has its own signal for that, and may still save its place.
func (h *handover) lost() error {
	if cause := context.Cause(h.ctx); cause != nil && !errors.Is(cause, executor.ErrStopping) {
		return task.ErrLeaseLost.Problemf("%v", cause)
	}
	return nil
}
