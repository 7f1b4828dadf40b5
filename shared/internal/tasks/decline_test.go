package tasks_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

// decline gives the queue's one message to a worker that has no program.
func (w *world) decline() {
	w.t.Helper()
	claimed, err := w.process().Accept(w.ctx, "default", w.frame(), func(task.Program) bool { return false })
	w.ok(err)
	equal(w.t, "the old worker's claim", claimed, nil)
}

func (w *world) declineEachMinute(times int) {
	w.t.Helper()
	for range times {
		w.decline()
		w.advance(time.Minute)
	}
}

func TestAWorkerWithoutTheProgramPassesTheTaskOnAndSpendsNoAttempt(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		claim, err := w.Poll(w.ctx, "default", 0, []task.Program{{ID: "echo", Version: "0"}})
		w.ok(err)
		equal(w.t, "the old worker's claim", claim, nil)
		equal(w.t, "the wait reason", w.expect(id, task.Queued, 0).WaitReason, task.WaitUnknownProgram)
		w.advance(time.Second)
		w.work(echoData)
		w.expect(id, task.Succeeded, 1)

		id = w.submit(`"passed on at once"`)
		w.decline()
		w.work(echoData)
		w.expect(id, task.Succeeded, 1)
	})
}

func TestAProgramThatNobodyHasFailsByName(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		w.declineEachMinute(60)
		w.expect(id, task.Queued, 0)
		w.decline()
		failed := w.expect(id, task.Failed, 0).Error
		equal(w.t, "the error", failed.Code == task.FailureUnknownProgram && strings.Contains(failed.Message, "echo@1"), true)
	})
}

func TestATaskWaitsForTheBusyWorkerThatHasItsProgram(t *testing.T) {
	everywhere(t, func(w *world) {
		w.submit(`1`)
		w.decline()
		w.claim()

		id := w.submit(`2`)
		w.declineEachMinute(5 + 5 + 60) // the other attempt's timeout, the slack, and the patience
		w.expect(id, task.Queued, 0)
		w.decline()
		equal(w.t, "the error", w.expect(id, task.Failed, 0).Error.Code, task.FailureUnknownProgram)
	})
}

func TestManyDeclinedTasksShareOneSighting(t *testing.T) {
	w, calls := inMemory(t), 0
	w.setFault(func(call porttest.Call, do func() error) error {
		if len(call.Keys) > 0 && strings.HasPrefix(call.Keys[0].Partition, "sighting#") {
			calls++
		}
		return do()
	})
	for i := range 100 {
		w.submit(strconv.Itoa(i))
		w.decline()
		w.work(echoData)
		w.advance(time.Second)
	}
	equal(t, "the calls, a read and a write", calls, 2)
}
