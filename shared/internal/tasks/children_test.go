package tasks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func (w *world) cancel(id string) {
	w.t.Helper()
	_, err := w.Cancel(w.ctx, acme, id)
	w.ok(err)
}

// claimsByData claims all that is ready.
func (w *world) claimsByData() map[string]*tasks.Claimed {
	claims := map[string]*tasks.Claimed{}
	for _, c := range w.claims() {
		claims[strings.Trim(string(c.Data), `"`)] = c
	}
	return claims
}

func TestEqualCallsAreTwoChildrenAndARepeatedCallIsOne(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		c, large := w.claim(), text(5000, "d")
		calls := many(`{"name":"c#","call":{"program":{"id":"p","version":"1"},"data":`+large+`}}`, 0, 2)
		w.setFault(func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpGetBlob {
				return errBroken // The children cannot be started now.
			}
			return do()
		})
		w.store(c, calls)
		w.setFault(nil)
		w.store(c, calls)
		w.suspend(c, "c0", "c1")
		equal(w.t, "the wait", w.get(id).WaitReason, task.WaitChild)
		w.pass(grace)
		children := w.claims()
		equal(w.t, "children", len(children), 2)
		equal(w.t, "the parent", w.get(children[0].Dispatch.WorkflowID).ParentID, id)
		w.settle(children[0], echoData(children[0]))
		equal(w.t, "messages with one child left", len(w.frames()), 0)
		w.settle(children[1], echoData(children[1]))
		equal(w.t, "the steps", spell(w.claim().Steps), "c0="+large+" c1="+large)
	})
}

func TestAParentWakesOnceWhen500ChildrenEndAtOnce(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	w.submit(`1`)
	c := w.claim()
	var names []string
	for first := 0; first < 500; first += 100 {
		stored, err := w.tryStore(c, many(starting("call", "c#"), first, 100))
		w.ok(err)
		for _, step := range stored {
			names = append(names, step.Name)
		}
	}
	children := w.claims()
	w.settle(children[0], success(`1`)) // Just before the parent suspends.
	w.suspend(c, names...)
	processes := []*tasks.Service{w.process(), w.process()}
	w.ok(w.backend.Each(w.ctx, len(children), func(i int) error { return processes[i%2].Settle(w.ctx, children[i].Held, success(`1`)) }))
	w.pass(grace)
	equal(t, "the results", strings.Count(spell(w.claim().Steps), "=1"), 500)
}

func TestChildrenNestAtMost32Deep(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	for range task.MaxDepth {
		c := w.claim()
		w.store(c, starting("call", "child"))
		w.suspend(c, "child")
	}
	deepest := w.claim()
	_, err := w.tryStore(deepest, starting("call", "child"))
	w.refused(err, task.ErrTooLarge)
	w.cancel(id)
	w.expect(deepest.Dispatch.WorkflowID, task.Cancelled, 1)
}

func TestEndingWithdrawingAndContinuingCancelChildrenButNotDetachedTasks(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	c := w.claim()
	const detached = `{"name":"d","call":{"program":{"id":"p","version":"1"},"data":"d","detached":true}}`
	w.store(c, starting("call", "a")+","+starting("call", "b")+","+detached)
	started := w.claimsByData()
	equal(t, "the detached step", w.store(c, detached), fmt.Sprintf("d=%q", started["d"].Dispatch.WorkflowID))
	equal(t, "the withdrawn step", w.store(c, `{"name":"w","withdraw":"a"},`+starting("call", "a")), "w=null a=withdrawn")
	w.expect(started["a"].Dispatch.WorkflowID, task.Cancelled, 1)
	w.settle(c, task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`2`)})
	w.expect(started["b"].Dispatch.WorkflowID, task.Cancelled, 1)

	c = w.claim()
	w.store(c, starting("call", "b"))
	again := w.claim()
	w.refused(w.trySettle(started["b"], success(`1`)), task.ErrLeaseLost)
	equal(t, "the new run's step", w.store(c, starting("call", "b")), "b=?")
	w.settle(c, success(`1`))
	w.expect(again.Dispatch.WorkflowID, task.Cancelled, 1)
	w.expect(started["d"].Dispatch.WorkflowID, task.Running, 1)
}

func TestARetryForgetsOnlyTheFailuresThatNothingFollowed(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		c := w.claim()
		w.store(c, `{"name":"caught","error":"no"}`)
		w.store(c, many(`{"name":"s#","result":#}`, 0, 12)+","+starting("call", "failed")+","+starting("call", "cancelled"))
		w.store(c, `{"name":"left","error":"no"},{"name":"right","error":"no"}`)
		children := w.claimsByData()
		w.settle(children["failed"], permanent)
		w.settle(c, permanent)
		w.refused(w.retry(id, task.Retry{}), task.ErrUnavailable)
		w.refused(w.trySettle(children["cancelled"], failure), task.ErrLeaseLost)
		w.refused(w.retry(children["failed"].Dispatch.WorkflowID, task.Retry{}), task.ErrConflict)

		w.ok(w.retry(id, task.Retry{Versions: &task.Versions{"call": "2"}}))
		again := w.claimsByData()
		kept := again["1"].Steps
		equal(w.t, "the steps", spell(slices.Delete(slices.Clone(kept), 1, 13)), "caught=failed failed=? cancelled=?")
		equal(w.t, "the keys", again["1"].StepsKey+again["failed"].EffectKey, c.StepsKey+children["failed"].EffectKey)
		equal(w.t, "the child's version", again["failed"].Dispatch.Labels[task.LabelProgramVersion], "2")
		w.settle(again["cancelled"], success(`1`))
		w.settle(again["failed"], task.Outcome{Kind: task.OutcomeFailed, Final: true})
		w.settle(again["1"], permanent)
		equal(w.t, "can_retry with a child that failed for good", w.get(id).CanRetry, false)
		w.refused(w.retry(id, task.Retry{}), task.ErrConflict)

		w.refused(w.retry(id, task.Retry{FromStep: "none"}), task.ErrInvalidInput)
		w.ok(w.retry(id, task.Retry{FromStep: "s1"}))
		afresh := w.claim()
		equal(w.t, "the steps", spell(afresh.Steps), "caught=failed s0=0")
		w.store(afresh, starting("call", "failed"))
		equal(w.t, "the same child", w.claim().Dispatch.WorkflowID == children["failed"].Dispatch.WorkflowID, false)
	})
}

func TestAChildIsKeptAsLongAsItsParent(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	w.store(c, starting("call", "child")+`,{"name":"wait","signal":"go"}`)
	w.suspend(c, "wait")
	w.settle(w.claim(), success(text(5000, "r")))
	w.pass(2 * retention)
	w.ok(w.signal(id, "go", `1`, ""))
	c = w.claim()
	equal(t, "the child's result", string(c.Steps[0].Result), text(5000, "r"))
	w.settle(c, success(`1`))
	w.pass(retention)
	equal(t, "what remains", w.remains(), 1) // The format's record.
}

const refund = `{"name":"refund","undo":{"program":{"id":"refund","version":"1"},"data":"refund"},"reverses":"charge"}`

func TestARefundWaitsForTheChargeThatIsInFlight(t *testing.T) {
	for name, stop := range map[string]func(*world, *tasks.Claimed){
		"its worker settles": func(w *world, c *tasks.Claimed) { w.refused(w.trySettle(c, failure), task.ErrLeaseLost) },
		"its lease runs out": func(w *world, _ *tasks.Claimed) { w.pass(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				id := w.submit(`1`)
				c := w.claim()
				w.store(c, refund)
				w.cancel(id)
				w.refused(w.Heartbeat(w.ctx, c.Held, nil), task.ErrLeaseLost)
				w.pass(window - time.Second)
				equal(w.t, "messages while the charge is in flight", len(w.frames()), 0)
				w.refused(w.retry(id, task.Retry{Fresh: true}), task.ErrConflict)
				stop(w, c)
				undo := w.claim()
				equal(w.t, "what it reverses", fmt.Sprint(*undo.Reverses), fmt.Sprintf("{charge %s []}", task.StepEffectKey(c.StepsKey, "charge")))
				w.settle(undo, success(`1`))
				equal(w.t, "the undo", w.get(id).Undo, task.UndoSucceeded)
				w.refused(w.retry(id, task.Retry{}), task.ErrConflict)
				w.ok(w.retry(id, task.Retry{Fresh: true}))
			})
		})
	}
}

func TestUndosWaitForChildrenAndRunNewestFirstPastAFailure(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	w.store(c, many(starting("undo", "u#"), 0, 4)+`,{"name":"keep","withdraw":"u1"},`+starting("call", "child"))
	child := w.claim()
	w.settle(c, task.Outcome{Kind: task.OutcomeFailed, Final: true})
	equal(t, "messages while the child is at work", len(w.frames()), 0)
	w.refused(w.trySettle(child, failure), task.ErrLeaseLost)
	order := ""
	for range 3 {
		undo := w.claim()
		order += string(undo.Data)
		w.settle(undo, failing(`"u2"`)(undo))
	}
	equal(t, "the order and the outcome", order+string(w.get(id).Undo), `"u3""u2""u0"failed`)
}

func TestAnOutageHoldsTheUndosForAnOperator(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(1, 0))
		c := w.claim()
		w.store(c, refund+`,{"name":"charge","result":`+text(5000, "c")+`}`)
		w.settle(c, failure)
		w.pass(2 * retention)
		equal(w.t, "the undo and messages", fmt.Sprint(w.get(id).Undo, len(w.frames())), "held0")
		w.ok(w.retry(id, task.Retry{}))
		c = w.claim()
		equal(w.t, "the steps that are kept", len(c.Steps), 2)
		_, err := w.Undo(w.ctx, acme, id)
		w.refused(err, task.ErrConflict)
		w.settle(c, failure)
		for range 2 {
			_, err = w.Undo(w.ctx, acme, id)
			w.ok(err)
		}
		equal(w.t, "the charge", string(w.claim().Reverses.Result), text(5000, "c"))

		id = w.submit(`2`)
		c = w.claim()
		w.store(c, refund)
		w.settle(c, success(`1`))
		equal(w.t, "the undo and messages after a success", fmt.Sprint(w.get(id).Undo, len(w.frames())), "0")
	})
}
