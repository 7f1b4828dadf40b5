package limits_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func TestWaitingTasksStartByPriorityAndThenInOrderAndCostNothingMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	w.submit("p", `"first"`, task.PriorityLow)
	low := w.submit("p", `"low"`, task.PriorityLow)
	for i := range 20 {
		w.submit("p", fmt.Sprint(i), "")
	}
	w.submit("p", `"high"`, task.PriorityHigh)
	first := w.claim(1)
	w.wantHeld(low, "one")
	if got, depth := w.get(low), w.depth(); got.Attempt != 0 || got.Priority != task.PriorityLow || depth.Delayed+depth.InFlight > 0 {
		t.Errorf("the waiting task is %+v, and the queue %+v", got, depth)
	}
	w.succeed(first...)
	order, most := w.drain()
	wantEqual(t, order, append(append([]string{`"high"`}, numbers(20)...), `"low"`)...)
	if most != 1 {
		t.Errorf("%d ran at once", most)
	}
}

func TestEachListOfValuesIsAKeyAndAMissingValueIsNull(t *testing.T) {
	w := newWorld(t)
	w.put("each", `{"per":["/tenant_id","/data/a~1b/1"],"concurrency":1}`)
	long := strings.Repeat("é", 3000) // The data is then in a blob.
	for _, data := range []string{
		`{"a/b":[0,"<x>\u0000"]}`, `{"a/b":[1,"<x>\u0000"]}`, `{"a/b":[0,null]}`, `{"a/b":[0]}`, `7`, `{"a/b":[0,1]}`, `{"a/b":[0,"1"]}`,
		`{"a/b":[0,"` + long + `1"]}`, `{"a/b":[0,"` + long + `2"]}`,
	} {
		w.submit("p", data, "")
	}
	w.claim(6)
	cut := `["acme" "` + long[:198] + `…"] 1/0`
	wantEqual(t, w.keys("each"), `["acme" "1"] 1/0`, `["acme" "<x>\u0000"] 1/1`, cut, cut, `["acme" 1] 1/0`, `["acme" null] 1/2`)
}

func TestASlotComesBackWhenItsWorkerDiesOrItsReleaseIsLost(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	w.submitMany("p", "%d", 3)
	w.claim(1)
	w.sweepAfter(window - time.Second)
	w.claim(0)
	w.sweepAfter(time.Second)
	second := w.claim(1)
	wantEqual(t, dataOf(second), "1")

	w.fail = func(c porttest.Call) bool {
		return c.Op == porttest.OpPut && strings.HasPrefix(c.Writes[0].Record.Key.Partition, "limit#")
	}
	w.succeed(second...)
	w.fail = nil
	w.claim(0)
	w.sweepAfter(time.Minute)
	third := w.claim(1)
	w.succeed(second...) // A repeat frees nothing again.
	w.claim(0)
	w.succeed(third...)
	order, _ := w.drain()
	wantEqual(t, order, "0")
	wantEqual(t, w.keys("one"))
}

func TestACancelledAttemptKeepsItsSlotUntilItStopsOrItsLeaseRunsOut(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	ids := w.submitMany("p", "%d", 3)
	first := w.claim(1)[0]
	w.cancel(ids[0])
	w.claim(0)
	if err := w.Tasks.Settle(t.Context(), w.lease(first), task.Outcome{Kind: task.OutcomeFailed}); !errors.Is(err, task.ErrLeaseLost) {
		t.Fatal(err)
	}
	w.claim(1)
	w.cancel(ids[1])
	w.sweepAfter(window - time.Second)
	w.claim(0)
	w.sweepAfter(time.Second)
	w.claim(1)
}

func TestATaskThatIsCancelledBeforeItsClaimTakesNoSlotAndNoStart(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1,"rate":{"count":1,"per_ms":60000}}`)
	ids := w.submitMany("p", "%d", 3)
	w.cancel(ids[1])
	wantEqual(t, w.keys("one"), "[] 1/1")
	w.cancel(ids[0])
	wantEqual(t, dataOf(w.claim(1)), "2")
	wantEqual(t, w.keys("one"), "[] 1/0")
}

func TestATaskOnAnotherKeyStartsAtOnceAndDoesNoWorkForTheBacklog(t *testing.T) {
	w := newWorld(t)
	w.put("each", `{"per":["/data/0"],"concurrency":1}`)
	cost := func(data string) int {
		w.usage.Reset()
		w.submit("p", data, "")
		w.succeed(w.claim(1)...)
		counts := w.usage.Counts()
		return counts.TotalCalls() + counts.RecordsRead
	}
	w.submit("p", `["busy"]`, "")
	w.claim(1)
	idle := cost(`["b"]`)
	w.submitMany("p", `["busy",%d]`, 2000)
	if busy := cost(`["c"]`); busy != idle {
		t.Errorf("a task takes %d calls and reads beside a backlog, and %d without", busy, idle)
	}
	wantEqual(t, w.keys("each"), `["busy"] 1/2000`)
}

func TestALimitIsLoweredRaisedAndDeleted(t *testing.T) {
	w := newWorld(t)
	w.put("l", `{"concurrency":10}`)
	w.submitMany("p", "%d", 300)
	running := w.claim(10)
	w.succeed(running[:2]...) // Two more are now on their way to a worker.
	w.put("l", `{"concurrency":2}`)
	w.claim(0)
	w.succeed(running[2:8]...)
	w.claim(0)
	w.succeed(running[8:]...)
	wantEqual(t, dataOf(w.claim(2)), "10", "11")
	w.put("l", `{"concurrency":10}`)
	w.claim(8)
	w.check(w.Limits.Delete(t.Context(), "l", ""))
	w.claim(280)
}

func TestAChangeOfMatchOrPerFreesTasksDeepInAKey(t *testing.T) {
	w := newWorld(t)
	w.put("l", `{"concurrency":1}`)
	w.submitMany("a", "%d", 150)
	w.submit("b", `"b"`, "")
	w.claim(1)
	w.put("l", `{"match":{"programs":["a"]},"concurrency":1}`)
	wantEqual(t, dataOf(w.claim(1)), `"b"`)
	w.put("l", `{"match":{"programs":["a"]},"per":["/data"],"concurrency":1}`)
	w.claim(149)
}

func TestAParentAndItsChildShareOneSlotAndAPriority(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	id := w.submit("parent", "0", task.PriorityHigh)
	w.submit("other", "2", "")
	w.settle(task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{"c"}, Store: []task.StepEntry{
		{Name: "c", Call: &task.Call{Program: task.Program{ID: "child", Version: "1"}, Data: json.RawMessage("1")}},
	}}, w.claim(1)...)
	w.succeed(w.claim(1)...)
	child := w.claim(1)
	if got := w.get(child[0].Dispatch.WorkflowID); got.ParentID != id || got.Priority != task.PriorityHigh {
		t.Fatalf("the child is %+v", got)
	}
	w.succeed(child...)
	if w.drain(); w.get(id).State != task.Succeeded {
		t.Errorf("the parent is %s", w.get(id).State)
	}
}

func TestAWorkflowThatWakesFromASleepWaitsForItsSlot(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	id := w.submit("p", "0", "")
	w.submit("p", "1", "")
	sleep := task.StepEntry{Name: "nap", SleepMS: new(int64(1000))}
	w.settle(task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{"nap"}, Store: []task.StepEntry{sleep}}, w.claim(1)...)
	other := w.claim(1)
	w.now = w.now.Add(time.Second)
	w.claim(0)
	w.wantHeld(id, "one")
	w.succeed(other...)
	if woken := w.claim(1)[0]; woken.Steps[0].State != task.StepSucceeded {
		t.Errorf("the steps are %+v", woken.Steps)
	}
}

func TestMembersAreBoundByTheirItems(t *testing.T) {
	w := newWorld(t)
	w.put("each", `{"per":["/data/0"],"concurrency":1}`)
	fanOut, err := request.FanOut([]byte(`{"tenant_id":"acme","namespace":"n","queue":"q","program":{"id":"p","version":"1"},
		"items":[["a",0],["a",1],["b",2],["a",3]]}`))
	w.check(err)
	submitted, _, err := w.Tasks.SubmitFanOutWith(t.Context(), tasks.Scope{}, fanOut, tasks.Options{Priority: task.PriorityLow})
	w.check(err)
	running := w.claim(2)
	page, err := w.Tasks.Members(t.Context(), tasks.Scope{}, submitted.TaskID, tasks.MemberFilter{}, tasks.Paging{})
	if w.check(err); page.Items[1].Limit != "each" || running[0].Dispatch.Labels[task.LabelPriority] != "low" {
		t.Errorf("the member is %+v, and the labels are %v", page.Items[1], running[0].Dispatch.Labels)
	}
	w.succeed(running...)
	if _, most := w.drain(); most != 1 || w.get(submitted.TaskID).State != task.Succeeded {
		t.Errorf("%d ran at once, and the task is %s", most, w.get(submitted.TaskID).State)
	}
}

func TestATaskThatOneLimitHoldsLeavesTheOthersSlotsInUse(t *testing.T) {
	w := newWorld(t)
	w.put("all", `{"concurrency":3}`)
	w.put("slow", `{"match":{"programs":["slow"]},"concurrency":1}`)
	slow := w.submitMany("slow", "%d", 30)
	w.submitMany("fast", `"%d"`, 10)
	running := w.claim(3)
	w.wantHeld(slow[1], "slow")
	w.wantHeld(slow[29], "slow")
	wantEqual(t, w.keys("slow"), "[] 1/29")
	w.succeed(running[1:]...)
	if order, most := w.drain(); len(order) != 8 || most != 2 {
		t.Fatalf("%v ran, %d at once", order, most)
	}
	w.succeed(running[0])
	order, _ := w.drain()
	wantEqual(t, order, numbers(30)[1:]...)
}

// Without lines, each start here would move the whole backlog from one key to the other.
func TestABacklogUnderTwoLimitsCostsTheSameForEachTaskHoweverLong(t *testing.T) {
	unitsEach := func(count int) int {
		w := newWorld(t)
		w.put("few", `{"concurrency":2}`)
		w.put("rate", `{"rate":{"count":5,"per_ms":1000}}`)
		w.usage.Reset()
		w.submitMany("p", "%d", count)
		for done := 0; done < count; w.now = w.now.Add(1200 * time.Millisecond) {
			order, most := w.drain()
			if done += len(order); len(order) != 5 || most > 2 {
				t.Fatalf("%d started in a second, and %d at once", len(order), most)
			}
		}
		return w.usage.Counts().WriteUnits / count
	}
	if short, long := unitsEach(50), unitsEach(300); long > short+short/10 {
		t.Errorf("a task costs %d write units in a short backlog, and %d in a long one", short, long)
	}
}

func TestPriorityIsStrictUnderTwoLimits(t *testing.T) {
	w := newWorld(t)
	w.put("a", `{"concurrency":50}`)
	w.put("b", `{"concurrency":1}`)
	w.submit("p", "0", "")
	running := w.claim(1)
	for i := range 30 {
		w.submit("p", fmt.Sprintf(`["low",%d]`, i), task.PriorityLow)
		w.submit("p", fmt.Sprintf(`["high",%d]`, i), task.PriorityHigh)
	}
	w.succeed(running...)
	w.put("b", `{"concurrency":30}`)
	if started := strings.Join(dataOf(w.claim(30)), " "); strings.Contains(started, "low") {
		t.Errorf("these started: %s", started)
	}
}

func TestALostRowIsRestoredByItsTasksDeadline(t *testing.T) {
	w := newWorld(t)
	w.put("pause", `{"paused":true}`)
	var row porttest.Call
	w.fail = func(c porttest.Call) bool {
		if c.Op == porttest.OpPut && strings.HasPrefix(c.Writes[0].Record.Key.Partition, "waiters#") {
			row = c
		}
		return false
	}
	w.submit("p", "0", "")
	w.check(w.ports.Store.Delete(t.Context(), row.Writes[0].Record.Key, row.Writes[0].Record.Revision))
	w.check(w.Limits.Resume(t.Context(), "pause"))
	w.claim(0)
	w.sweepAfter(7 * time.Hour)
	w.claim(1)
}

func TestACancelledMemberKeepsItsSlotThroughARetryOfItsFanOut(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	fanOut, err := request.FanOut([]byte(`{"tenant_id":"acme","namespace":"n","queue":"q","program":{"id":"p","version":"1"},"items":[0]}`))
	w.check(err)
	submitted, _, err := w.Tasks.SubmitFanOut(t.Context(), tasks.Scope{}, fanOut, "")
	w.check(err)
	w.claim(1)
	w.cancel(submitted.TaskID)
	_, err = w.Tasks.Retry(t.Context(), tasks.Scope{}, submitted.TaskID, task.Retry{RunID: submitted.RunID})
	w.check(err)
	w.sweepAfter(window)
	w.claim(0)
	w.sweepAfter(2 * window)
	w.claim(1)
}
