package worker

import (
	"errors"
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsCapWithJitter(t *testing.T) {
	var h handling
	WithBackoff(time.Second, time.Minute)(&h)
	longest := map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute}
	for attempt, most := range longest {
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := h.delayAfter(attempt)
			if seen[delay] = true; delay < most/2 || delay > most {
				t.Fatalf("the delay after attempt %d is %v, want %v to %v", attempt, delay, most/2, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("the delay after attempt %d has no jitter", attempt)
		}
	}
}

func TestRetryAfterKeepsItsCauseAndStaysWithinADay(t *testing.T) {
	cause := errors.New("busy")
	for delay, wantMS := range map[time.Duration]int64{-time.Second: 0, 1500 * time.Millisecond: 1500, 48 * time.Hour: 86_400_000} {
		err := RetryAfter(cause, delay)
		if outcome := outcomeOf(err); !errors.Is(err, cause) || outcome.Error != "busy" || *outcome.RetryAfterMS != wantMS {
			t.Errorf("RetryAfter(%v) gives %q after %d ms, want %d", delay, outcome.Error, *outcome.RetryAfterMS, wantMS)
		}
	}
}
