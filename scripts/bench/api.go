package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

func (b *bench) apiBinary(ctx context.Context) ([]row, error) {
	const starts = 11
	deployed, err := b.buildFunction(ctx, "api", "linux", "arm64")
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(deployed)
	if err != nil {
		return nil, err
	}
	native, err := b.buildFunction(ctx, "api", runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	var millis []float64
	var calls int64
	for range starts {
		start, err := coldStart(ctx, native)
		if err != nil {
			return nil, err
		}
		if start.callsWithToken == start.calls {
			return nil, errors.New("checking a token made no call that was seen, so calls during start-up would not be seen either")
		}
		millis, calls = append(millis, start.millis), max(calls, start.calls)
	}
	megabytes := float64(file.Size()) / 1e6
	return []row{{
		measure: "The api binary", basis: measured,
		result:  fmt.Sprintf("%.1f MB; %.0f ms from start to first reply; %d AWS calls by then", megabytes, median(millis), calls),
		target:  "under 25 MB; under 50 ms; no AWS call",
		verdict: judge(megabytes < 25 && median(millis) < 50 && calls == 0),
		notes: []string{
			"The size is that of the deployed build, for linux/arm64.",
			fmt.Sprintf("The time is the median of %d starts of this machine's build, up to its reply to GET /healthz.", starts),
		},
	}}, nil
}

func (b *bench) workerBinary(ctx context.Context) ([]row, error) {
	deployed, err := b.buildFunction(ctx, "worker", "linux", "arm64")
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(deployed)
	if err != nil {
		return nil, err
	}
	megabytes := float64(file.Size()) / 1e6
	return []row{{
		measure: "A Go worker's binary, as the construct builds it for linux/arm64", basis: measured,
		result: fmt.Sprintf("%.1f MB", megabytes), target: "at most 18 MB", verdict: judge(megabytes <= 18),
	}}, nil
}

// buildFunction uses the flags of the CDK construct.
func (b *bench) buildFunction(ctx context.Context, name, system, architecture string) (path string, err error) {
	path = filepath.Join(b.scratch, name+"-"+system+"-"+architecture)
	_, err = b.output(ctx, "env", "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0", "go", "build", "-trimpath",
		"-buildvcs=false", "-ldflags=-s -w -buildid=", "-tags=lambda.norpc,grpcnotrace", "-o", path, "./functions/"+name)
	return path, err
}
