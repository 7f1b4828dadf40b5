package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

func wantTasks(t *testing.T, got []task.Task, want ...task.Task) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b task.Task) bool { return a.TaskID == b.TaskID }) {
		t.Errorf("got the tasks %+v\nwant %+v", got, want)
	}
}

func TestAWorkerFailsSnoozesContinuesAndSucceeds(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		worker := s.as(workerOf("default"))
		submitted := s.as(clientOf("acme")).submit(submission(`"first"`))
		wantEqual(t, "wait", submitted.WaitReason, task.WaitWorker)

		first := worker.claim("default")
		wantEqual(t, "window", first.Dispatch.HeartbeatWindowMS, testWindow.Milliseconds())
		worker.post("/v1/work/heartbeat", fmt.Sprintf(`{"lease":%q,"checkpoint":"\u0000 half"}`, first.Lease)).want(http.StatusOK)
		worker.beat(first).want(http.StatusOK)
		for range 2 {
			worker.settle(first, `{"kind":"failed","error":"try again","retry_after_ms":0}`).want(http.StatusOK)
		}

		second := worker.work(`{"kind":"snoozed","delay_ms":0}`)
		wantEqual(t, "checkpoint", string(second.Checkpoint), `"\u0000 half"`)
		worker.settle(first, succeeded("0")).wantProblem(task.ErrLeaseLost, "")
		wantEqual(t, "attempt after a snooze", worker.work(`{"kind":"continued","data":"second"}`).Dispatch.Attempt, 2)

		last := worker.work(succeeded("42"))
		wantEqual(t, "data", string(last.Data), `"second"`)
		wantEqual(t, "is the first run", last.Dispatch.RunID == submitted.RunID, false)
		wantEqual(t, "result", string(s.reread(submitted).Result), "42")
		var outcomes []task.OutcomeKind
		for _, attempt := range pages[task.Attempt](s.caller, taskPath(submitted)+"/attempts?limit=3") {
			outcomes = append(outcomes, attempt.Outcome)
		}
		wantEqual(t, "history", fmt.Sprint(outcomes), "[succeeded continued snoozed failed]")
	})
}

func TestASilentWorkerLosesItsLease(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		submitted := s.submit(submission(`1,"retry_policy":{"max_attempts":1,"retry_delay_ms":0}`))
		claim := s.claim("default")
		s.sweepAfter(2 * testWindow)
		s.beat(claim).wantProblem(task.ErrLeaseLost, "lost")
		s.settle(claim, succeeded("1")).wantProblem(task.ErrLeaseLost, "lost")
		wantEqual(t, "failure", s.reread(submitted).Error.Code, task.FailureLost)
	})
}

func TestAWorkerIsGivenOnlyTheProgramsThatItNames(t *testing.T) {
	s := start(t)
	submitted := s.submit(submission("1"))
	s.post("/v1/work/claim", `{"queue":"default","programs":[{"id":"echo","version":"2"}]}`).want(http.StatusNoContent)
	wantEqual(t, "wait", s.reread(submitted).WaitReason, task.WaitUnknownProgram)
	s.post("/v1/work/claim", `{"queue":"nowhere"}`).wantProblem(task.ErrUnknownQueue, "nowhere")
}

func TestACancelledTaskStopsItsWorkerAndCanBeRetriedOnce(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		submitted := s.submit(submission("1"))
		claim := s.claim("default")
		retry := fmt.Sprintf(`{"run_id":%q,"program_version":"2"}`, submitted.RunID)
		s.post(taskPath(submitted)+"/retry", retry).wantProblem(task.ErrConflict, "running")
		wantEqual(t, "state", s.post(taskPath(submitted)+"/cancel", "").task(http.StatusOK).State, task.Cancelled)
		s.beat(claim).wantProblem(task.ErrLeaseLost, "cancelled")

		retried := s.post(taskPath(submitted)+"/retry", retry).task(http.StatusOK)
		wantEqual(t, "a repeat's run", s.post(taskPath(submitted)+"/retry", retry).task(http.StatusOK).RunID, retried.RunID)
		wantEqual(t, "version", s.work(succeeded("1")).Dispatch.Labels[task.LabelProgramVersion], "2")
		s.wantNothingToClaim()
	})
}

func TestWaitHoldsTheReplyUntilTheTaskEnds(t *testing.T) {
	s := start(t)
	submitted := s.submit(submission("1"))
	wantEqual(t, "state when the time is up", s.get(taskPath(submitted)+"?wait=1ms").task(http.StatusOK).State, task.Queued)

	looked, held := make(chan struct{}), make(chan response)
	signal := sync.OnceFunc(func() { close(looked) })
	s.intercept(func(_ porttest.Call, do func() error) error {
		defer signal()
		return do()
	})
	go func() { held <- s.get(taskPath(submitted) + "?wait=20s") }()
	<-looked
	s.work(succeeded("2"))
	wantEqual(t, "result", string((<-held).task(http.StatusOK).Result), "2")
}

func batch(items ...string) string { return `{"items":[` + strings.Join(items, ",") + "]}" }

func item(submission string) string { return `{"task":` + submission + "}" }

func TestEachItemOfABatchIsAnsweredByItself(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		client := s.as(clientOf("acme"))
		client.sloppy = true
		results := bodyOf[batchReply](client.post("/v1/tasks/batch", batch(
			item(submission("1")),
			item(submission(`2,"colour":"red"`)),
			item(submission("1")),
			item(submissionIn(`"tenant_id":"globex","namespace":"billing"`, "default", "3")),
			item(submissionIn(acme, "nowhere", "4")),
			item(submission(`5`)+`,"idempotency_key":"k"`),
			item(submission(`6`)+`,"idempotency_key":"k"`),
		)), http.StatusOK).Items
		var statuses []int
		for _, result := range results {
			statuses = append(statuses, result.Status)
		}
		if got := fmt.Sprint(statuses); got != "[201 400 200 403 422 201 409]" {
			t.Fatalf("got the statuses %s", got)
		}
		for i, pointer := range map[int]string{1: "/items/1/task/colour", 3: "/items/3", 4: "/items/4/task/queue", 6: "/items/6"} {
			wantEqual(t, "pointer", results[i].Problem.Pointer, pointer)
		}
		wantEqual(t, "payload", string(results[0].Task.Data), "")
		ran := []string{string(s.work(succeeded("0")).Data), string(s.work(succeeded("0")).Data)}
		wantEqual(t, "what ran", fmt.Sprint(slices.Sorted(slices.Values(ran))), "[1 5]")
		s.wantNothingToClaim()
	})
}

func TestABatchHoldsFiveHundredItemsAndNoMore(t *testing.T) {
	s := start(t)
	var items []string
	for i := range task.MaxBatchItems + 1 {
		items = append(items, item(submission(fmt.Sprint(i))+`,"run_at":"`+s.clock.now().Format(time.RFC3339)+`"`))
	}
	s.post("/v1/tasks/batch", batch(items...)).wantProblem(task.ErrInvalidInput, "at most 500")
	wantTasks(t, pages[task.Task](s.caller, "/v1/tasks?"+acmeQuery))
	results := bodyOf[batchReply](s.post("/v1/tasks/batch", batch(items[1:]...)), http.StatusOK).Items
	wantEqual(t, "answers", len(results), task.MaxBatchItems)
	wantEqual(t, "listed", len(pages[task.Task](s.caller, "/v1/tasks?"+acmeQuery)), task.MaxBatchItems)
}

func TestListsAreNewestFirstAndFilterByStateQueueAndKey(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		failed := s.submit(submission(`1,"correlation_key":"order 7"`))
		s.work(failedForGood)
		foreign := s.submit(submissionIn(`"tenant_id":"globex","namespace":"billing"`, "default", "2"))
		s.work(failedForGood)
		emptyKey := s.submit(submission(`3,"correlation_key":""`))
		elsewhere := s.submit(submissionIn(acme, "other", `4,"correlation_key":"order 7"`))

		for query, want := range map[string][]task.Task{
			acmeQuery:                                           {elsewhere, emptyKey, failed},
			acmeQuery + "&state=failed":                         {failed},
			acmeQuery + "&state=running":                        {},
			acmeQuery + "&queue=other":                          {elsewhere},
			acmeQuery + "&correlation_key=order+7":              {elsewhere, failed},
			acmeQuery + "&correlation_key=order+7&state=queued": {elsewhere},
			acmeQuery + "&correlation_key=":                     {emptyKey},
			"state=failed":                                      {foreign, failed},
		} {
			wantTasks(t, pages[task.Task](s.caller, "/v1/tasks?limit=2&"+query), want...)
		}
	})
}

func TestQueuesShowTheirBacklogAndAWorkerSeesOnlyItsOwn(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		s.submit(submission("1"))
		s.submit(submission("2"))
		s.submit(submissionIn(acme, "other", "3"))
		backlogs := func(c caller) string {
			counts := map[string]int64{}
			for _, queue := range pages[task.QueueStats](c, "/v1/queues") {
				counts[queue.Queue] = queue.Backlog
			}
			return fmt.Sprint(counts)
		}
		wantEqual(t, "an admin's", backlogs(s.caller), "map[default:2 other:1]")
		wantEqual(t, "a worker's", backlogs(s.as(workerOf("other"))), "map[other:1]")
	})
}
