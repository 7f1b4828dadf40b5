package main

import (
	"context"
	"fmt"
	"time"
)

// throughput compares errand dev with the fastest peers.
func (b *bench) throughput(ctx context.Context) ([]row, error) {
	const tasks = 10_000
	errand := contender{rate: func(ctx context.Context, n int) (rate float64, settings string, err error) {
		_, err = b.withDev(ctx, func(ctx context.Context, d *dev) (err error) {
			rate, err = d.rate(ctx, n)
			return err
		})
		return rate, "Errand with its defaults", err
	}}
	ours, best, settings, notes, err := b.compete(ctx, tasks, []contender{
		errand, b.asynqOnRedis(8), b.asynqOnRedis(32), b.riverOnPostgreSQL(5 * time.Millisecond), b.riverOnPostgreSQL(50 * time.Millisecond),
	})
	if err != nil {
		return nil, err
	}
	return []row{{
		measure: "errand dev, 32 HTTP clients, 10,000 distinct tasks from submission to result", basis: measured,
		result:    fmt.Sprintf("%.0f a second, %.2f times the best peer", ours, ours/best),
		target:    "at least 2 times; the goal is 5",
		reference: fmt.Sprintf("%s: %.0f a second", settings, best),
		verdict:   judge(ours >= 2*best),
		notes: append([]string{
			"In each, 32 clients submit one task a call and then collect every result. Every acknowledged write is synced.",
			"The peers' workers run in this process, and River pushes its results. Tasks a second, in each round:",
		}, notes...),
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
		result:  fmt.Sprintf("a median of %.1f ms over %d tasks", median(millis), tasks),
		target:  "under 10 ms",
		verdict: judge(median(millis) < 10),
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
