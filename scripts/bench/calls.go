package main

import (
	"context"

	"github.com/errand/errand/scripts/internal/cost"
)

func (b *bench) usageOf(ctx context.Context, scenario string) (u cost.Usage, err error) {
	if b.counts == nil {
		counts, err := b.runGo(ctx, goBenchmark{pkg: "testing/usage", name: "Usage", benchtime: "1x", count: 1, needsAWS: true})
		if err != nil {
			return u, err
		}
		b.counts = counts
	}
	return readUsage(b.counts, "Usage/"+scenario)
}

func readUsage(counts results, benchmark string) (u cost.Usage, err error) {
	err = counts.read(benchmark, u.Fields())
	return u, err
}

func (b *bench) calls(ctx context.Context) ([]row, error) {
	single, err := b.usageOf(ctx, "task")
	if err != nil {
		return nil, err
	}
	repeat, err := b.usageOf(ctx, "repeat")
	if err != nil {
		return nil, err
	}
	return []row{{
		measure: "One small task that succeeds at once", basis: counted,
		result:  single.String(),
		target:  "at most 6 write units and 5 calls",
		verdict: judge(single.WriteUnits <= 6 && single.Calls <= 5),
		notes: []string{
			"From the HTTP request to the recorded result. Write units include the indexes', by DynamoDB's billing rules.",
			"Lambda's own receive and delete are not Errand's calls; the cost has them. A token's record is cached.",
		},
	}, {
		measure: "A repeat submission", basis: counted,
		result: repeat.String(), target: "1 call", verdict: judge(repeat.Calls <= 1),
	}}, nil
}
