package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// results holds the samples of Go benchmarks, by name and then by unit. Rows that
// need internal packages, which this module cannot import, are measured that way.
type results map[string]map[string][]float64

// goBenchmark runs one benchmark of the main module and its sub-benchmarks,
// through the test environment if it needs the stand-in for AWS.
type goBenchmark struct {
	pkg, name string
	benchtime string
	count     int
	needsAWS  bool
}

func (b *bench) runGo(ctx context.Context, g goBenchmark) (results, error) {
	var words []string
	if g.needsAWS {
		words = append(words, "scripts/with-test-env.sh")
	}
	output, err := b.output(ctx, append(words, "go", "test", "./shared/internal/"+g.pkg, "-run=^$", "-bench=^Benchmark"+g.name+"$",
		"-benchtime="+g.benchtime, "-count="+strconv.Itoa(g.count))...)
	return parseResults(output), err
}

// resultLine captures a name without its count of processors, and the figures after the iterations.
var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.+)$`)

func parseResults(output string) results {
	found := results{}
	for _, match := range resultLine.FindAllStringSubmatch(output, -1) {
		name, fields := match[1], strings.Fields(match[2])
		if found[name] == nil {
			found[name] = map[string][]float64{}
		}
		for ; len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				found[name][fields[1]] = append(found[name][fields[1]], value)
			}
		}
	}
	return found
}

// read stores the median of each unit. A missing figure is an error, since a zero in its place could meet a target.
func (r results) read(name string, into map[string]*float64) error {
	for unit, figure := range into {
		samples := r[name][unit]
		if len(samples) == 0 {
			return fmt.Errorf("the benchmark %s reported no %s", name, unit)
		}
		*figure = median(samples)
	}
	return nil
}
