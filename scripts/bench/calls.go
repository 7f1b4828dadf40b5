package main

import (
	"context"
	"fmt"
)

// usage is what one task, or one sweep, asks of AWS. Package usage of the main module counts it.
type usage struct {
	writeUnits, readUnits float64
	// calls is all of Errand's own; sends, s3Puts and s3Gets are among them. S3 bills a list as a put.
	calls, sends, s3Puts, s3Gets float64
	// requests is to the HTTP API, and batches is the SQS events of the worker function.
	requests, batches float64
	logBytes          float64
}

func (b *bench) usageOf(ctx context.Context, scenario string) (u usage, err error) {
	if b.counts == nil {
		counts, err := b.runGo(ctx, goBenchmark{pkg: "testing/usage", name: "Usage", benchtime: "1x", count: 1, needsAWS: true})
		if err != nil {
			return u, err
		}
		b.counts = counts
	}
	return readUsage(b.counts, "Usage/"+scenario)
}

func readUsage(counts results, benchmark string) (u usage, err error) {
	err = counts.read(benchmark, map[string]*float64{
		"write-units": &u.writeUnits, "read-units": &u.readUnits, "calls": &u.calls, "sends": &u.sends,
		"s3-puts": &u.s3Puts, "s3-gets": &u.s3Gets, "requests": &u.requests, "batches": &u.batches, "log-bytes": &u.logBytes,
	})
	return u, err
}

func (u usage) minus(v usage) usage {
	return usage{
		u.writeUnits - v.writeUnits, u.readUnits - v.readUnits, u.calls - v.calls, u.sends - v.sends,
		u.s3Puts - v.s3Puts, u.s3Gets - v.s3Gets, u.requests - v.requests, u.batches - v.batches, u.logBytes - v.logBytes,
	}
}

func (u usage) String() string {
	return fmt.Sprintf("write units %.3g, read units %.3g, calls %.3g", u.writeUnits, u.readUnits, u.calls)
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
		target:  "at most 8 write units and 5 calls",
		verdict: judge(single.writeUnits <= 8 && single.calls <= 5),
		notes: []string{
			"From the HTTP request to the recorded result. Write units include the indexes', by DynamoDB's billing rules.",
			"Lambda's own receive and delete are not Errand's calls; the cost has them. A token's record is cached.",
		},
	}, {
		measure: "A repeat submission", basis: counted,
		result: repeat.String(), target: "1 call", verdict: judge(repeat.calls <= 1),
	}}, nil
}
