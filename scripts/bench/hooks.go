package main

import (
	"context"
	"fmt"

	"github.com/errand/errand/scripts/internal/cost"
)

// hooks times pipelines that have hooks, in the service that errand dev runs.
func (b *bench) hooks(ctx context.Context) (rows []row, err error) {
	for _, c := range []struct {
		benchmark, measure, reference string
		share                         float64
	}{
		{"RowsStartTasks", "10,000 rows that match a hook, from their batch to their tasks' messages", "a batch submission", 0.5},
		{"RowsMatchNoHook", "A pipeline whose rows match none of its hooks", "the same pipeline without a hook", 0.9},
	} {
		var hooked, plain float64
		found, err := b.runGo(ctx, goBenchmark{pkg: "hooks", name: c.benchmark, benchtime: "1x", count: b.rounds})
		if err == nil {
			err = found.read(c.benchmark, map[string]*float64{"hooked/s": &hooked, "plain/s": &plain})
		}
		if err != nil {
			return rows, err
		}
		rows = append(rows, row{
			measure: c.measure, basis: measured, result: fmt.Sprintf("%.0f a second, %.0f%% of the reference", hooked, 100*hooked/plain),
			target: fmt.Sprintf("at least %.0f%%", 100*c.share), verdict: judge(hooked >= c.share*plain),
			reference: fmt.Sprintf("%s: %.0f a second", c.reference, plain),
		})
	}
	return rows, nil
}

// hookCost prices what a hook adds to a small task.
func (b *bench) hookCost(ctx context.Context) (rows []row, err error) {
	counts, err := b.runGo(ctx, goBenchmark{pkg: "testing/usage", name: "HookUsage", benchtime: "1x", count: 1, needsAWS: true})
	if err != nil {
		return nil, err
	}
	plain, err := readUsage(counts, "HookUsage/none")
	if err != nil {
		return nil, err
	}
	for _, c := range [][2]string{
		{"unmatched", "A hook that the task does not match"},
		{"url", "A delivery to a URL that answers at once"},
		{"task", "A task that another's end starts, run to its own end"},
	} {
		u, err := readUsage(counts, "HookUsage/"+c[0])
		if err != nil {
			return rows, err
		}
		rows = append(rows, row{
			measure: c[1], basis: modelled, notes: []string{"It adds " + u.Plus(-1, plain).String()},
			result: fmt.Sprintf("$%.2f a million, on top of the task", cost.Million(u, 0).Total()-cost.Million(plain, 0).Total()),
		})
	}
	return rows, nil
}
