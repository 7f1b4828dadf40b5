package sim

import (
	"math/rand/v2"
	"time"
)

// random is a run's only source of chance.
type random struct{ *rand.Rand }

func (r random) chance(p float64) bool { return r.Float64() < p }

func (r random) between(low, high int) int { return low + r.IntN(high-low+1) }

// upTo returns whole milliseconds, which is all that records keep.
func (r random) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.Int64N(limit.Milliseconds()+1)) * time.Millisecond
}

func oneOf[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }
