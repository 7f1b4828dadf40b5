package main

import (
	"context"
	"fmt"
	"time"
)

// throughput compares errand dev with River. Their rounds alternate, so that other load on the machine slows both alike.
func (b *bench) throughput(ctx context.Context) ([]row, error) {
	const tasks = 5000
	var ours []float64
	rivers := make([][]float64, len(riverCooldowns))
	for range b.rounds {
		_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
			rate, err := d.rate(ctx, tasks)
			ours = append(ours, rate)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, cooldown := range riverCooldowns {
			rate, err := b.riverRate(ctx, tasks, cooldown)
			if err != nil {
				return nil, fmt.Errorf("running River: %w", err)
			}
			rivers[i] = append(rivers[i], rate)
		}
	}
	notes := []string{
		"In both, 32 clients submit one task a call and then collect every result. Every write is synced.",
		"Errand is another process, reached over HTTP. River is called in this one, and pushes its results.",
		fmt.Sprintf("Errand's rounds: %.0f", ours),
	}
	best := 0.0
	for i, rates := range rivers {
		best = max(best, median(rates))
		notes = append(notes, fmt.Sprintf("River's, with %d workers and a fetch every %v: %.0f", riverWorkers, riverCooldowns[i], rates))
	}
	return []row{{
		measure: "errand dev, 32 HTTP clients, 5,000 distinct tasks from submission to result", basis: measured,
		result:    fmt.Sprintf("%.0f a second, %.1f times River", median(ours), median(ours)/best),
		target:    "at least 3 times River",
		reference: fmt.Sprintf("River v0.51 with unique jobs on SQLite (WAL, synchronous FULL), at its best in this run: %.0f a second", best),
		verdict:   judge(median(ours) >= 3*best), notes: notes,
	}}, nil
}

func (b *bench) latency(ctx context.Context) ([]row, error) {
	const tasks = 1000
	var millis []float64
	_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
		for number := range tasks {
			start := time.Now()
			id, err := d.submit(ctx, number)
			if err != nil {
				return err
			}
			if err := d.awaitResult(ctx, id, number); err != nil {
				return err
			}
			millis = append(millis, millisSince(start))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []row{{
		measure: "errand dev, one client, from submission to result", basis: measured,
		result:    fmt.Sprintf("a median of %.1f ms over %d tasks", median(millis), tasks),
		target:    "under 10 ms",
		reference: "Temporal's dev server, one activity in a workflow: 150 ms (measured earlier on 2 cores, not in this run)",
		verdict:   judge(median(millis) < 10),
	}}, nil
}

func millisSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// scale compares the throughput of a small and a large store, in alternating rounds.
func (b *bench) scale(ctx context.Context) ([]row, error) {
	const few, many, tasks = 10_000, 100_000, 5000
	var small, large []float64
	measure := func(ctx context.Context, d *dev, stored int, rates *[]float64) error {
		for d.stored < stored {
			if _, err := d.rate(ctx, tasks); err != nil {
				return err
			}
		}
		rate, err := d.rate(ctx, tasks)
		*rates = append(*rates, rate)
		return err
	}
	peak, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
		for range b.rounds {
			if err := measure(ctx, d, many, &large); err != nil {
				return err
			}
			if _, err := b.withDev(ctx, func(ctx context.Context, d *dev) error { return measure(ctx, d, few, &small) }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	share, megabytes := median(large)/median(small), float64(peak)/1e6
	return []row{{
		measure: "errand dev with 100,000 stored tasks, against 10,000", basis: measured,
		result:  fmt.Sprintf("%.0f%% of the throughput, and %.0f MB at its peak", 100*share, megabytes),
		target:  "at least 80%, and under 300 MB",
		verdict: judge(share >= 0.8 && megabytes < 300),
		notes:   []string{fmt.Sprintf("Tasks a second, in rounds of %d more: %.0f against %.0f", tasks, large, small)},
	}}, nil
}
