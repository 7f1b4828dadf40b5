package main

import (
	"context"
	"fmt"
)

func (b *bench) midnight(ctx context.Context) ([]row, error) {
	found, err := b.runGo(ctx, goBenchmark{pkg: "schedules", name: "Midnight", benchtime: "1x", count: 1})
	if err != nil {
		return nil, err
	}
	var busiest, seconds float64
	err = found.read("Midnight", map[string]*float64{"busiest-units/s": &busiest, "s-to-start-all": &seconds})
	return []row{{
		measure: "Busiest partition key when 100,000 schedules of one scope are due at midnight", basis: simulated,
		target: "under 1,000 write units a second", result: fmt.Sprintf("%.0f write units a second", busiest), verdict: judge(busiest < 1000),
		notes: []string{fmt.Sprintf("the last task starts after %.0f s, with 200 calls at a time of 4 ms each", seconds)},
	}}, err
}
