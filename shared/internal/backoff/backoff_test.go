package backoff_test

import (
	"math"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
)

func TestDelaysDoubleUpToTheirMaximum(t *testing.T) {
	policy := backoff.Policy{First: time.Second, Max: 5 * time.Second}
	for failures, want := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 4: 5 * time.Second, math.MaxInt: 5 * time.Second} {
		if got := policy.Delay(failures); got != want {
			t.Errorf("after %d failures the delay is %v, want %v", failures, got, want)
		}
		if got := policy.Jittered(failures); got < want/2 || got > want {
			t.Errorf("after %d failures the jittered delay is %v, want %v to %v", failures, got, want/2, want)
		}
	}
}
