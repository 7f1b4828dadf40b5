package dev_test

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

var bulkTasks = flag.Int("bulk-tasks", 400, "how many tasks the bulk retry has")

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestABulkRetryAndTheStatisticsOutlastKillsOfTheService(t *testing.T) {
	t.Parallel()
	count, ctx, dev := *bulkTasks, t.Context(), startDevProcess(t)
	c := must(client.New(client.Options{URL: dev.URL}))(t)
	// Every run fails, so a task that has been retried soon matches the filter again.
	w := worker.New(worker.Options{URL: dev.URL, Queue: "doomed", Log: slog.New(slog.DiscardHandler)})
	worker.Handle(w, "doomed", "1", func(context.Context, *worker.Job[int]) (int, error) { return 0, worker.Permanent(errors.New("no")) })
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = w.Run(ctx) }) // If it stops early, the waits below say so.

	var ids []string
	for n := range count {
		submission := counting(int64(n))
		submission.Queue, submission.Program.ID, submission.Data = "doomed", "doomed", []byte("1")
		ids = append(ids, must(c.Submit(ctx, submission, client.SubmitOptions{}))(t).Task.TaskID)
	}
	awaitAll := func() {
		for _, id := range ids {
			must(c.Wait(ctx, id))(t)
		}
	}
	awaitAll()

	retry := task.Operation{Action: task.ActionRetry, Filter: task.Filter{State: task.Failed}, PerSecond: min(count/4, 500)}
	op := must(c.StartOperation(ctx, retry, ""))(t)
	for _, killAt := range []int{count / 8, count / 2} {
		for op.Progress == nil || op.Progress.Done < int64(killAt) {
			if op = must(c.NextProgress(ctx, op.TaskID, op.ProgressSequence))(t); op.State.Ended() {
				t.Fatalf("the operation ended before the kill: %+v", op)
			}
		}
		dev.kill()
		dev.revive()
	}
	if result := must(client.Result[task.OperationResult](ctx, c, op.TaskID))(t); result != (task.OperationResult{Done: int64(count)}) {
		t.Errorf("the result is %+v", result)
	}
	awaitAll()

	want := task.Figures{Submitted: int64(count), Failed: 2 * int64(count), Retried: int64(count)}
	for _, id := range ids {
		var runs []string
		for attempt, err := range c.Attempts(ctx, id) {
			if runs = append(runs, must(attempt, err)(t).RunID); attempt.Outcome == task.OutcomeLost {
				want.Retried++
			}
		}
		if runs = slices.Compact(runs); len(runs) != 2 {
			t.Fatalf("the task %s had %d runs", id, len(runs))
		}
	}
	got := must(c.Stats(ctx, client.StatsOptions{}))(t).Total
	if got.WaitMS, got.RunMS = nil, nil; got != want {
		t.Errorf("the statistics are %+v, want %+v", got, want)
	}
	var grouped int64
	for group, err := range c.Failures(ctx, client.Selection{}) {
		grouped += must(group, err)(t).Count
	}
	if grouped != int64(count) {
		t.Errorf("the failure groups hold %d tasks", grouped)
	}
	op = must(c.Get(ctx, op.TaskID))(t)
	t.Logf("%d tasks at %d a second took %v, with two kills", count, retry.PerSecond, op.EndedAt.Sub(op.CreatedAt))
}
