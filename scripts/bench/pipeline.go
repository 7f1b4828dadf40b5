package main

import (
	"context"
	"fmt"
)

func (b *bench) pipeline(ctx context.Context) ([]row, error) {
	found, err := b.runGo(ctx, goBenchmark{pkg: "pipeline", name: "Pipeline", benchtime: "1x", count: 1})
	if err != nil {
		return nil, err
	}
	var rate, megabytes float64
	if err := found.read("Pipeline", map[string]*float64{"rows/s": &rate, "peak-MB": &megabytes}); err != nil {
		return nil, err
	}
	return []row{{
		measure: "A pipeline with 100,000 live keys and timers, from ingest to output", basis: measured,
		result:  fmt.Sprintf("%.0f rows a second, and %.0f MB at its peak", rate, megabytes),
		target:  "at least 100,000 a second, under 300 MB",
		verdict: judge(rate >= 100_000 && megabytes < 300),
	}}, nil
}
