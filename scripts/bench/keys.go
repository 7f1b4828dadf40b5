package main

import (
	"context"
	"fmt"
)

func (b *bench) keys(ctx context.Context) ([]row, error) {
	found, err := b.runGo(ctx, goBenchmark{pkg: "testing/usage", name: "BusiestKey", benchtime: "1x", count: 1})
	if err != nil {
		return nil, err
	}
	r := row{
		measure: "Busiest partition key at 10,000 tasks a second, one tenant and queue", basis: simulated,
		target: "under 1,000 write units a second",
	}
	worst := 0.0
	for _, workload := range []struct{ name, description string }{
		{"succeed", "when every task succeeds"},
		{"correlated", "when all have the same correlation key"},
		{"fail", "when every task fails"},
	} {
		var busiest, total float64
		if err := found.read("BusiestKey/"+workload.name, map[string]*float64{"busiest-units/s": &busiest, "units/s": &total}); err != nil {
			return nil, err
		}
		worst = max(worst, busiest)
		r.notes = append(r.notes, fmt.Sprintf("%.0f of %.0f in all, %s", busiest, total, workload.description))
	}
	r.result, r.verdict = fmt.Sprintf("%.0f write units a second, over the table and all its indexes", worst), judge(worst < 1000)
	return []row{r}, nil
}
