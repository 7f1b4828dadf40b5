package tasks_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func (w *world) tryStore(c *tasks.Claimed, entries string) ([]task.Step, error) {
	body, err := request.Steps([]byte(`{"lease":"l","steps":[` + entries + `]}`))
	if err != nil {
		return nil, err
	}
	return w.StoreSteps(w.ctx, c.Held, body.Steps)
}

// store stores entries that are written as JSON, and spells the reply.
func (w *world) store(c *tasks.Claimed, entries string) string {
	w.t.Helper()
	stored, err := w.tryStore(c, entries)
	w.ok(err)
	return spell(stored)
}

// spell writes each step as its name and its result, its error's code, or a question mark.
func spell(steps []task.Step) string {
	var words []string
	for _, step := range steps {
		outcome := cmp.Or(string(step.Result), "?")
		if step.Error != nil {
			outcome = string(step.Error.Code)
		}
		words = append(words, step.Name+"="+outcome)
	}
	return strings.Join(words, " ")
}

func (w *world) steps(id string) []task.Step {
	w.t.Helper()
	all, _ := pages(w, 0, func(p tasks.Paging) (request.Page[task.Step], error) { return w.process().Steps(w.ctx, acme, id, p) })
	return all
}

func (w *world) suspend(c *tasks.Claimed, names ...string) {
	w.t.Helper()
	w.settle(c, task.Outcome{Kind: task.OutcomeSuspended, Steps: names})
}

func (w *world) signal(id, name, data, key string) error {
	return w.Signal(w.ctx, acme, id, task.Signal{Name: name, Data: json.RawMessage(data)}, key)
}

// starting is an entry whose field, call or undo, starts a task with the entry's name as its data.
func starting(field, name string) string {
	return fmt.Sprintf(`{"name":%q,%q:{"program":{"id":%[2]q,"version":"1"},"data":%[1]q}}`, name, field)
}

// many returns count entries, made by putting each number from first on into the pattern.
func many(pattern string, first, count int) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = strings.ReplaceAll(pattern, "#", strconv.Itoa(first+i))
	}
	return strings.Join(entries, ",")
}

func TestAStoredStepComesBackWholeAndTheFirstEntryStands(t *testing.T) {
	everywhere(t, func(w *world) {
		w.submit(`1`)
		first, large := w.claim(), text(task.MaxDataBytes, "r")
		want := "a=9223372036854775807 b=null c=" + large + " d=failed"
		equal(w.t, "the reply", w.store(first, `{"name":"a","result":9223372036854775807},{"name":"b","result":null},
			{"name":"c","result":`+large+`},{"name":"d","error":"no"}`), want)
		equal(w.t, "a repeat", w.store(first, `{"name":"d","result":1},{"name":"a","error":"no"}`), "d=failed a=9223372036854775807")
		_, err := w.tryStore(first, `{"name":"e","result":1},{"name":"a","sleep_ms":1}`)
		w.refused(err, task.ErrConflict)

		w.pass(window)
		w.advance(5 * time.Second)
		_, err = w.tryStore(first, starting("call", "stale"))
		w.refused(err, task.ErrLeaseLost)
		w.Service = w.process()
		equal(w.t, "the next claim's steps", spell(w.claim().Steps), want)
	})
}

func TestBadStepsAreRefusedWithTheirPointerAndStoreNothing(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	for entry, pointer := range map[string]string{
		`{"name":"x"}`:                           "/steps/1",
		`{"name":"x","result":1,"sleep_ms":1}`:   "/steps/1",
		`{"name":"","result":1}`:                 "/steps/1/name",
		`{"name":"x","sleep_ms":31622400001}`:    "/steps/1/sleep_ms",
		`{"name":"x","result":1,"timeout_ms":1}`: "/steps/1/timeout_ms",
		`{"name":"x","any":["good","x"]}`:        "/steps/1/any/1",
		`{"name":"x","withdraw":"y"}`:            "/steps/1/withdraw",
		`{"name":"x","call":{"program":{"id":"p","version":"1"},"data":1,"queue":"none"}}`: "/steps/1/call/queue",
	} {
		_, err := w.tryStore(c, starting("call", "good")+","+entry)
		if problem, _ := errors.AsType[*task.Problem](err); problem == nil || problem.Pointer != pointer {
			t.Errorf("%s gives %v, want the pointer %s", entry, err, pointer)
		}
	}
	w.refused(w.trySettle(c, task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{"x"}}), task.ErrInvalidInput)
	equal(t, "steps and messages", len(w.steps(id))+len(w.frames()), 0)
}

func TestStepsAndSignalsAreRefusedAtFormat1(t *testing.T) {
	w := inMemory(t)
	w.backend.Format = 1
	id := w.submit(`1`)
	_, err := w.tryStore(w.claim(), `{"name":"a","result":1}`)
	w.refused(err, task.ErrFormatTooOld)
	w.refused(w.signal(id, "go", `1`, ""), task.ErrFormatTooOld)
	equal(t, "the record's format", w.record(id).Value[0], 1)
}

func TestEachStepHasTheWholeBudgetOfAttempts(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`, attempts(2, 0))
	w.settle(w.claim(), failure)
	for _, entry := range []string{`{"name":"a","result":1}`, `{"name":"b","result":1}`, `{"name":"b","result":1}`} {
		c := w.claim()
		w.store(c, entry)
		w.settle(c, failure)
	}
	w.expect(id, task.Failed, 2)
}

func TestASleepHoldsNoLeaseAndEndsOnTime(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(1, 0))
		w.settle(w.claim(), task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{"long"}, Store: []task.StepEntry{
			{Name: "short", SleepMS: new(int64(1000))}, {Name: "long", SleepMS: new((72 * time.Hour).Milliseconds())},
		}})
		got := w.expect(id, task.Waiting, 1)
		equal(w.t, "the wait", fmt.Sprint(got.WaitReason, got.WaitingFor, got.WaitUntil.Sub(got.WaitingSince)), "sleep[long] 72h0m0s")
		w.advance(time.Second)
		equal(w.t, "claims after the other sleep", len(w.claims()), 0)
		equal(w.t, "records swept while it sleeps", w.pass(71*time.Hour).Visited, 0)
		w.pass(time.Hour - 2*time.Second)
		equal(w.t, "early claims", len(w.claims()), 0)
		w.advance(time.Second)
		w.expect(id, task.Queued, 1)
		equal(w.t, "the steps", spell(w.claim().Steps), "short=null long=null")
	})
}

func TestALongRunKeepsItsRecordSmallUpToItsLimits(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	id := w.submit(`1`)
	c := w.claim()
	for first := 0; first < task.MaxSteps; first += 100 {
		w.store(c, many(`{"name":"s#","result":#}`, first, 100))
	}
	w.Service = w.process()
	equal(t, "a repeat", w.store(c, `{"name":"s7","result":0}`), "s7=7")
	_, err := w.tryStore(c, `{"name":"more","result":0}`)
	w.refused(err, task.ErrTooLarge)
	equal(t, "a small record", len(w.record(id).Value) < 2048, true)

	w.settle(c, task.Outcome{Kind: task.OutcomeSnoozed})
	c = w.claim()
	rest, err := w.LeaseSteps(w.ctx, c.Held, id, tasks.Paging{Cursor: c.StepsCursor, Limit: 1})
	w.ok(err)
	equal(t, "the step after the claim's", spell(rest.Items), fmt.Sprintf("s%d=%[1]d", len(c.Steps)))

	w.settle(c, task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`2`)})
	c = w.claim()
	for first := 0; first < task.MaxPendingSteps; first += 100 {
		w.store(c, many(`{"name":"s#","signal":"never"}`, first, 100))
	}
	_, err = w.tryStore(c, `{"name":"more","sleep_ms":1}`)
	w.refused(err, task.ErrTooLarge)
	w.settle(c, success(`1`))
	w.pass(retention)
	equal(t, "what remains after the retention period", w.remains(), 1) // The format's record.
}

func TestARunsResultsAreRefusedPast64MiB(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	c, result := w.claim(), json.RawMessage(text(task.MaxDataBytes, "r"))
	for i := range 64 {
		_, err := w.StoreSteps(w.ctx, c.Held, []task.StepEntry{{Name: strconv.Itoa(i), Result: result}})
		w.ok(err)
	}
	_, err := w.tryStore(c, `{"name":"more","result":1}`)
	w.refused(err, task.ErrTooLarge)
}

func TestDamageToAStepFailsOnlyItsTask(t *testing.T) {
	w := inMemory(t)
	var ids []string
	for i := range 3 {
		ids = append(ids, w.submit(strconv.Itoa(i)))
		c := w.claim()
		w.store(c, many(`{"name":"s#","result":#}`, 0, 20))
		w.store(c, `{"name":"large","result":`+text(5000, "r")+`}`)
		w.settle(c, task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 1000})
	}
	w.damage(ids[0], damages["a digit changed"])
	for key := range w.written {
		if strings.HasSuffix(key.Partition, ids[1]) && strings.Contains(key.Sort, "#s#") {
			page, err := w.raw.Store.Get(w.ctx, key)
			w.ok(err)
			w.rewrite(page, page.Value[:50])
		}
	}
	w.Service = w.process()
	w.advance(time.Second)
	equal(t, "executions", w.work(echoData), 1)
	for _, id := range ids[:2] {
		equal(t, "the failure", w.get(id).Error.Code, task.FailurePayloadMissing)
	}
	equal(t, "needs_fresh_retry", w.get(ids[1]).NeedsFreshRetry, true)
	w.refused(w.retry(ids[1], task.Retry{}), task.ErrConflict)
	w.ok(w.retry(ids[1], task.Retry{Fresh: true}))
}

func TestAFanOutStepRunsBesideItsTaskAndIsRetriedWithIt(t *testing.T) {
	everywhere(t, func(w *world) {
		const fanOut = `{"name":"f#","fan_out":{"program":{"id":"member","version":"1"},"items":[1,2],"mode":"all_settled"}}`
		id := w.submit(`1`)
		c := w.claim()
		w.store(c, many(fanOut, 1, 1))
		_, err := w.tryStore(c, many(fanOut, 2, 1))
		w.refused(err, task.ErrConflict)
		w.work(echoData)
		w.store(c, many(fanOut, 2, 1))
		w.suspend(c, "f2")
		equal(w.t, "the wait", w.get(id).WaitReason, task.WaitMembers)
		for _, member := range w.claims() {
			w.settle(member, failing("2")(member))
		}
		c = w.claim()
		equal(w.t, "the counts", strings.Contains(string(c.Steps[1].Result), `"succeeded":1,"failed":1`) && c.FanOut == nil, true)
		page, err := w.LeaseMembers(w.ctx, c.Held, id, tasks.MemberFilter{Step: "f1", State: task.Succeeded}, tasks.Paging{})
		w.ok(err)
		equal(w.t, "the first fan-out's successes", len(page.Items), 2)

		w.settle(c, permanent)
		w.ok(w.retry(id, task.Retry{}))
		claims := w.claims()
		equal(w.t, "what runs again", fmt.Sprintf("%d %s", len(claims), claims[1].Data), "2 2")
	})
}

func TestAMemberKeepsItsSlotWhileItWaitsAndItsStepsThroughARetry(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.fanOut(task.FanOut{Items: numbers(2), MaxConcurrency: 1})
		member := w.claim()
		_, err := w.tryStore(member, `{"name":"a","signal":"go"}`)
		w.refused(err, task.ErrInvalidInput)
		w.store(member, `{"name":"a","result":1},`+starting("call", "b"))
		w.suspend(member, "b")
		equal(w.t, "the members", w.states(id), "wq")
		child := w.claim()
		w.settle(child, permanent)
		w.settle(w.claim(), permanent)

		w.ok(w.retry(id, task.Retry{}))
		for _, c := range w.claims() {
			if c.Dispatch.WorkflowID == child.Dispatch.WorkflowID {
				w.settle(c, success(`2`))
			} else {
				member = c
			}
		}
		w.suspend(member, "b")
		equal(w.t, "the steps", w.store(w.claim(), `{"name":"a","result":0},`+starting("call", "b")), "a=1 b=2")
	})
}
