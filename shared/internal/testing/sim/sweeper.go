package sim

import (
	"context"
)

var sweptAtOnce = newEvent("two sweepers are at work at once")

// sweep runs a sweep whenever something is due. One at any other time would find nothing.
func (a *actor) sweep() {
	for {
		a.await(&a.index.due)
		a.sleep(a.upTo(oneOf(a.dice, a.weather.latency, sweepPeriod)))
		if a.sweeping++; a.sweeping > 1 {
			a.count(sweptAtOnce)
		}
		_ = a.perform("sweep", &intent{}, func(ctx context.Context) error {
			a.backend.Sweep(ctx)
			a.sweeping--
			return nil
		})
	}
}
