package main

import (
	"context"
	"fmt"
	"time"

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
		mean, err := readUsage(counts, "Workflow/"+kind.scenario+"_x10")
		if err != nil {
			return nil, err
		}
		only, err := readUsage(counts, "Workflow/"+kind.scenario+"_x1")
		if err != nil {
			return nil, err
		}
		charges := millionOf(mean, 0)
		r := row{
			measure: "A million " + kind.description, basis: modelled, result: fmt.Sprintf("$%.2f", charges.total()),
			notes: []string{
				charges.String(), "Each, as the mean of ten in one run, up to the task's removal: " + mean.String() + ".",
				fmt.Sprintf("As a run's only step, which also pays for the task's removal by the sweeper: $%.2f.", millionOf(only, 0).total()),
			},
		}
		if kind.target > 0 {
			r.target, r.verdict = fmt.Sprintf("at most $%.2f", kind.target), judge(charges.total() <= kind.target)
			r.reference = "Lambda durable functions about $8, Step Functions $25, Temporal Cloud $50 (second-hand list prices)"
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// workflows measures many short workflows, and how the time of one run grows with its steps.
func (b *bench) workflows(ctx context.Context) ([]row, error) {
	const count, few, many = 2000, 500, 5000
	var rates, short, long []float64
	for range b.rounds {
		_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
			for _, run := range []struct {
				workflows, steps int
				seconds          *[]float64
			}{{count, 5, &rates}, {1, few, &short}, {1, many, &long}} {
				start := time.Now()
				if err := inParallel(ctx, run.workflows, func(ctx context.Context, i int) error { return d.addUp(ctx, i, run.steps) }); err != nil {
					return err
				}
				*run.seconds = append(*run.seconds, time.Since(start).Seconds())
			}
			rates[len(rates)-1] = count / rates[len(rates)-1]
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	growth := median(long) / median(short)
	return []row{{
		measure: "errand dev, 32 HTTP clients, 2,000 workflows of five steps from submission to result", basis: measured,
		result: fmt.Sprintf("%.0f a second", median(rates)), notes: []string{fmt.Sprintf("Every step is synced. The rounds: %.0f", rates)},
	}, {
		measure: "errand dev, one run of 5,000 steps against one of 500", basis: measured,
		result: fmt.Sprintf("%.1f times as long", growth), target: "at most 12 times", verdict: judge(growth <= 12),
		notes: []string{fmt.Sprintf("Seconds: %.2f against %.2f", long, short)},
	}}, nil
}

// addUp runs one workflow with so many steps, and checks its result.
func (d *dev) addUp(ctx context.Context, start, steps int) error {
	id, err := d.start(ctx, "add-up", fmt.Appendf(nil, `{"start":%d,"steps":%d}`, start, steps))
	if err != nil {
		return err
	}
	sum, err := client.Result[int](ctx, d.client, id)
	if err == nil && sum != start+steps*(steps+1)/2 {
		err = fmt.Errorf("%d steps from %d gave %d", steps, start, sum)
	}
	return err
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
			return fmt.Errorf("an order ended as %s before its approval: %v", found.State, found.Error)
		}
	}
}
