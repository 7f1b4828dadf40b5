package submit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

// maxPendingBytes bounds the data that is held back to fill a batch.
const maxPendingBytes = 2 * task.MaxBodyBytes

const safeToRepeat = "It is safe to run the file again: lines that were accepted are repeats, and run only once."

// batcher submits a file a batch at a time, so that its payloads are never all in memory.
type batcher struct {
	*submitter
	bar   *display.Progress
	table *display.Table
	bad   cli.Faults

	pending      []task.BatchItem
	pendingLines []int
	pendingBytes int

	created, repeats int
	awaited          []receipt
}

// receipt is what --wait keeps of each submission. It leaves out the payload, to save memory.
type receipt struct {
	id      string
	line    int
	created bool
}

func (s *submitter) submitMany(ctx context.Context, documents iter.Seq2[input.Line, error]) error {
	b := &batcher{
		submitter: s, bar: s.Notes.Progress("submitting", 0), bad: cli.Faults{App: s.App},
		table: s.Out.Table("LINE", "TASK", "SUBMISSION", "STATE", "DETAIL"),
	}
	err := b.sendAll(ctx, documents)
	b.bar.Clear()
	b.table.Flush()
	if b.created+b.repeats > 0 {
		b.summarise()
	}
	if err != nil {
		return cli.WithHint(err, strings.TrimSpace(cli.Describe(err).Hint+" "+safeToRepeat))
	}
	if s.wait {
		err = b.awaitAll(ctx)
	}
	if b.bad.Count > 0 && ctx.Err() == nil {
		refused := fmt.Errorf("%s of %d refused", display.Count(b.bad.Count, "line"), b.bad.Count+b.created+b.repeats)
		if err != nil {
			refused = fmt.Errorf("%w, and %w", refused, err)
		}
		return cli.WithHint(refused, strings.TrimSpace(b.bad.Hint+" "+safeToRepeat))
	}
	return err
}

func (b *batcher) sendAll(ctx context.Context, documents iter.Seq2[input.Line, error]) error {
	for document, err := range documents {
		if err != nil { // every line before this one is still dealt with
			return cmp.Or(b.send(ctx), err)
		}
		submission, err := decodeSubmission(b.file, document)
		if err != nil {
			b.bar.Clear()
			b.bad.Add(err)
			continue
		}
		b.pending = append(b.pending, task.BatchItem{Task: submission, RunAt: b.options.RunAt, Priority: b.options.Priority})
		b.pendingLines = append(b.pendingLines, document.Number)
		if b.pendingBytes += len(submission.Data); len(b.pending) == task.MaxBatchItems || b.pendingBytes >= maxPendingBytes {
			if err := b.send(ctx); err != nil {
				return err
			}
		}
	}
	return b.send(ctx)
}

func (b *batcher) send(ctx context.Context) error {
	results, err := b.client.SubmitBatch(ctx, b.pending)
	b.bar.Clear()
	for i, result := range results {
		b.record(b.pendingLines[i], result)
	}
	b.bar.Set(b.created + b.repeats)
	b.pending, b.pendingLines, b.pendingBytes = nil, nil, 0
	return err
}

func (b *batcher) record(line int, result task.BatchResult) {
	if result.Problem != nil {
		_, problem, _ := cli.SplitItem(result.Problem)
		problem.Pointer = strings.TrimPrefix(problem.Pointer, "/task")
		b.bad.Add(cli.AtLine(b.file, line, problem))
		return
	}
	created := result.Status == http.StatusCreated
	if created {
		b.created++
	} else {
		b.repeats++
	}
	if b.wait {
		b.awaited = append(b.awaited, receipt{result.Task.TaskID, line, created})
	} else {
		b.show(submitted{*result.Task, line, created})
	}
}

func (b *batcher) show(s submitted) {
	if b.JSON {
		b.Out.JSON(s)
		return
	}
	kind := "repeat"
	if s.Created {
		kind = "new"
	}
	b.table.Row(strconv.Itoa(s.Line), s.TaskID, kind, string(s.State), cli.TaskDetail(s.Task))
	if b.table.Full() {
		b.bar.Clear()
		b.table.Flush()
	}
}

func (b *batcher) summarise() {
	b.Notef("Submitted %s and %s.", display.Count(b.created, "new task"), display.Count(b.repeats, "repeat"))
	if b.repeats > 0 {
		b.Warnf("A repeat of an earlier task, or of an earlier line, does not run again. " +
			"Other data, a new --run-at or a new program version makes a new task.")
	}
}

func (b *batcher) awaitAll(ctx context.Context) error {
	b.bar = b.Notes.Progress("waiting", len(b.awaited))
	w := b.Watch(b.client)
	w.Bar = b.bar
	defer b.table.Flush()
	defer b.bar.Clear()
	ended, unsuccessful := 0, 0
	get := func(r receipt) (task.Task, error) { return b.client.Get(ctx, r.id) }
	err := cli.CallEach(b.awaited, get, func(r receipt, t task.Task, err error) error {
		// Tasks are printed in order, so one long poll at a time is enough.
		if err != nil || !t.State.Ended() {
			t, err = w.Await(ctx, r.id)
		}
		if err != nil {
			return cli.WithHint(err, "The tasks go on. Run the file again to wait for them.")
		}
		if ended++; cli.EndError(t) != nil {
			unsuccessful++
		}
		if b.JSON && b.Out.IsTerminal() {
			b.bar.Clear()
		}
		b.show(submitted{t, r.line, r.created})
		b.bar.Set(ended)
		return nil
	})
	if err == nil && unsuccessful > 0 {
		err = cli.WithHint(fmt.Errorf("%s of %d did not succeed", display.Count(unsuccessful, "task"), ended),
			`"errand get ID" shows why, and "errand retry" runs tasks again.`)
	}
	return err
}
