// Command bench measures Errand's speed, counts its calls to AWS and models their
// cost, and prints each figure beside its target and its reference. It is a
// module of its own, so that the systems it is compared with stay out of Errand's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// section is a group of rows that -only can name.
type section struct {
	name string
	run  func(*bench, context.Context) ([]row, error)
}

var sections = []section{
	{"calls", (*bench).calls},
	{"cost", (*bench).cost},
	{"statistics", (*bench).statistics},
	{"keys", (*bench).keys},
	{"midnight", (*bench).midnight},
	{"canonical", (*bench).canonical},
	{"throughput", (*bench).throughput},
	{"latency", (*bench).latency},
	{"scale", (*bench).scale},
	{"workflow-cost", (*bench).workflowCost},
	{"workflows", (*bench).workflows},
	{"waiting", (*bench).waitingWorkflows},
	{"languages", (*bench).languages},
	{"limit-rate", (*bench).limitRate},
	{"limit-backlog", (*bench).limitBacklog},
	{"limit-keys", (*bench).limitKeys},
	{"priority", (*bench).priority},
	{"api", (*bench).apiBinary},
	{"worker", (*bench).workerBinary},
	{"pipeline", (*bench).pipeline},
	{"hooks", (*bench).hooks},
	{"hook-cost", (*bench).hookCost},
}

func main() {
	only := flag.String("only", names(), "the sections to run, separated by commas")
	rounds := flag.Int("rounds", 3, "how often to repeat a timed comparison; the median is printed")
	flag.Parse()
	chosen, err := choose(*only)
	if err == nil && (*rounds < 1 || flag.NArg() > 0) {
		err = errors.New("there are no arguments but flags, and -rounds is at least 1")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(chosen, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func names() string {
	var all []string
	for _, s := range sections {
		all = append(all, s.name)
	}
	return strings.Join(all, ",")
}

func choose(list string) (chosen []section, err error) {
	for name := range strings.SplitSeq(list, ",") {
		at := slices.IndexFunc(sections, func(s section) bool { return s.name == strings.TrimSpace(name) })
		if at < 0 {
			return nil, fmt.Errorf("there is no section %q; -only takes any of %s", name, names())
		}
		chosen = append(chosen, sections[at])
	}
	return chosen, nil
}

// run goes on after a section fails. A missed target is a finding, and no error.
func run(chosen []section, rounds int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := newBench(ctx, rounds)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	fmt.Printf("%s on %s/%s with %d cores. Nothing here runs on AWS.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())

	var errs []error
	verdicts := map[verdict]int{}
	for _, s := range chosen {
		fmt.Printf("\n== %s\n", s.name)
		rows, err := s.run(b, ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			fmt.Println("It failed; the cause is at the end.")
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
		for _, r := range rows {
			fmt.Print(r)
			verdicts[r.verdict]++
		}
	}
	fmt.Printf("\nTargets: %d met, %d missed, %d skipped.\n", verdicts[met], verdicts[missed], verdicts[skipped])
	return errors.Join(errs...)
}
