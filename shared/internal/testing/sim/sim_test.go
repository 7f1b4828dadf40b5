package sim_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/errand/errand/shared/internal/testing/sim"
)

const (
	// usualSeeds is nearly always enough for every fault and event to occur. If it is not, extraSeeds more are run at a time.
	usualSeeds, extraSeeds, mostSeeds = 2000, 250, 8000
	// mostFailures of one kind end the test early, since a seed that strands work is slow.
	mostFailures = 50
	// shownLines is the end of its trace that a failing seed prints.
	shownLines = 60
)

var (
	seeds   = flag.Uint64("seeds", usualSeeds, "run this many seeds")
	from    = flag.Uint64("from", 1, "the first of those seeds")
	repeats = flag.Uint64("repeats", 40, "check that the seeds from 1 to this replay")
	kind    = flag.String("kind", "", "give every seed this kind of record, and no other")
	until   = flag.String("until", "", "stop once a seed fails with this kind of violation")
	replay  = flag.Uint64("seed", 0, "run only this seed, and print its trace (with -v, if it passes)")
)

func TestSimulationKeepsEveryPromiseUnderFaults(t *testing.T) {
	if *replay != 0 {
		if _, err := run(t, *replay, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	tally, failures := runSeeds(t, *from, *from+*seeds-1)
	// Any change to the code changes what each seed does, so a rare event may need some more seeds to occur.
	wantsAll := *seeds >= usualSeeds && *kind == ""
	for ran := *seeds; wantsAll && len(failures) == 0 && slices.Contains(tally, 0) && ran < mostSeeds; ran += extraSeeds {
		var more sim.Tally
		more, failures = runSeeds(t, *from+ran, *from+ran+extraSeeds-1)
		tally.Add(more)
	}
	for _, violation := range slices.Sorted(maps.Keys(failures)) {
		seed := slices.Min(failures[violation])
		trace, err := traceOf(t, seed)
		lines := strings.SplitAfter(trace, "\n")
		t.Errorf("The seeds %d fail as %q. The first, seed %d, ends:\n%s\n%v\n"+
			"Replay it: go test ./shared/internal/testing/sim -run Simulation -args -kind=%s -seed %d",
			failures[violation], violation, seed, strings.Join(lines[max(len(lines)-shownLines, 0):], ""), err, *kind, seed)
	}
	for name, count := range tally.All() {
		t.Logf("%9d  %s", count, name)
		if count == 0 && wantsAll && len(failures) == 0 {
			t.Errorf("in no seed did this occur: %s", name)
		}
	}
}

func run(t *testing.T, seed uint64, trace io.Writer) (tally sim.Tally, err error) {
	synctest.Test(t, func(*testing.T) { tally, err = sim.Run(seed, *kind, trace) })
	return tally, err
}

// runSeeds returns the failing seeds by the kind of their violation.
func runSeeds(t *testing.T, first, last uint64) (sim.Tally, map[string][]uint64) {
	// Little stays live, so the usual setting would collect far too often.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	total, failures := sim.NewTally(), map[string][]uint64{}
	var next atomic.Uint64
	next.Store(first - 1)
	var mu sync.Mutex
	var running sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for seed := next.Add(1); seed <= last; seed = next.Add(1) {
				tally, err := run(t, seed, nil)
				mu.Lock()
				if total.Add(tally); err != nil {
					violation, _, _ := strings.Cut(err.Error(), ":")
					failures[violation] = append(failures[violation], seed)
					if violation == *until || len(failures[violation]) == mostFailures {
						next.Store(last)
					}
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return total, failures
}

func traceOf(t *testing.T, seed uint64) (string, error) {
	var trace bytes.Buffer
	_, err := run(t, seed, &trace)
	return trace.String(), err
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	seen := map[string]bool{}
	for seed := uint64(1); seed <= *repeats; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var first bytes.Buffer
			traced, _ := run(t, seed, &first)
			if second, _ := traceOf(t, seed); second != first.String() {
				t.Error("two runs of the seed differ")
			}
			if untraced, _ := run(t, seed, nil); !slices.Equal(traced, untraced) {
				t.Error("tracing changes the run")
			}
			if seen[first.String()] {
				t.Error("an earlier seed has the same trace")
			}
			seen[first.String()] = true
		})
	}
}
