package tasks_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestARepeatInAnotherSpellingIsTheSameTask(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`{"a":0.00001,"b":9223372036854775807}`)
		w.work(echoData)
		again, created, err := w.Submit(w.ctx, w.submission(`{"b":9223372036854775807, "a":1e-5}`), tasks.Options{})
		w.ok(err)
		equal(w.t, "created", created, false)
		equal(w.t, "the id", again.TaskID, id)
		equal(w.t, "the result", string(again.Result), `{"a":0.00001,"b":9223372036854775807}`)
		equal(w.t, "further messages", len(w.frames()), 0)
	})
}

func TestOf64SimultaneousSubmissionsOneCreatesAndOneRuns(t *testing.T) {
	everywhere(t, func(w *world) {
		var creations atomic.Int32
		var clients sync.WaitGroup
		for range 64 {
			s := w.submission(`1`)
			clients.Go(func() {
				if _, created, err := w.process().Submit(w.ctx, s, tasks.Options{}); err != nil {
					w.t.Error(err)
				} else if created {
					creations.Add(1)
				}
			})
		}
		clients.Wait()
		equal(w.t, "creations", creations.Load(), 1)
		equal(w.t, "executions", w.work(echoData), 1)
	})
}

func TestPayloadsOfEverySizeComeBackWhole(t *testing.T) {
	everywhere(t, func(w *world) {
		for size, inFrame := range map[int]bool{4096: true, 4097: false, task.MaxDataBytes: false} {
			id := w.submit(text(size, "d"))
			frame := w.frame()
			equal(w.t, "input in the frame", string(frame.Input) == text(size, "d"), inFrame)
			equal(w.t, "the stored label", frame.Labels[task.LabelInput] == "stored" && len(frame.Input) == 0, !inFrame)
			claimed := w.accept(frame)
			equal(w.t, "the claim's data", string(claimed.Data), text(size, "d"))
			w.settle(claimed, success(text(size, "r")))
			done := w.expect(id, task.Succeeded, 1)
			equal(w.t, "the payloads", string(done.Data)+string(done.Result), text(size, "d")+text(size, "r"))
		}
	})
}

func TestAwkwardScopesAreDispatchedAndKeptApart(t *testing.T) {
	everywhere(t, func(w *world) {
		const key = "\uffff#/"
		for _, scope := range []tasks.Scope{
			{TenantID: "a#b", Namespace: "c"}, {TenantID: "a", Namespace: "b#c"}, {TenantID: "\ufffd/", Namespace: " "},
		} {
			s := w.submission(`1`, func(s *task.SubmitTask) {
				s.TenantID, s.Namespace, s.CorrelationKey = scope.TenantID, scope.Namespace, new(key)
			})
			made, created, err := w.Submit(w.ctx, s, tasks.Options{IdempotencyKey: "k"})
			w.ok(err)
			equal(w.t, "created", created, true)
			labels := w.frame().Labels
			equal(w.t, "the labels", labels[task.LabelTenantID]+labels[task.LabelCorrelationKey], scope.TenantID+key)
			equal(w.t, "the list", w.list(tasks.Filter{Scope: scope, CorrelationKey: new(key)}), "1")
			_, err = w.Get(w.ctx, acme, made.TaskID, 0)
			w.refused(err, task.ErrNotFound)
		}
	})
}

func TestAPutWhoseReplyIsLostAndASendThatFailsStillRunOneTask(t *testing.T) {
	everywhere(t, func(w *world) {
		lost := false
		w.setFault(func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpSend {
				return errBroken
			}
			err := do()
			if call.Op == porttest.OpPut && !lost {
				lost, err = true, errBroken
			}
			return err
		})
		id := w.submit(`1`)
		w.setFault(nil)
		equal(w.t, "executions before the sweep", w.work(echoData), 0)
		w.pass(grace)
		equal(w.t, "executions", w.work(echoData), 1)
		w.expect(id, task.Succeeded, 1)
	})
}

func TestAnIdempotencyKeyRefusesAnotherRequest(t *testing.T) {
	everywhere(t, func(w *world) {
		key := tasks.Options{IdempotencyKey: "k"}
		first, _, err := w.Submit(w.ctx, w.submission(`1`), key)
		w.ok(err)
		again, created, err := w.Submit(w.ctx, w.submission(`1`), key)
		w.ok(err)
		equal(w.t, "a repeat", again.TaskID == first.TaskID && !created, true)
		_, _, err = w.Submit(w.ctx, w.submission(`1.0`), key)
		w.refused(err, task.ErrIdempotencyConflict)
		_, _, err = w.Submit(w.ctx, w.submission(`1`), tasks.Options{IdempotencyKey: "k", RunAt: w.clock()})
		w.refused(err, task.ErrIdempotencyConflict)
		_, _, err = w.SubmitFanOut(w.ctx, tasks.Scope{}, w.fanOutRequest(task.FanOut{Items: numbers(1)}), "k")
		w.refused(err, task.ErrIdempotencyConflict)
	})
}

func TestWhatAQueueCannotRunIsRefused(t *testing.T) {
	w := inMemory(t)
	submit := func(queue string, timeoutMS int64, ahead time.Duration) error {
		s := w.submission(`1`, func(s *task.SubmitTask) { s.Queue, s.AttemptTimeoutMS = queue, timeoutMS })
		_, _, err := w.Submit(w.ctx, s, tasks.Options{RunAt: w.clock().Add(ahead)})
		return err
	}
	const year = 366 * 24 * time.Hour
	w.ok(submit("other", 600_000, year))
	w.refused(submit("other", 600_001, 0), task.ErrTimeoutTooLong)
	w.refused(submit("other", 600_000, year+time.Millisecond), task.ErrInvalidInput)
	w.refused(submit("nowhere", 600_000, 0), task.ErrUnknownQueue)
}

func TestABatchAnswersEachItemInOrderAndSendsOnce(t *testing.T) {
	everywhere(t, func(w *world) {
		results := w.SubmitBatch(w.ctx, []task.BatchItem{
			{Task: *w.submission(`1`)},
			{Task: *w.submission(`1`)},
			{Task: *w.submission(`2`, func(s *task.SubmitTask) { s.Queue = "nowhere" })},
			{Task: *w.submission(`3`), IdempotencyKey: "k"},
			{Task: *w.submission(`4`), IdempotencyKey: "k"},
		})
		equal(w.t, "created", [3]bool{results[0].Created, results[1].Created, results[3].Created}, [3]bool{true, false, true})
		equal(w.t, "the repeat's id", results[1].Task.TaskID, results[0].Task.TaskID)
		w.refused(results[2].Err, task.ErrUnknownQueue)
		w.refused(results[4].Err, task.ErrIdempotencyConflict)
		equal(w.t, "sends", w.usage.Counts().Calls[porttest.OpSend], 1)
		equal(w.t, "executions", w.work(echoData), 2)
	})
}

func TestATaskForNextYearWaitsInTheIndexAndStartsOnTime(t *testing.T) {
	everywhere(t, func(w *world) {
		const ahead = 365 * 24 * time.Hour
		made, _, err := w.Submit(w.ctx, w.submission(`1`), tasks.Options{RunAt: w.clock().Add(ahead)})
		w.ok(err)
		equal(w.t, "the wait reason", made.WaitReason, task.WaitRunAt)
		w.pass(ahead - time.Hour)
		equal(w.t, "messages sent", w.usage.Counts().MessagesSent, 0)
		w.pass(time.Hour - 9*time.Minute)
		w.advance(9*time.Minute - time.Millisecond)
		equal(w.t, "early executions", w.work(echoData), 0)
		w.advance(time.Millisecond)
		equal(w.t, "executions", w.work(echoData), 1)
	})
}

func TestUndoingACancelDoesNotStartATaskBeforeItsTime(t *testing.T) {
	everywhere(t, func(w *world) {
		made, _, err := w.Submit(w.ctx, w.submission(`1`), tasks.Options{RunAt: w.clock().Add(time.Hour)})
		w.ok(err)
		_, err = w.Cancel(w.ctx, acme, made.TaskID)
		w.ok(err)
		retried, err := w.Retry(w.ctx, acme, made.TaskID, task.Retry{RunID: made.RunID})
		w.ok(err)
		equal(w.t, "the wait reason", retried.WaitReason, task.WaitRunAt)
		w.pass(time.Hour - time.Millisecond)
		equal(w.t, "early executions", w.work(echoData), 0)
		w.advance(time.Millisecond)
		equal(w.t, "executions", w.work(echoData), 1)
	})
}

func TestASmallTaskCosts8WriteUnitsAnd5CallsAndARepeat1Call(t *testing.T) {
	w := inMemory(t)
	w.submit(`{"invoice":1042}`)
	w.work(echoData)
	equal(t, "write units", w.usage.Counts().WriteUnits, 8)
	equal(t, "calls", w.usage.Counts().TotalCalls(), 5)

	w.usage.Reset()
	_, _, err := w.Submit(w.ctx, w.submission(`{"invoice":1042}`), tasks.Options{})
	w.ok(err)
	equal(t, "calls for a repeat", w.usage.Counts().TotalCalls(), 1)

	w.usage.Reset()
	w.submit(`1`, func(s *task.SubmitTask) { s.CorrelationKey = new("order-7") })
	w.work(echoData)
	equal(t, "write units with a correlation key", w.usage.Counts().WriteUnits, 9)
}
