package main

import (
	"context"
	"fmt"

	"github.com/errand/errand/scripts/internal/cost"
)

const alternatives = "Lambda durable functions about $16, Step Functions $50 or more, Temporal Cloud about $55 (second-hand list prices)"

// extra is a scenario that is priced by what it adds to a small task.
type extra struct {
	scenario, description string
	// held is the seconds for which the api function holds a reply.
	held float64
}

var extras = []extra{
	{scenario: "correlation_key", description: "a correlation key"},
	{scenario: "data_1KB", description: "1 KB of random data"},
	{scenario: "data_4KB", description: "4 KB of random data"},
	{scenario: "data_10KB", description: "10 KB of random data"},
	{scenario: "data_1MiB", description: "1 MiB of data"},
	{scenario: "result_10KB", description: "a result of 10 KB"},
	{scenario: "beat", description: "one beat"},
	{scenario: "running_4min", description: "4 minutes of beats, alone on a worker"},
	{scenario: "backlog", description: "the resend in a backlog"},
	{scenario: "retry", description: "one retry"},
	{scenario: "get", description: "reading the result"},
	{scenario: "wait_5s", description: "a wait that is held for 5 s", held: 5},
}

func (b *bench) cost(ctx context.Context) (rows []row, err error) {
	for _, way := range []struct {
		scenario, description, note string
		target                      float64
	}{
		{"task", "singly", "Each message has an invocation of the worker to itself, which is the worst case.", 7.55},
		{"batch", "by batch", "There are 500 to a request, and the backlog gives the worker 10 messages an invocation.", 4.9},
	} {
		u, err := b.usageOf(ctx, way.scenario)
		if err != nil {
			return nil, err
		}
		charges := append(cost.Million(u, 0), cost.Charge{For: "statistics", Dollars: cost.Statistics})
		rows = append(rows, row{
			measure: "A million small tasks with statistics on, submitted " + way.description, basis: modelled,
			result: fmt.Sprintf("$%.2f", charges.Total()), target: fmt.Sprintf("at most $%.2f", way.target), reference: alternatives,
			verdict: judge(charges.Total() <= way.target), notes: []string{charges.String(), "Each: " + u.String() + ".", way.note},
		})
	}
	idle, err := b.idleCost(ctx)
	if err != nil {
		return nil, err
	}
	added, err := b.extraCost(ctx)
	if err != nil {
		return nil, err
	}
	beats, err := b.usageOf(ctx, "ten_running_4min")
	if err != nil {
		return nil, err
	}
	mix, err := b.typicalCost(ctx)
	return append(rows, mix, row{
		measure: "Four minutes of beats for a million attempts, ten to a worker, at a 30 s window", basis: modelled,
		result: fmt.Sprintf("$%.2f", cost.Million(beats, 0).Total()), target: "at most $15", verdict: judge(cost.Million(beats, 0).Total() <= 15),
		notes: []string{"Each: " + beats.String() + "."},
	}, idle, added, row{measure: "Prices and assumptions", basis: modelled, notes: cost.Assumptions()}), err
}

func (b *bench) idleCost(ctx context.Context) (row, error) {
	sweep, err := b.usageOf(ctx, "idle_sweep")
	charges := cost.IdleMonth(sweep.Plus(1, cost.HaltCheck), 2)
	return row{
		measure: "An idle month of 30 days, with one queue and its Lambda worker, and the built-in queue", basis: modelled,
		result: fmt.Sprintf("$%.2f", charges.Total()), target: "at most $4", verdict: judge(charges.Total() <= 4),
		notes: []string{
			charges.String(),
			"A sweep uses: " + sweep.String() + ".",
			"The dashboard is taken to be one of an account's three free ones. Otherwise it adds $3, or NoDashboard leaves it out.",
		},
	}, err
}

func (b *bench) extraCost(ctx context.Context) (row, error) {
	base, err := b.usageOf(ctx, "task")
	if err != nil {
		return row{}, err
	}
	r := row{measure: "What each of these adds to a million tasks, up to their removal after retention", basis: modelled}
	for _, e := range extras {
		u, err := b.usageOf(ctx, e.scenario)
		if err != nil {
			return row{}, err
		}
		u = u.Minus(base)
		r.notes = append(r.notes, fmt.Sprintf("%-37s $%6.2f  %s", e.description, cost.Million(u, e.held).Total(), u))
	}
	kept := cost.MillionKept(base, 30, 1).Total() - cost.Million(base, 0).Total()
	r.notes = append(r.notes, fmt.Sprintf("%-37s $%6.2f", "30 days' storage, backups, tracing", kept))
	return r, nil
}
