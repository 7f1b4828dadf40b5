package sim

import (
	"math/rand/v2"
	"time"
)

// dice is a run's only source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

// upTo returns whole milliseconds, which is all that records keep.
func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(limit.Milliseconds()+1)) * time.Millisecond
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
