package tasks_test

import (
	"context"
	"encoding/json"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

func TestMessagesDoNotMultiplyWhenABacklogIsSnoozed(t *testing.T) {
	w := inMemory(t)
	const count = 100
	for i := range count {
		w.submit(strconv.Itoa(i))
	}
	for round := range 4 {
		w.pass(3*time.Minute + 2*grace) // The tasks wait for so long that the sweeper sends each again.
		frames := w.frames()
		if len(frames) > 2*count {
			t.Fatalf("round %d has %d messages", round, len(frames))
		}
		for _, frame := range frames {
			if claimed := w.accept(frame); claimed != nil {
				w.settle(claimed, task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 180_000})
			}
		}
	}
}

// Workers that never catch up use one message for each claim, so they drop no duplicate.
func TestMessagesDoNotPileUpInABacklogThatNeverEmpties(t *testing.T) {
	w := inMemory(t)
	const count = 100
	for i := range count {
		w.submit(strconv.Itoa(i))
	}
	var waiting []task.DispatchRequest
	for round := range 4 {
		w.pass(3*time.Minute + 2*grace)
		if waiting = append(waiting, w.frames()...); len(waiting) > 2*count {
			t.Fatalf("round %d has %d messages", round, len(waiting))
		}
		for claims := 0; claims < count; waiting = waiting[1:] {
			if claimed := w.accept(waiting[0]); claimed != nil {
				claims++
				w.settle(claimed, task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 180_000})
			}
		}
	}
}

func TestASendThatFailsAfterABacklogIsStillRepairedSoon(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	w.pass(2 * grace)
	claimed := w.accept(w.frames()[0])
	w.setFault(func(call porttest.Call, do func() error) error {
		if len(call.Messages) > 0 {
			return errBroken
		}
		return do()
	})
	w.settle(claimed, task.Outcome{Kind: task.OutcomeSnoozed})
	w.setFault(nil)
	equal(t, "the messages before the sweep", len(w.frames()), 0)
	w.pass(grace)
	equal(t, "the messages after it", len(w.frames()), 1)
}

func TestLaterResendsOfABacklogBackOff(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	for range 7 * 24 {
		w.pass(time.Hour)
	}
	equal(t, "the messages after a week", len(w.frames()), 7) // The first, and resends at hours 1, 7, 19, 43, 91 and 139.
}

func TestReplacedCheckpointsAndDataAreRemoved(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		claimed := w.claim()
		for _, fill := range []string{"a", "b", "a", "a"} {
			w.ok(w.Heartbeat(w.ctx, claimed.Held, json.RawMessage(text(60_000, fill))))
		}
		equal(w.t, "the blobs", len(w.blobsWith(id)), 1)
		equal(w.t, "the checkpoint", string(w.get(id).Checkpoint), text(60_000, "a"))
		for range 3 {
			w.settle(claimed, task.Outcome{Kind: task.OutcomeContinued, Data: json.RawMessage(text(60_000, "a"))})
			claimed = w.claim()
		}
		equal(w.t, "the blobs", len(w.blobsWith(id)), 1)
		equal(w.t, "the data", string(claimed.Data), text(60_000, "a"))
	})
}

func TestAReaderIsNotMisledByACheckpointThatWasJustReplaced(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	lease := w.claim().Held
	w.ok(w.Heartbeat(w.ctx, lease, json.RawMessage(text(5000, "a"))))
	w.before(is(porttest.OpGetBlob), func() { w.ok(w.Heartbeat(w.ctx, lease, json.RawMessage(text(5000, "b")))) })
	equal(t, "the checkpoint", string(w.get(id).Checkpoint), text(5000, "b"))
}

func TestARepeatWhoseTaskExpiresWhileItIsReadMakesANewTask(t *testing.T) {
	w := inMemory(t)
	data := text(5000, "a")
	id := w.submit(data)
	w.work(echoData)
	w.before(is(porttest.OpGetBlob), func() { w.pass(2 * retention) })
	equal(t, "the id", w.submit(data), id)
	equal(t, "its state", w.get(id).State, task.Queued)
}

func TestTwentyFanOutsAtOnceReadEachPageOnce(t *testing.T) {
	w := inMemory(t)
	var reads atomic.Int64
	w.setFault(func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpGetBlob {
			reads.Add(1)
		}
		return do()
	})
	for i := range 20 {
		w.fanOut(task.FanOut{Items: numbers(50 + i), MaxConcurrency: 1})
	}
	w.work(echoData)
	equal(t, "the reads of blobs", reads.Load(), 20)
}

func TestADispatchReadsNoBlobAndAMemberJoinsNoTrace(t *testing.T) {
	w := inMemory(t)
	w.setFault(func(call porttest.Call, do func() error) error {
		equal(t, "a read of a blob", call.Op == porttest.OpGetBlob, false)
		return do()
	})
	w.submit(text(5000, "a"))
	equal(t, "the frame's input", w.frame().Labels[task.LabelInput], "stored")

	w.setFault(nil)
	w.backend.Tracer = fixedTrace{}
	w.submit(`1`)
	parent := w.claim()
	w.settle(parent, fanOutOf(task.FanOut{Items: numbers(1)}))
	equal(t, "the traces", [2]string{parent.Trace, w.claim().Trace}, [2]string{"Root=1", ""})
}

type fixedTrace struct{ port.NoTracer }

func (fixedTrace) Header(context.Context) string { return "Root=1" }
