package main

import (
	"context"
	"fmt"

	"github.com/errand/errand/scripts/internal/cost"
)

// foldSeconds is the assumed time that the stats function computes for one batch, besides waiting for its calls.
const foldSeconds = 1

func (b *bench) statistics(ctx context.Context) ([]row, error) {
	folds, err := b.runGo(ctx, goBenchmark{pkg: "stats", name: "Fold", benchtime: "1x", count: 1})
	if err != nil {
		return nil, err
	}
	price := row{measure: "Statistics for a million tasks, at 100 a second", basis: modelled, target: "at most $0.35", notes: []string{
		"Five programs, one task in fifty fails, and a batch of 750 tasks from each of four shards every 30 s.",
		"Lambda reads the stream free of charge. The function is assumed to compute for a second a batch.",
	}}
	for _, tenants := range []int{1, 20, 1000} {
		var u cost.Usage
		var batches float64
		err := folds.read(fmt.Sprint("Fold/", tenants, "_tenants"), map[string]*float64{
			"write-units": &u.WriteUnits, "read-units": &u.ReadUnits, "calls": &u.Calls, "batches": &batches,
		})
		if err != nil {
			return nil, err
		}
		bill := cost.Million(u, batches*foldSeconds)
		price.notes = append(price.notes, fmt.Sprintf("%d busy tenants: $%.2f (%s; %s)", tenants, bill.Total(), bill, u))
		if tenants == 20 {
			price.result, price.verdict = fmt.Sprintf("$%.2f for 20 busy tenants", bill.Total()), judge(bill.Total() <= 0.35)
		}
	}

	overview, err := b.runGo(ctx, goBenchmark{pkg: "stats", name: "Overview", benchtime: "1000000x", count: 1})
	var calls, readUnits float64
	if err == nil {
		err = overview.read("Overview", map[string]*float64{"calls": &calls, "read-units": &readUnits})
	}
	return []row{price, {
		measure: "The overview after a million tasks", basis: simulated, result: fmt.Sprintf("%.0f calls, %.0f read units", calls, readUnits),
		notes: []string{"An hour's trends by program, a day's failure groups, one queue's waiting work, and the scopes of 20 tenants."},
	}}, err
}
