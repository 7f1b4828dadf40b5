package tasks_test

import (
	"testing"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestAProcessKnowsTheStepsThatAnotherStoredAfterItsClaim(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c, claimer := w.claim(), w.Service
	storeElsewhere := func(entry string) {
		w.Service = w.process()
		w.store(c, entry)
		w.Service = claimer
	}
	storeElsewhere(`{"name":"a","signal":"go"}`)
	equal(t, "an any of it", w.store(c, `{"name":"first","any":["a"]}`), "first=?")
	storeElsewhere(`{"name":"b","signal":"go"}`)
	w.suspend(c, "b")
	equal(t, "the wait", w.get(id).WaitReason, task.WaitSignal)
}

func TestARetryDecidesAnAnyWhoseChildSucceededAsItsParentWasCancelled(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	w.store(c, starting("call", "child")+`,{"name":"stop","signal":"stop"},{"name":"first","any":["child","stop"]}`)
	w.suspend(c, "first")
	child := w.claim()
	w.before(is(porttest.OpGet), func() { // The child has succeeded, and is about to tell its parent.
		_, err := w.process().Cancel(w.ctx, acme, id)
		w.ok(err)
	})
	w.settle(child, success(`7`))
	w.expect(id, task.Cancelled, 1)

	w.ok(w.retry(id, task.Retry{}))
	equal(t, "the steps", spell(w.claim().Steps), `child=7 stop=withdrawn first="child"`)
}

func TestContinuingWaitsForTheMembersOfAWithdrawnFanOutToStop(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	c := w.claim()
	continued := task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`2`)}
	w.store(c, `{"name":"f","fan_out":{"program":{"id":"member","version":"1"},"items":[1,2]}}`)
	w.refused(w.trySettle(c, continued), task.ErrConflict)

	var whileStopping error
	w.before(is(porttest.OpGetMany), func() { whileStopping = w.trySettle(c, continued) }) // The members are read to be cancelled.
	w.store(c, `{"name":"w","withdraw":"f"}`)
	w.refused(whileStopping, task.ErrUnavailable)
	w.settle(c, continued)
	equal(t, "the next run's data", string(w.claim().Data), "2")
}

func TestARefundWaitsForAMemberAndItsChildThatAreInFlight(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		c := w.claim()
		w.store(c, refund+`,{"name":"f","fan_out":{"program":{"id":"member","version":"1"},"items":["member"]}}`)
		w.suspend(c, "f")
		member := w.claim()
		w.store(member, starting("call", "child"))
		child := w.claim()
		w.cancel(id)
		for _, inFlight := range []*tasks.Claimed{child, member} {
			w.sweep()
			equal(w.t, "messages while work is in flight", len(w.frames()), 0)
			w.refused(w.trySettle(inFlight, failure), task.ErrLeaseLost)
		}
		w.pass(w.backend.Grace)
		equal(w.t, "what the undo reverses", w.claim().Reverses.Step, "charge")
	})
}

func TestARefundWaitsForTheChildOfAMemberThatHasEndedByItself(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		c := w.claim()
		w.store(c, refund+`,{"name":"f","fan_out":{"program":{"id":"member","version":"1"},"items":["member"]}}`)
		w.suspend(c, "f")
		member := w.claim()
		w.store(member, starting("call", "child"))
		child := w.claim()
		w.settle(member, success(`1`))
		equal(w.t, "messages while the child is in flight", len(w.frames()), 0)
		w.cancel(id)
		w.sweep()
		equal(w.t, "messages after the cancel", len(w.frames()), 0)
		w.refused(w.trySettle(child, failure), task.ErrLeaseLost)
		equal(w.t, "what the undo reverses", w.claim().Reverses.Step, "charge")
	})
}

func TestAMemberWinsARaceWithoutWaitingForItsChildToStop(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	c := w.claim()
	w.store(c, `{"name":"f","fan_out":{"program":{"id":"member","version":"1"},"items":["member"],"mode":"race"}}`)
	w.suspend(c, "f")
	member := w.claim()
	w.store(member, starting("call", "child"))
	w.claim()
	w.settle(member, success(`1`))
	equal(t, "the task that runs next", w.claim().Dispatch.WorkflowID, c.Dispatch.WorkflowID)
}
