package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/scripts/internal/cost"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// workflowCost prices each kind of step by what it adds to a plain task.
func (b *bench) workflowCost(ctx context.Context) (rows []row, err error) {
	counts, err := b.runGo(ctx, goBenchmark{pkg: "testing/usage", name: "Workflow", benchtime: "1x", count: 1, needsAWS: true})
	if err != nil {
		return nil, err
	}
	for _, kind := range []struct {
		scenario, description string
		target                float64
	}{
		{"step", "small steps", 3.5},
		{"sleep", "sleeps of up to 15 minutes, with their resumptions", 7},
		{"sleep_long", "sleeps of a day, with their resumptions", 7},
		{"signal", "signals, with their waits and resumptions", 11},
		{"signal_timeout", "signals to waits that have a timeout, with their resumptions", 11},
		{"child", "children, with their own runs and their parents' resumptions", 0},
	} {
		mean, err := readUsage(counts, "Workflow/"+kind.scenario+"_x30")
		if err != nil {
			return nil, err
		}
		only, err := readUsage(counts, "Workflow/"+kind.scenario+"_x1")
		if err != nil {
			return nil, err
		}
		charges := cost.Million(mean, 0)
		r := row{
			measure: "A million " + kind.description, basis: modelled, result: fmt.Sprintf("$%.2f", charges.Total()),
			notes: []string{
				charges.String(), "Each, as the mean of 30 in one run, up to the task's removal: " + mean.String() + ".",
				fmt.Sprintf("As a run's only step: $%.2f.", cost.Million(only, 0).Total()),
			},
		}
		if kind.target > 0 {
			r.target, r.verdict = fmt.Sprintf("at most $%.2f", kind.target), judge(charges.Total() <= kind.target)
			r.reference = "Lambda durable functions about $8, Step Functions $25, Temporal Cloud $50 (second-hand list prices)"
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// workflows compares many short workflows with Restate's, and measures how the time of one run grows with its steps.
func (b *bench) workflows(ctx context.Context) ([]row, error) {
	const count, few, many = 3000, 500, 5000
	var short, long []float64
	errand := contender{rate: func(ctx context.Context, n int) (rate float64, settings string, err error) {
		_, err = b.withDev(ctx, func(ctx context.Context, d *dev) (err error) {
			if rate, err = d.addUp(ctx, n, 5); err != nil {
				return err
			}
			ofFew, fewErr := d.addUp(ctx, 1, few)
			ofMany, manyErr := d.addUp(ctx, 1, many)
			short, long = append(short, 1/ofFew), append(long, 1/ofMany)
			return errors.Join(fewErr, manyErr)
		})
		return rate, "Errand with its defaults", err
	}}
	ours, best, settings, notes, err := b.compete(ctx, count, []contender{errand, b.restateWorkflows(2), b.restateWorkflows(24)})
	if err != nil {
		return nil, err
	}
	growth := median(long) / median(short)
	return []row{{
		measure: "errand dev, 32 HTTP clients, 3,000 workflows of five steps from submission to result", basis: measured,
		result: fmt.Sprintf("%.0f a second, %.2f times Restate", ours, ours/best), target: "at least 2 times", verdict: judge(ours >= 2*best),
		reference: fmt.Sprintf("%s: %.0f a second", settings, best),
		notes: append([]string{
			"In each, every step is synced. Errand's handler runs in its process, and Restate's in this one. Workflows a second, in each round:",
		}, notes...),
	}, {
		measure: "errand dev, one run of 5,000 steps against one of 500", basis: measured,
		result: fmt.Sprintf("%.1f times as long", growth), target: "at most 12 times", verdict: judge(growth <= 12),
		notes: []string{fmt.Sprintf("Seconds: %.2f against %.2f", long, short)},
	}}, nil
}

// addUp submits n workflows with so many steps, then checks each result, and returns the workflows a second.
func (d *dev) addUp(ctx context.Context, n, steps int) (float64, error) {
	start, ids := time.Now(), make([]string, n)
	err := inParallel(ctx, n, func(ctx context.Context, i int) (err error) {
		ids[i], err = d.start(ctx, "add-up", fmt.Appendf(nil, `{"start":%d,"steps":%d}`, i, steps))
		return err
	})
	if err != nil {
		return 0, err
	}
	err = inParallel(ctx, n, func(ctx context.Context, i int) error {
		sum, err := client.Result[int](ctx, d.client, ids[i])
		if err == nil && sum != i+steps*(steps+1)/2 {
			err = fmt.Errorf("%d steps from %d gave %d", steps, i, sum)
		}
		return err
	})
	return perSecond(n, start), err
}

// waitingWorkflows measures the memory that orders take while they wait for their approvals.
func (b *bench) waitingWorkflows(ctx context.Context) ([]row, error) {
	const orders = 100_000
	peak, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
		ids := make([]string, orders)
		err := inParallel(ctx, orders, func(ctx context.Context, i int) (err error) {
			ids[i], err = d.start(ctx, "order", fmt.Appendf(nil, `{"cents":%d,"address":"1 Main Street"}`, i))
			return err
		})
		if err != nil {
			return err
		}
		return inParallel(ctx, orders, func(ctx context.Context, i int) error { return d.awaitSuspension(ctx, ids[i]) })
	})
	if err != nil {
		return nil, err
	}
	megabytes := float64(peak) / 1e6
	return []row{{
		measure: "errand dev with 100,000 orders that are charged and wait for their approvals", basis: measured,
		result: fmt.Sprintf("%.0f MB at its peak", megabytes), target: "under 300 MB", verdict: judge(megabytes < 300),
	}}, nil
}

func (d *dev) awaitSuspension(ctx context.Context, id string) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		switch found, err := d.client.Get(ctx, id); {
		case err != nil || found.WaitReason == task.WaitSignal:
			return err
		case found.State.Ended():
			return fmt.Errorf("an order ended as %s before its approval: %w", found.State, found.Error)
		}
	}
}
