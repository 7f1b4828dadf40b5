// Package backoff computes the growing delays between tries of something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy describes delays that start at First and double up to Max.
type Policy struct{ First, Max time.Duration }

// Delay returns the delay after the given number of failures in a row, counted from 1.
func (p Policy) Delay(failures int) time.Duration {
	delay := p.First
	for ; failures > 1 && delay < p.Max; failures-- {
		delay *= 2
	}
	return min(delay, p.Max)
}

// Jittered is Delay, shortened at random by up to half, so that callers that failed together do not try again together.
func (p Policy) Jittered(failures int) time.Duration {
	delay := p.Delay(failures)
	return delay - rand.N(delay/2+1)
}

// Sleep waits for delay. It returns ctx's error if ctx ends first.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
