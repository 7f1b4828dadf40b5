package tasks_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestSignalsAreUsedOnceAndInOrderWheneverTheyCome(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		w.ok(w.signal(id, "go", `1`, ""))
		c := w.claim()
		w.ok(w.signal(id, "go", `2`, ""))
		equal(w.t, "the first wait", w.store(c, `{"name":"a","signal":"go"}`), "a=1")
		w.settle(c, task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`2`)})
		c = w.claim()
		equal(w.t, "the next run's waits", w.store(c, many(`{"name":"s#","signal":"go"}`, 0, 3)), "s0=2 s1=? s2=?")
		w.ok(w.signal(id, "go", `3`, "")) // Just before it suspends.
		w.suspend(c, "s1")
		w.suspend(w.claim(), "s2")
		equal(w.t, "the wait", w.get(id).WaitReason, task.WaitSignal)
		equal(w.t, "records swept while it waits", w.pass(365*24*time.Hour).Visited, 0)
		w.ok(w.signal(id, "go", text(5000, "x"), ""))
		c = w.claim()
		equal(w.t, "the steps", spell(c.Steps), "s0=2 s1=3 s2="+text(5000, "x"))
		w.settle(c, success(`1`))
		w.refused(w.signal(id, "go", `4`, ""), task.ErrConflict)
	})
}

func TestOfASignalAndItsTimeoutOneWinsAndTheSignalIsNotLost(t *testing.T) {
	for after, want := range map[time.Duration]string{999 * time.Millisecond: "a=1 b=?", time.Second: "a=timed_out b=1"} {
		w := inMemory(t)
		id := w.submit(`1`)
		c := w.claim()
		w.store(c, `{"name":"a","signal":"go","timeout_ms":1000}`)
		w.suspend(c, "a")
		w.advance(after)
		w.ok(w.signal(id, "go", `1`, ""))
		w.advance(time.Second)
		equal(t, "the steps", w.store(w.claim(), `{"name":"a","signal":"go"},{"name":"b","signal":"go"}`), want)
	}
}

func TestAWaitThatLosesAnAnyTakesNoSignalAndTheWinnerStays(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	w.ok(errors.Join(w.signal(id, "no", `1`, ""), w.signal(id, "yes", `2`, "")))
	equal(t, "with both signals there", w.store(c, `{"name":"y","signal":"yes"},{"name":"n","signal":"no"},{"name":"first","any":["y","n"]}`),
		`y=withdrawn n=1 first="n"`)
	equal(t, "the next wait", w.store(c, `{"name":"y2","signal":"yes"}`), "y2=2")

	const race = `{"name":"slow","sleep_ms":2000},{"name":"fast","sleep_ms":1000},{"name":"race","any":["slow","fast"]}`
	w.store(c, race)
	w.suspend(c, "race")
	w.advance(time.Minute)
	equal(t, "with both sleeps over", w.store(w.claim(), race+`,{"name":"again","any":["slow","fast"]}`),
		`slow=null fast=null race="fast" again="fast"`)
}

func TestASignalWithAKeyIsUsedOnceHoweverLateItsRepeat(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		c := w.claim()
		for i := range 12 {
			w.ok(w.signal(id, "go", strconv.Itoa(i), fmt.Sprint("key-", i)))
		}
		w.store(c, many(`{"name":"s#","signal":"go"}`, 0, 12))
		w.ok(errors.Join(w.signal(id, "go", `0`, "key-0"), w.signal(id, "go", `11`, "key-11")))
		w.refused(w.signal(id, "go", `5`, "key-0"), task.ErrIdempotencyConflict)
		equal(w.t, "unused signals", w.get(id).UnusedSignals, 0)
		w.settle(c, success(`1`))
		w.ok(w.signal(id, "go", `0`, "key-0"))
	})
}

func TestATaskKeeps1000UnusedSignals(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	id := w.submit(`1`)
	for range task.MaxUnusedSignals {
		w.ok(w.signal(id, "approval", `1`, ""))
	}
	w.refused(w.signal(id, "approval", `1`, ""), task.ErrTooLarge)
}

func TestATaskIsFoundByItsIdempotencyKey(t *testing.T) {
	w := inMemory(t)
	made, _, err := w.Submit(w.ctx, w.submission(`1`), tasks.Options{IdempotencyKey: "order-1042"})
	w.ok(err)
	found, err := w.List(w.ctx, tasks.Filter{Scope: acme, IdempotencyKey: "order-1042"}, tasks.Paging{})
	w.ok(err)
	equal(t, "the task", found.Items[0].TaskID, made.TaskID)
	found, err = w.List(
		w.ctx,
		tasks.Filter{Scope: tasks.Scope{TenantID: "rival", Namespace: "billing"}, IdempotencyKey: "order-1042"},
		tasks.Paging{},
	)
	w.ok(err)
	equal(t, "another tenant's tasks", len(found.Items), 0)
}
