package worker

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

func TestBackoffDoublesUpToItsCapWithJitter(t *testing.T) {
	var h handling
	WithBackoff(time.Second, time.Minute)(&h)
	longest := map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute}
	for attempt, most := range longest {
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := h.retries.Jittered(attempt)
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

// chain is a list of errors in the style that came before errors.Join.
type chain []error

func (c chain) Error() string      { return "several" }
func (c chain) As(target any) bool { return errors.As(c[0], target) }
func (c chain) Unwrap() error {
	if len(c) == 1 {
		return nil
	}
	return c[1:]
}

func TestSeveralSteeringErrorsAgreeOrFailTheTaskByName(t *testing.T) {
	no, join := errors.New("no"), errors.Join
	fanOut := func() error { return FanOut(task.Program{ID: "p", Version: "1"}, []int{1}, FanOutOptions{}) }
	one := fanOut()
	const conflict = "the handler returned conflicting outcomes in one error, "
	for i, c := range []struct {
		err  error
		want string
	}{
		{join(fanOut(), fanOut()), "failed permanent " + conflict + "FanOut and FanOut"},
		{fmt.Errorf("a: %w", join(no, fmt.Errorf("b: %w", join(one, no)), Snooze(0))), "failed permanent " + conflict + "FanOut and Snooze"},
		{fmt.Errorf("%w, %w", Continue(1), Continue(2)), "failed permanent " + conflict + "Continue and Continue"},
		{chain{no, fanOut(), fanOut()}, "failed permanent " + conflict + "FanOut and FanOut"},
		{join(Snooze(time.Second), Snooze(time.Hour)), "failed permanent " + conflict + "Snooze and Snooze"},
		{join(RetryAfter(no, 0), Permanent(no)), "failed permanent " + conflict + "RetryAfter and Permanent"},
		{join(Snooze(0), one, Final(no)), "failed permanent final " + conflict + "Snooze and FanOut"},
		{join(one, one, no), "fan_out "},
		{chain{no, one}, "fan_out "},
		{join(Snooze(time.Second), Snooze(time.Second)), "snoozed "},
		{join(RetryAfter(no, time.Second), RetryAfter(no, time.Minute), RetryAfter(no, 0)), "failed after 60000 no\nno\nno"},
		{join(Permanent(no), Permanent(errors.New("never"))), "failed permanent no\nnever"},
		{join(Permanent(no), Final(no)), "failed permanent final no"},
		{RetryAfter(Permanent(no), time.Second), "failed after 1000 no"},
		{Final(RetryAfter(no, time.Second)), "failed permanent final no"},
		{RetryAfter(Permanent(fmt.Errorf("a: %w", Final(no))), time.Second), "failed permanent final a: no"},
		{join(no, no), "failed no"},
	} {
		outcome := outcomeOf(c.err)
		got := string(outcome.Kind) + " "
		if outcome.Retryable != nil && !*outcome.Retryable {
			got += "permanent "
		}
		if outcome.Final {
			got += "final "
		}
		if outcome.RetryAfterMS != nil {
			got += fmt.Sprint("after ", *outcome.RetryAfterMS, " ")
		}
		if got += outcome.Error; !strings.HasPrefix(got, c.want) {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
	if err := errors.Join(Final(nil), Permanent(nil), RetryAfter(nil, 0)); err != nil {
		t.Errorf("nil became %v", err)
	}
}

func TestJobsFromAServiceWithoutEffectKeysDoNotShareOne(t *testing.T) {
	key := func(run string, ordinal uint64) string {
		return newJob[int](&executor.Attempt{Claim: &task.Claim{Dispatch: task.DispatchRequest{RunID: run, Ordinal: ordinal}}}).EffectKey
	}
	if first := key("a", 0); first == key("a", 1) || first == key("b", 0) {
		t.Errorf("two jobs have the key %q", first)
	}
}
