package main

import (
	"fmt"
	"slices"
	"strings"
)

// basis is where a figure comes from.
type basis string

const (
	measured  basis = "measured"  // timed or sized on this machine
	counted   basis = "counted"   // exact, from the requests that the AWS adapters send to a stand-in
	simulated basis = "simulated" // counted at the ports, under a fake clock
	modelled  basis = "modelled"  // counts, times list prices and assumptions
)

// verdict is empty for a row without a target.
type verdict string

const (
	met     verdict = "met"
	missed  verdict = "MISSED"
	skipped verdict = "skipped"
)

func judge(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// row is one figure. All but its measure and its basis may be empty.
type row struct {
	measure                   string
	basis                     basis
	result, target, reference string
	verdict                   verdict
	// notes give the method, the assumptions or a breakdown.
	notes []string
}

func (r row) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n%s [%s]\n", r.measure, r.basis)
	if r.verdict != "" {
		r.target += ": " + string(r.verdict)
	}
	for _, line := range [][2]string{{"result", r.result}, {"target", r.target}, {"reference", r.reference}} {
		if line[1] != "" {
			fmt.Fprintf(&out, "  %-10s %s\n", line[0], line[1])
		}
	}
	for _, note := range r.notes {
		fmt.Fprintf(&out, "    %s\n", note)
	}
	return out.String()
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
