package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/errand/errand/shared/task"
)

const (
	echoFolder = "scripts/bench/testdata/echo/"
	// A process for each attempt is so much slower that it gets a smaller backlog.
	workerBacklog, commandBacklog = 10_000, 200
)

// echoWorker is a command that serves the program echo, with the tasks a second of each of its rounds.
type echoWorker struct {
	command []string
	backlog int
	rates   []float64
}

// languages compares the Python and TypeScript workers with the Go worker, and with errand worker's process for each attempt.
// Their rounds alternate, so that other load on the machine slows all alike.
func (b *bench) languages(ctx context.Context) ([]row, error) {
	const prepare = "source scripts/tools.sh && need_package_tools && tsc -p shared/sdk/typescript && command -v python"
	python, err := b.output(ctx, "bash", "-c", prepare)
	if err != nil {
		return nil, err
	}
	goBinary, command := filepath.Join(b.scratch, "echo-worker"), filepath.Join(b.scratch, "echo-errand")
	for output, source := range map[string]string{goBinary: echoFolder + "worker.go", command: "./scripts/errand"} {
		if _, err := b.output(ctx, "go", "build", "-o", output, source); err != nil {
			return nil, err
		}
	}
	goWorker := &echoWorker{command: []string{goBinary}, backlog: workerBacklog}
	workers := []*echoWorker{goWorker}
	for _, language := range [][2]string{{strings.TrimSpace(python), ".py"}, {"node", ".mjs"}} {
		workers = append(workers,
			&echoWorker{command: []string{language[0], echoFolder + "worker" + language[1]}, backlog: workerBacklog},
			&echoWorker{command: []string{command, "worker", "--", language[0], echoFolder + "attempt" + language[1]}, backlog: commandBacklog})
	}
	for range b.rounds {
		for _, w := range workers {
			if _, err := b.withDev(ctx, func(ctx context.Context, d *dev) error { return b.drain(ctx, d, w) }); err != nil {
				return nil, fmt.Errorf("%s: %w", strings.Join(w.command, " "), err)
			}
		}
	}
	return []row{languageRow("Python", workers[1], workers[2], goWorker), languageRow("TypeScript", workers[3], workers[4], goWorker)}, nil
}

func languageRow(name string, w, perAttempt, goWorker *echoWorker) row {
	rate := median(w.rates)
	times, share := rate/median(perAttempt.rates), rate/median(goWorker.rates)
	return row{
		measure: fmt.Sprintf("A %s worker on errand dev, a backlog of small tasks", name), basis: measured,
		result:  fmt.Sprintf("%.0f a second: %.0f times a process for each attempt, and %.0f%% of the Go HTTP worker", rate, times, 100*share),
		target:  "at least 20 times, and 50%",
		verdict: judge(times >= 20 && share >= 0.5),
		notes: []string{
			"Each has its default settings, and is timed from the first task's start to the last one's end, by the service's clock.",
			fmt.Sprintf("Rounds of %d tasks: %.0f, against Go's %.0f. Of %d with a process for each: %.0f",
				w.backlog, w.rates, goWorker.rates, perAttempt.backlog, perAttempt.rates),
		},
	}
}

// drain submits a backlog, lets a new worker process run it, checks every result, and notes the rate.
func (b *bench) drain(ctx context.Context, d *dev, w *echoWorker) error {
	items := make([]task.BatchItem, w.backlog)
	for i := range items {
		items[i].Task = task.SubmitTask{
			TenantID: "acme", Namespace: "billing", Queue: "backlog", Program: task.Program{ID: "echo", Version: "1"}, Data: invoiceJSON(i),
		}
	}
	submitted, err := d.client.SubmitBatch(ctx, items)
	if err != nil {
		return err
	}
	if refused := slices.IndexFunc(submitted, func(r task.BatchResult) bool { return r.Problem != nil }); refused >= 0 {
		return submitted[refused].Problem
	}
	process := exec.CommandContext(ctx, w.command[0], w.command[1:]...)
	process.Dir = b.root
	// It gets none of the caller's ERRAND_ settings.
	process.Env = []string{"PATH=" + os.Getenv("PATH"), "PYTHONPATH=shared/sdk/python/src", "ERRAND_URL=" + d.url, "ERRAND_QUEUE=backlog"}
	if err := process.Start(); err != nil {
		return err
	}
	span, err := d.awaitBacklog(ctx, submitted)
	w.rates = append(w.rates, float64(w.backlog)/span.Seconds())
	return errors.Join(err, process.Process.Signal(syscall.SIGTERM), process.Wait())
}

// awaitBacklog returns the time from the first task's start to the last one's end.
func (d *dev) awaitBacklog(ctx context.Context, submitted []task.BatchResult) (time.Duration, error) {
	// The results are read only once the last task has ended, so that reading them takes no time from the worker.
	if _, err := d.client.Wait(ctx, submitted[len(submitted)-1].Task.TaskID); err != nil {
		return 0, err
	}
	starts, ends := make([]time.Time, len(submitted)), make([]time.Time, len(submitted))
	err := inParallel(ctx, len(submitted), func(ctx context.Context, i int) error {
		ended, err := d.client.Wait(ctx, submitted[i].Task.TaskID)
		if err != nil {
			return err
		}
		var result invoice
		if json.Unmarshal(ended.Result, &result) != nil || result.Number != i || ended.Attempt != 1 {
			return fmt.Errorf("invoice %d came back as %s, in attempt %d", i, ended.Result, ended.Attempt)
		}
		starts[i], ends[i] = ended.StartedAt, ended.EndedAt
		return nil
	})
	return slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(starts, time.Time.Compare)), err
}
