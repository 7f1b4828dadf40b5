package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/errand/errand/scripts/internal/cost"
)

// typicalMix lists the kinds of task in the typical mix. The first is the usual one, and each
// other adds its difference from that to a share of the tasks.
var typicalMix = []struct {
	scenario string
	share    float64
	// released is what the same scenario counted at commit 603f30f.
	released cost.Usage
}{
	{"typical", 1, cost.Usage{WriteUnits: 22, ReadUnits: 3, Calls: 8, Sends: 1, Requests: 2, Batches: 1, TableBytes: 5112}},
	{"typical_10KB", 0.1, cost.Usage{
		WriteUnits: 26, ReadUnits: 9, Calls: 26, Sends: 1, S3Puts: 2, S3Gets: 3, Requests: 2, Batches: 1, TableBytes: 3846, BlobBytes: 10006,
	}},
	{"typical_retried", 0.05, cost.Usage{
		WriteUnits: 52, ReadUnits: 12, Calls: 26, Sends: 2, S3Puts: 1, Requests: 2, Batches: 2, TableBytes: 5796,
	}},
	{"typical_4min", 0.01, cost.Usage{WriteUnits: 146, ReadUnits: 8, Calls: 51, Sends: 1, Requests: 2, Batches: 1, TableBytes: 5112}},
}

func (b *bench) typicalCost(ctx context.Context) (row, error) {
	r := row{measure: "A million of the typical mix", basis: modelled, target: "35% less than 603f30f"}
	if os.Getenv("ERRAND_TEST_CORPUS") == "" {
		r.verdict, r.notes = skipped, []string{"Set ERRAND_TEST_CORPUS to a folder that holds citm_catalog.json."}
		return r, nil
	}
	var usual, now, released cost.Usage
	for i, kind := range typicalMix {
		u, err := b.usageOf(ctx, kind.scenario)
		if err != nil {
			return r, err
		}
		if i == 0 {
			usual, now, released = u, u, kind.released
			continue
		}
		now, released = now.Plus(kind.share, u.Minus(usual)), released.Plus(kind.share, kind.released.Minus(typicalMix[0].released))
	}
	price := func(u cost.Usage) float64 { return cost.MillionKept(u, 30, 1).Total() }
	estimate := cost.Workload{
		DataBytes: 2000, ResultBytes: 2000, Compression: 0.15, Duration: 20 * time.Second, Window: 30 * time.Second, Reads: 1,
	}
	saved := 1 - price(now)/price(released)
	r.result, r.verdict = fmt.Sprintf("$%.2f, %.0f%% less", price(now), 100*saved), judge(saved >= 0.35)
	r.reference = fmt.Sprintf("603f30f, from its counts by the same model: $%.2f", price(released))
	r.notes = []string{
		cost.MillionKept(now, 30, 1).String(),
		"2 KB of data and of result from citm_catalog.json, 20 s alone on a worker, one read, and 30 days' retention.",
		"One in ten has 10 KB of data, one in twenty is retried, and one in a hundred runs four minutes.",
		fmt.Sprintf(`The usual task alone is $%.2f, and "errand cost" estimates $%.2f for it.`, price(usual), price(estimate.Usage())),
	}
	return r, nil
}
