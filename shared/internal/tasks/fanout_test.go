package tasks_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func fanOutOf(f task.FanOut) task.Outcome {
	f.Program = task.Program{ID: "member", Version: "1"}
	return task.Outcome{Kind: task.OutcomeFanOut, FanOut: &f, Checkpoint: json.RawMessage(`"step"`)}
}

// counts spells pending, active, succeeded, failed and cancelled.
func (w *world) counts(id string) string {
	w.t.Helper()
	f := w.get(id).FanOut
	return fmt.Sprint(f.Pending, f.Active, f.Succeeded, f.Failed, f.Cancelled)
}

// states spells each member's state by its first letter.
func (w *world) states(id string) (letters string) {
	w.t.Helper()
	for _, member := range w.members(id, "") {
		letters += string(member.State[0])
	}
	return letters
}

func failing(data ...string) func(*tasks.Claimed) task.Outcome {
	return func(c *tasks.Claimed) task.Outcome {
		if slices.Contains(data, string(c.Data)) {
			return permanent
		}
		return echoData(c)
	}
}

func TestAHandlersFanOutJoinsOnceHoweverOftenMembersReport(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`"parent"`, attempts(2, 0))
		w.settle(w.claim(), failure)
		parent := w.claim()
		for range 2 {
			w.settle(parent, fanOutOf(task.FanOut{Items: []json.RawMessage{[]byte(`7`), []byte(`7`), []byte(`8`)}}))
		}
		equal(w.t, "the wait reason", w.expect(id, task.Waiting, 2).WaitReason, task.WaitMembers)
		for i, member := range w.claims() {
			equal(w.t, "the member's ordinal", member.Dispatch.Ordinal, uint64(i+1))
			equal(w.t, "the member's owner", member.Dispatch.WorkflowID+member.Dispatch.ActivityType, id+"member")
			w.refused(w.trySettle(member, task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`1`)}), task.ErrInvalidInput)
			w.settle(member, echoData(member))
			w.settle(member, echoData(member))
		}
		joined := w.accept(w.frame())
		equal(w.t, "the ordinal and attempt", fmt.Sprint(joined.Dispatch.Ordinal, joined.Dispatch.Attempt), "4 1")
		equal(w.t, "the join", fmt.Sprintf("%s %s %d", joined.Checkpoint, joined.FanOut.State, joined.FanOut.Succeeded), `"step" succeeded 3`)
		page, err := w.LeaseMembers(w.ctx, joined.Held, id, tasks.MemberFilter{}, tasks.Paging{})
		w.ok(err)
		equal(w.t, "the last result", string(page.Items[2].Result), "8")
		_, err = w.LeaseMembers(w.ctx, parent.Held, id, tasks.MemberFilter{}, tasks.Paging{})
		w.refused(err, task.ErrLeaseLost)

		w.settle(joined, fanOutOf(task.FanOut{Items: numbers(1)}))
		equal(w.t, "the next fan-out's ordinal", w.claim().Dispatch.Ordinal, 5)
	})
}

func TestAnOldRunChangesNothingAfterContinueAsNew(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`"first"`)
		oldFrame := w.frame()
		w.settle(w.accept(oldFrame), fanOutOf(task.FanOut{Items: numbers(2), Mode: task.Race}))
		oldMembers := w.claims()
		w.settle(oldMembers[0], success(`1`))
		w.settle(w.claim(), task.Outcome{Kind: task.OutcomeContinued, Data: json.RawMessage(`"second"`)})

		equal(w.t, "a claim for the old run's ordinal 0", w.accept(oldFrame), nil)
		next := w.claim()
		got := fmt.Sprintf("%s %q %d %v", next.Data, next.Checkpoint, next.Dispatch.Ordinal, next.FanOut)
		equal(w.t, "the new run", got, `"second" "" 0 <nil>`)
		w.settle(next, fanOutOf(task.FanOut{Items: numbers(2)}))
		w.refused(w.trySettle(oldMembers[1], success(`"stale"`)), task.ErrLeaseLost)
		equal(w.t, "a claim for the old run's ordinal 2", w.accept(oldMembers[1].Dispatch), nil)
		equal(w.t, "the counts", w.counts(id), "0 2 0 0 0")
	})
}

func TestResultsFarOver6MBAreReadByPageInOrder(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.fanOut(task.FanOut{Items: numbers(10)})
		w.work(func(c *tasks.Claimed) task.Outcome { return success(text(task.MaxDataBytes, string(c.Data))) })
		members, count := pages(w, 0, func(p tasks.Paging) (request.Page[task.Member], error) {
			return w.Members(w.ctx, acme, id, tasks.MemberFilter{}, p)
		})
		equal(w.t, "pages and members", [2]int{count, len(members)}, [2]int{5, 10})
		for i, member := range members {
			equal(w.t, "the result", string(member.Result), text(task.MaxDataBytes, strconv.Itoa(i)))
		}
	})
}

func TestCancellingWhileMembersStartStopsThemAndTheRestNeverStart(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.fanOut(task.FanOut{Items: numbers(6), MaxConcurrency: 2})
		running := w.claims()
		// The cancel comes after member 2 has its slot, and before it has a record.
		w.before(func(call porttest.Call) bool {
			return call.Op == porttest.OpPut && strings.HasSuffix(call.Keys[0].Partition, "#2")
		}, func() {
			_, err := w.process().Cancel(w.ctx, acme, id)
			w.ok(err)
		})
		w.settle(running[0], success(`0`))
		w.refused(w.Heartbeat(w.ctx, running[1].Held, nil), task.ErrLeaseLost)
		w.pass(7 * time.Hour)
		equal(w.t, "messages", len(w.frames()), 0)
		equal(w.t, "the members", w.states(id), "sccccc")
		equal(w.t, "the counts", w.counts(id), "0 0 1 0 5")
		equal(w.t, "the fan-out's state", w.expect(id, task.Cancelled, 0).FanOut.State, task.Cancelled)
	})
}

func TestASlowMemberHoldsOnlyItsOwnSlot(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.fanOut(task.FanOut{Items: numbers(17), MaxConcurrency: 5})
		claims := w.claims()
		equal(w.t, "the counts at first", w.counts(id), "12 5 0 0 0")
		equal(w.t, "the last member's wait", w.members(id, task.Queued)[11].WaitReason, task.WaitConcurrency)
		slow := claims[0]
		for claims = claims[1:]; len(claims) > 0; claims = w.claims() {
			equal(w.t, "members beside the slow one", len(claims), 4)
			for _, c := range claims {
				w.settle(c, echoData(c))
			}
		}
		equal(w.t, "the counts", w.counts(id), "0 1 16 0 0")
		w.settle(slow, echoData(slow))
		w.expect(id, task.Succeeded, 0)
	})
}

func TestEachModeDecidesAsItShould(t *testing.T) {
	for name, c := range map[string]struct {
		fanOut  task.FanOut
		failing []string
		state   task.State
		members string
	}{
		"all with no failure":      {task.FanOut{}, nil, task.Succeeded, "sssss"},
		"all with one failure":     {task.FanOut{}, []string{"1"}, task.Failed, "sfccc"},
		"all at max_failures":      {task.FanOut{MaxFailures: 2}, []string{"0", "2"}, task.Succeeded, "fsfss"},
		"all past max_failures":    {task.FanOut{MaxFailures: 2}, []string{"0", "2", "3"}, task.Failed, "fsffc"},
		"all_settled":              {task.FanOut{Mode: task.AllSettled}, []string{"0", "4"}, task.Succeeded, "fsssf"},
		"a race won":               {task.FanOut{Mode: task.Race}, nil, task.Succeeded, "scccc"},
		"a race that ends in loss": {task.FanOut{Mode: task.Race}, []string{"0"}, task.Failed, "fcccc"},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				c.fanOut.Items, c.fanOut.MaxConcurrency = numbers(5), 1
				id := w.fanOut(c.fanOut)
				w.work(failing(c.failing...))
				w.expect(id, c.state, 0)
				equal(w.t, "the members", w.states(id), c.members)
			})
		})
	}
}

func TestARetryRunsOnlyTheMembersThatDidNotSucceed(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.fanOut(task.FanOut{Items: numbers(20), Mode: task.AllSettled})
		w.work(failing("3", "18"))
		equal(w.t, "failed members", len(w.members(id, task.Failed)), 2)
		_, err := w.Retry(w.ctx, acme, id, task.Retry{RunID: w.get(id).RunID, ProgramVersion: "2"})
		w.ok(err)
		equal(w.t, "the counts", w.counts(id), "0 2 18 0 0")
		equal(w.t, "executions", w.work(func(c *tasks.Claimed) task.Outcome { return success(c.Dispatch.Labels[task.LabelProgramVersion]) }), 2)
		members := w.members(id, task.Succeeded)
		equal(w.t, "the results", fmt.Sprintf("%s %s %s", members[3].Result, members[4].Result, members[18].Result), "2 4 2")
		_, err = w.Retry(w.ctx, acme, id, task.Retry{RunID: w.expect(id, task.Succeeded, 0).RunID})
		w.refused(err, task.ErrConflict)
	})
}

func TestARetryGetsPastThousandsOfSuccessesInOneLane(t *testing.T) {
	w := inMemory(t)
	id := w.fanOut(task.FanOut{Items: numbers(3000), MaxConcurrency: 4})
	w.work(failing("2999"))
	w.setFault(func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpGetMany {
			w.advance(time.Second) // The request runs out of time, and the sweeper goes on.
		}
		return do()
	})
	_, err := w.Retry(w.ctx, acme, id, task.Retry{RunID: w.get(id).RunID})
	w.ok(err)
	equal(t, "messages after the request", len(w.frames()), 0)
	w.pass(0)
	w.pass(0)
	equal(t, "executions", w.work(echoData), 1)
	equal(t, "the counts", w.counts(id), "0 0 3000 0 0")
}

func TestPagingDoesNotChangeAFanOutAndABadPageIsRefusedByPosition(t *testing.T) {
	everywhere(t, func(w *world) {
		var uploaded []string
		for items := range slices.Chunk(numbers(10), 1) {
			page, err := w.UploadItems(w.ctx, tasks.Scope{}, items)
			w.ok(err)
			uploaded = append(uploaded, page.Page)
		}
		_, _, err := w.SubmitFanOut(w.ctx, tasks.Scope{}, w.fanOutRequest(task.FanOut{Pages: append(uploaded[:9:9], "../x")}), "")
		equal(w.t, "the refusal names the page", strings.Contains(fmt.Sprint(err), `"/pages/9"`), true)
		equal(w.t, "messages after the refusal", len(w.frames()), 0)

		id := w.fanOut(task.FanOut{Pages: uploaded})
		equal(w.t, "the id with the items inline", w.fanOut(task.FanOut{Items: numbers(10)}), id)
		w.pass(25 * time.Hour)
		equal(w.t, "executions", w.work(echoData), 10)
		equal(w.t, "the last result", string(w.members(id, "")[9].Result), "9")
	})
}

func TestPagesOfOver100000ItemsAreRefusedBeforeAnyMemberStarts(t *testing.T) {
	w := inMemory(t)
	half, err := w.UploadItems(w.ctx, tasks.Scope{}, numbers(50_000))
	w.ok(err)
	other, err := w.UploadItems(w.ctx, tasks.Scope{}, numbers(50_000))
	w.ok(err)
	one, err := w.UploadItems(w.ctx, tasks.Scope{}, numbers(1))
	w.ok(err)
	_, _, err = w.SubmitFanOut(w.ctx, tasks.Scope{}, w.fanOutRequest(task.FanOut{Pages: []string{half.Page, other.Page, one.Page}}), "")
	equal(t, "the refusal names the page", strings.Contains(fmt.Sprint(err), `"/pages/2"`), true)
	equal(t, "messages", len(w.frames()), 0)
	equal(t, "the counts at the limit", w.counts(w.fanOut(task.FanOut{Pages: []string{half.Page, other.Page}})), "99000 1000 0 0 0")
}

func TestAMemberCostsAtMost10WriteUnitsAndTheParentsWritesDoNotGrow(t *testing.T) {
	t.Parallel()
	parentWrites := func(count int) (writes int) {
		w := inMemory(t)
		w.setFault(func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpPut && strings.HasPrefix(call.Keys[0].Partition, "task#") {
				writes++
			}
			return do()
		})
		items := slices.Repeat([]json.RawMessage{json.RawMessage(text(100, "i"))}, count)
		id := w.fanOut(task.FanOut{Items: items})
		w.work(echoData)
		w.expect(id, task.Succeeded, 0)
		units := float64(w.usage.Counts().WriteUnits) / float64(count)
		if t.Logf("%d members: %.2f write units each, and %d writes to the parent", count, units, writes); units > 10 {
			t.Errorf("a member costs %.2f write units", units)
		}
		return writes
	}
	equal(t, "the parent's writes with ten times the members", parentWrites(10_000), parentWrites(1000))
}
