package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// idleQueue has no worker in errand dev.
const idleQueue = "idle"

var oneForEachInvoice = task.Limit{Per: []string{"/data/invoice"}, Concurrency: 1}

// submitAll submits n tasks in batches. format makes the data from a task's number.
func (d *dev) submitAll(ctx context.Context, queue, program, format string, n int) error {
	items := make([]task.BatchItem, n)
	for i := range items {
		items[i].Task = task.SubmitTask{
			TenantID: "acme", Namespace: "billing", Queue: queue, Program: task.Program{ID: program, Version: "1"},
			Data: fmt.Appendf(nil, format, i),
		}
	}
	results, err := d.client.SubmitBatch(ctx, items)
	if i := slices.IndexFunc(results, func(r task.BatchResult) bool { return r.Problem != nil }); i >= 0 {
		return results[i].Problem
	}
	return err
}

// medianLatency times tasks from submission to result, one at a time.
func (d *dev) medianLatency(ctx context.Context, tasks int) (float64, error) {
	var millis []float64
	for range tasks {
		d.stored++
		start := time.Now()
		id, err := d.submit(ctx, d.stored)
		if err == nil {
			err = d.awaitResult(ctx, id, d.stored)
		}
		if err != nil {
			return 0, err
		}
		millis = append(millis, millisSince(start))
	}
	return median(millis), nil
}

// limitBacklog compares a task's latency before and after another key of its limit gets a backlog.
func (b *bench) limitBacklog(ctx context.Context) ([]row, error) {
	const backlog, samples = 100_000, 300
	var idle, busy float64
	peak, err := b.withDev(ctx, func(ctx context.Context, d *dev) (err error) {
		if _, err = d.client.PutLimit(ctx, "each", oneForEachInvoice); err != nil {
			return err
		}
		if idle, err = d.medianLatency(ctx, samples); err != nil {
			return err
		}
		if err = d.submitAll(ctx, idleQueue, "echo", `{"invoice":-1,"n":%d}`, backlog); err != nil {
			return err
		}
		waiting := 0
		for key, err := range d.client.LimitKeys(ctx, "each") {
			if waiting += key.Waiting; err != nil {
				return err
			}
		}
		if waiting != backlog-1 {
			return fmt.Errorf("%d tasks wait, not %d", waiting, backlog-1)
		}
		busy, err = d.medianLatency(ctx, samples)
		return err
	})
	megabytes := float64(peak) / 1e6
	return []row{{
		measure: "errand dev with 100,000 tasks waiting on one key, a task on another from submission to result", basis: measured,
		result:  fmt.Sprintf("a median of %.1f ms against %.1f ms when idle, and %.0f MB at its peak", busy, idle, megabytes),
		target:  "within twice the idle latency, and under 300 MB",
		verdict: judge(busy <= 2*idle && megabytes < 300),
	}}, err
}

// limitKeys compares tasks that each have a key of their own with tasks that match no limit, in alternating rounds.
func (b *bench) limitKeys(ctx context.Context) ([]row, error) {
	const tasks = 10_000
	var limited, free []float64
	for round := range 2 * b.rounds {
		_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
			rates := &free
			if round%2 == 1 {
				if _, err := d.client.PutLimit(ctx, "each", oneForEachInvoice); err != nil {
					return err
				}
				rates = &limited
			}
			rate, err := d.rate(ctx, tasks)
			*rates = append(*rates, rate)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	share := median(limited) / median(free)
	return []row{{
		measure: "errand dev, 10,000 tasks on 10,000 keys of a concurrency limit", basis: measured,
		result:  fmt.Sprintf("%.0f%% of the rate of tasks that match no limit", 100*share),
		target:  "at least 50%",
		verdict: judge(share >= 0.5),
		notes:   []string{fmt.Sprintf("Tasks a second, in each round: %.0f against %.0f", limited, free)},
	}}, nil
}

// priority finds an urgent task's place behind a backlog.
func (b *bench) priority(ctx context.Context) ([]row, error) {
	const backlog = 10_000
	place := 0
	_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
		if err := d.submitAll(ctx, idleQueue, "echo", "%d", backlog); err != nil {
			return err
		}
		urgent, err := d.client.Submit(ctx, task.SubmitTask{
			TenantID: "acme", Namespace: "billing", Queue: idleQueue, Program: task.Program{ID: "echo", Version: "1"}, Data: []byte(`"urgent"`),
		}, client.SubmitOptions{Priority: task.PriorityHigh})
		for found := false; err == nil && !found; place++ {
			var claim *task.Claim
			if claim, err = d.client.Claim(ctx, idleQueue, 0); err == nil && claim == nil {
				err = errors.New("the urgent task was never claimed")
			}
			found = err == nil && claim.Dispatch.WorkflowID == urgent.Task.TaskID
		}
		return err
	})
	return []row{{
		measure: "errand dev, an urgent task behind 10,000 others", basis: measured,
		result: fmt.Sprintf("claim number %d", place), target: "among the next 20", verdict: judge(place <= 20),
	}}, err
}

// limitRate runs a backlog under a rate with workers on the HTTP routes, and notes when each gets its claim.
func (b *bench) limitRate(ctx context.Context) ([]row, error) {
	const tasks, perSecond = 2000, 100
	var mu sync.Mutex
	var calls []time.Time
	_, err := b.withDev(ctx, func(ctx context.Context, d *dev) error {
		if _, err := d.client.PutLimit(ctx, "api", task.Limit{Rate: &task.Rate{Count: perSecond, PerMS: 1000}}); err != nil {
			return err
		}
		if err := d.submitAll(ctx, idleQueue, "call", "%d", tasks); err != nil {
			return err
		}
		return inParallel(ctx, tasks, func(ctx context.Context, _ int) (err error) {
			var claim *task.Claim
			for claim == nil {
				if claim, err = d.client.Claim(ctx, idleQueue, time.Minute); err != nil {
					return err
				}
			}
			mu.Lock()
			calls = append(calls, time.Now())
			mu.Unlock()
			return d.client.Settle(ctx, claim.Lease, task.Outcome{Kind: task.OutcomeSucceeded})
		})
	})
	if err != nil {
		return nil, err
	}
	tooSoon := 0
	for i := perSecond; i < tasks; i++ {
		if calls[i].Sub(calls[i-perSecond]) < time.Second {
			tooSoon++
		}
	}
	slowness := calls[tasks-1].Sub(calls[0]).Seconds() / ((tasks - 1) / perSecond)
	return []row{{
		measure: "errand dev, 2,000 tasks under a rate of 100 a second, as their workers see it", basis: measured,
		result:  fmt.Sprintf("%d calls over the rate, in %.2f times the least possible time", tooSoon, slowness),
		target:  "none, in at most 1.25 times",
		verdict: judge(tooSoon == 0 && slowness <= 1.25),
	}}, nil
}
