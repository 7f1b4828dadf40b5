package limits_test

import (
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// runAtRate settles count attempts with the outcome, moving the clock by step whenever none can start. It
// checks that no span holds more than allowed claims, and returns the time from the first claim to the last.
func (w *world) runAtRate(count, allowed int, span, step time.Duration, outcome task.Outcome) time.Duration {
	w.t.Helper()
	var starts []time.Time
	for idle := 0; len(starts) < count; {
		claims := w.claimAll()
		for range claims {
			starts = append(starts, w.now)
		}
		if w.settle(outcome, claims...); len(claims) > 0 {
			idle = 0
		} else if w.now, idle = w.now.Add(step), idle+1; idle > 1000 {
			w.t.Fatalf("nothing starts after %d claims", len(starts))
		}
	}
	for i := allowed; i < len(starts); i++ {
		if gap := starts[i].Sub(starts[i-allowed]); gap <= span {
			w.t.Fatalf("%d claims came within %v", allowed+1, gap)
		}
	}
	return starts[len(starts)-1].Sub(starts[0])
}

func TestABacklogGetsMostOfItsRateFromOneAlarmAndNoSweeper(t *testing.T) {
	w := newWorld(t)
	w.put("api", `{"rate":{"count":150,"per_ms":1000}}`)
	w.submitMany("p", "%d", 600)
	w.succeed(w.claim(150)...)
	if depth := w.depth(); depth.Delayed != 1 {
		t.Errorf("450 waiting tasks have the messages %+v", depth)
	}
	w.now = w.now.Add(time.Second)
	w.claim(0)
	took := w.runAtRate(450, 150, time.Second, 10*time.Millisecond, task.Outcome{Kind: task.OutcomeSucceeded})
	if took > 2500*time.Millisecond {
		t.Errorf("two spans took %v", took)
	}
}

func TestTheRateHoldsWhenTasksRetryAndWhenAnOperatorRetriesThemAll(t *testing.T) {
	w := newWorld(t)
	ids := w.submitMany("p", "%d", 1000)
	w.settle(task.Outcome{Kind: task.OutcomeFailed, Retryable: new(false)}, w.claim(1000)...)
	w.put("api", `{"rate":{"count":100,"per_ms":1000}}`)
	for _, id := range ids {
		_, err := w.Tasks.Retry(t.Context(), tasks.Scope{}, id, task.Retry{RunID: w.get(id).RunID})
		w.check(err)
	}
	w.runAtRate(1100, 100, time.Second, 50*time.Millisecond, task.Outcome{Kind: task.OutcomeFailed})
}

func TestARateOverADayWaitsLongerThanAMessageCan(t *testing.T) {
	w := newWorld(t)
	w.put("daily", `{"rate":{"count":1,"per_ms":86400000}}`)
	w.submitMany("p", "%d", 2)
	w.succeed(w.claim(1)...)
	for range 24 * 12 {
		w.sweepAfter(5 * time.Minute)
		w.claim(0)
	}
	w.now = w.now.Add(2 * time.Second)
	w.claim(1)
}

func TestASweeperWhoseClockIsAheadDoesNotEraseAClaimThatStillCounts(t *testing.T) {
	w := newWorld(t)
	w.put("hourly", `{"rate":{"count":1,"per_ms":3600000}}`)
	w.submit("p", "1", "")
	w.succeed(w.claim(1)...)
	w.sweepAfter(30 * time.Minute)
	w.sweepAfter(30*time.Minute + 80*time.Second)
	w.now = w.now.Add(-90 * time.Second)
	w.submit("p", "2", "")
	w.claim(0)
}

func TestAClaimThatMeetsAnotherWriteOfItsTaskKeepsTheStartThatItCounted(t *testing.T) {
	w := newWorld(t)
	w.put("hourly", `{"rate":{"count":1,"per_ms":3600000}}`)
	id := w.submit("p", "1", "")
	w.fail = func(call porttest.Call) bool {
		if len(call.Writes) == 1 && call.Writes[0].Record.Key.Partition == "task#"+id {
			w.fail = nil
			same, err := w.ports.Store.Get(t.Context(), call.Writes[0].Record.Key)
			w.check(err)
			same.Revision = "another"
			w.check(w.ports.Store.Put(t.Context(), port.Write{Record: same, Expect: call.Writes[0].Expect}))
		}
		return false
	}
	w.claim(1)
}

func TestAHandlerHoldsItsWholeKeyAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.put("api", `{"per":["/data/0"],"concurrency":2}`)
	w.submit("p", `["a"]`, "")
	told := w.claim(1)
	ids := w.submitMany("p", `["a",%d]`, 3) // The first of these is already on its way to a worker.
	w.settle(task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 20_000, HoldLimit: "api"}, told...)
	w.submit("p", `["b"]`, "")
	wantEqual(t, dataOf(w.claim(1)), `["b"]`)
	w.wantHeld(ids[0], "api")
	w.now = w.now.Add(19 * time.Second)
	w.claim(0)
	w.now = w.now.Add(time.Second)
	order, _ := w.drain()
	wantEqual(t, order, `["a",0]`, `["a",1]`, `["a",2]`, `["a"]`)
}

func TestHoldingALimitThatIsGoneStillSnoozes(t *testing.T) {
	w := newWorld(t)
	id := w.submit("p", "0", "")
	w.settle(task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 1000, HoldLimit: "gone"}, w.claim(1)...)
	if got := w.get(id); got.WaitReason != task.WaitSnoozed {
		t.Errorf("the task waits for %q", got.WaitReason)
	}
}
