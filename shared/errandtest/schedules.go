package errandtest

import (
	"bytes"
	"context"
	"time"

	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/store/port"
)

// tickPatience is how long Advance waits for the handlers at one tick, in real time.
const tickPatience = 5 * time.Second

// Outage moves the clock forward as if the service had been down meanwhile, and then handles what is
// due. It differs from Advance only for schedules, whose ticks now catch up or are missed. It does not wait for handlers.
func (s *Service) Outage(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moveBy(d)
	s.host.Sweep(context.Background())
	if err := s.schedules.WakeAll(context.Background()); err != nil {
		s.backend.Log.Error("a schedule's tick failed", "error", err)
	}
}

// passTicks moves the clock from tick to tick, up to the last one within d, and returns what is left of d.
func (s *Service) passTicks(d time.Duration) (left time.Duration) {
	end := time.Duration(s.offset.Load()) + d
	var previous time.Time
	for patient := true; ; {
		left = end - time.Duration(s.offset.Load())
		tick, err := s.schedules.NextTick(context.Background())
		// A tick that does not move on has failed, and the log says why.
		if err != nil || tick.IsZero() || tick.Sub(s.Now()) > left || !patient && tick.Equal(previous) {
			return left
		}
		if previous = tick; patient {
			ctx, cancel := context.WithTimeout(context.Background(), tickPatience)
			patient = s.RunFor(ctx, tick.Sub(s.Now())) == nil
			cancel()
		}
		if !patient {
			s.Outage(tick.Sub(s.Now()))
		}
	}
}

// isTick reports whether a message wakes a schedule. A schedule never ends, so it must not keep the service from being idle.
func isTick(message port.Message) bool {
	return bytes.HasPrefix(message.Body, []byte(`{"activity_type":"`+schedules.TickActivity+`"`))
}
