package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
)

func (b *bench) pipeline(ctx context.Context) ([]row, error) {
	r := row{
		measure: "A pipeline with 100,000 live keys and timers, from one HTTP client to its commit on disk", basis: measured,
		target: "at least 100,000 rows a second, in under 300 MB",
	}
	if runtime.GOOS != "linux" {
		r.result, r.verdict = "its benchmark runs only on Linux", skipped
		return []row{r}, nil
	}
	found, err := b.runGo(ctx, goBenchmark{pkg: "pipelines", name: "Pipeline", benchtime: "1x", count: b.rounds})
	if err != nil {
		return nil, err
	}
	var rate float64
	if err := found.read("Pipeline", map[string]*float64{"rows/s": &rate, "peak-MB": new(float64)}); err != nil {
		return nil, err
	}
	megabytes := slices.Max(found["Pipeline"]["peak-MB"])
	r.result = fmt.Sprintf("%.0f rows a second, and %.0f MB at its peak", rate, megabytes)
	r.verdict = judge(rate >= 100_000 && megabytes < 300)
	r.notes = []string{"A round is a million rows of the account monitor. The client and the service share one process."}
	return []row{r}, nil
}
