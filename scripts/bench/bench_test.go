package main

import (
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

func TestAnUnknownSectionIsRefusedWithTheKnownOnes(t *testing.T) {
	if chosen, err := choose("cost, api"); err != nil || len(chosen) != 2 || chosen[1].name != "api" {
		t.Errorf("got %v, %v", chosen, err)
	}
	if _, err := choose("costs"); err == nil || !strings.Contains(err.Error(), "calls,cost,keys") {
		t.Errorf("got %v", err)
	}
}
