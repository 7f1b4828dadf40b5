package main

import (
	"math"
	"strings"
	"testing"
)

func TestBenchmarkOutputIsReadByNameAndUnit(t *testing.T) {
	found := parseResults("goos: linux\n" +
		"BenchmarkUsage/data_1KB-2   \t 1\t 99 ns/op\t 8.000 write-units\n" +
		"BenchmarkUsage/data_1KB-2   \t 1\t 99 ns/op\t 30.00 write-units\n" +
		"BenchmarkUsage/data_1KB     \t 1\t 99 ns/op\t 9.000 write-units\nPASS\n")
	var units float64
	if err := found.read("Usage/data_1KB", map[string]*float64{"write-units": &units}); err != nil || units != 9 {
		t.Errorf("got %v, %v; want the median, 9", units, err)
	}
	if err := found.read("Usage/data_1KB", map[string]*float64{"calls": &units}); err == nil {
		t.Error("a figure that was not reported was read")
	}
}

func TestTheCostModelMatchesSumsDoneByHand(t *testing.T) {
	u := usage{writeUnits: 8, readUnits: 2, calls: 7, sends: 1, s3Puts: 1, s3Gets: 1, requests: 1, batches: 1, logBytes: 50}
	const (
		million = (5 + 0.25) + 3*0.5 + (5 + 0.4) + (0.4 + 0.114*0.5*13.33) + 1 + 0.1
		idle    = 0.0432*(8+0.2+1.282*0.5*13.33+0.25) + 0.648*0.4 + 1.2 + 0.7
	)
	if got := millionOf(u, 0); math.Abs(got.total()-million) > 1e-9 {
		t.Errorf("got %v, want $%.2f in all", got, million)
	}
	if got := tracingCost(1); math.Abs(got-0.10) > 1e-9 {
		t.Errorf("tracing costs $%.2f, want $0.10", got)
	}
	if got := idleMonth(usage{readUnits: 64, calls: 128}); math.Abs(got.total()-idle) > 1e-9 {
		t.Errorf("got %v, want $%.2f in all", got, idle)
	}
}

func TestAnUnknownSectionIsRefusedWithTheKnownOnes(t *testing.T) {
	if chosen, err := choose("cost, api"); err != nil || len(chosen) != 2 || chosen[1].name != "api" {
		t.Errorf("got %v, %v", chosen, err)
	}
	if _, err := choose("costs"); err == nil || !strings.Contains(err.Error(), "calls,cost,keys") {
		t.Errorf("got %v", err)
	}
}
