package api

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

func TestEverySubmissionCaseGivesItsAnswerOverHTTP(t *testing.T) {
	s := start(t)
	s.backend.AnyQueue = new(s.backend.Queues["default"])
	idOfHash := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile("../../../task/testdata/submissions.jsonl"))(t))) {
		var c struct {
			Name, Body, Canonical, SHA256 string
			Refused                       bool
			Pointer                       *string
		}
		if err := json.Unmarshal([]byte(line), &c, json.MatchCaseInsensitiveNames(true)); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			admin := s.caller
			admin.t = t
			reply := admin.post("/v1/tasks", c.Body)
			if c.Refused {
				if problem := reply.wantProblem(task.ErrInvalidInput, ""); c.Pointer != nil {
					wantEqual(t, "pointer", problem.Pointer, *c.Pointer)
				}
				return
			}
			earlier, repeat := idOfHash[c.SHA256]
			got := admin.reread(reply.task(submitStatus(!repeat)))
			wantEqual(t, "hash", got.CanonicalSHA256, c.SHA256)
			wantEqual(t, "is the earlier task", got.TaskID == earlier, repeat)
			if !strings.Contains(c.Canonical, `"data":`+string(got.Data)+`,"namespace":`) {
				t.Errorf("the data came back as %s, which is not that of %s", got.Data, c.Canonical)
			}
			idOfHash[c.SHA256] = got.TaskID
		})
	}
	if len(idOfHash) == 0 {
		t.Error("no case was accepted")
	}
}

func TestARetryInAnotherSpellingIsTheSameTask(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		first := s.submit(submission(`{"rate":0.00001,"id":7}`))
		respelled := `{"data":{"id":7, "rate":1e-5},"program":{"version":"1","id":"echo"},"queue":"default",` + acme + "}"
		wantEqual(t, "task", s.post("/v1/tasks", respelled).task(http.StatusOK).TaskID, first.TaskID)

		s.work(succeeded(`"done"`))
		wantEqual(t, "a late repeat's result", string(s.post("/v1/tasks", respelled).task(http.StatusOK).Result), `"done"`)
		s.wantNothingToClaim()
	})
}

func TestSixtyFourClientsAtOnceMakeOneTaskThatRunsOnce(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		replies := make([]response, 64)
		var clients sync.WaitGroup
		for i := range replies {
			clients.Go(func() { replies[i] = s.post("/v1/tasks", submission("1")) })
		}
		clients.Wait()
		statuses, runs := map[int]int{}, map[string]bool{}
		for _, reply := range replies {
			statuses[reply.status]++
			runs[reply.task(reply.status).RunID] = true
		}
		wantEqual(t, "statuses", fmt.Sprint(statuses), "map[200:63 201:1]")
		wantEqual(t, "runs", len(runs), 1)
		s.claim("default")
		s.wantNothingToClaim()
	})
}

func TestEveryDigitSurvivesTheAPIAndAWorker(t *testing.T) {
	const numbers = `[9007199254740993123,18446744073709551615,-9223372036854775808,1.0]`
	onBothAdapters(t, func(t *testing.T, s *service) {
		submitted := s.submit(submission(numbers))
		claim := s.claim("default")
		s.post("/v1/work/heartbeat", fmt.Sprintf(`{"lease":%q,"checkpoint":%s}`, claim.Lease, claim.Data)).want(http.StatusOK)
		checkpoint := s.reread(submitted).Checkpoint
		s.settle(claim, succeeded(string(claim.Data))).want(http.StatusOK)
		for what, got := range map[string][]byte{
			"reply": submitted.Data, "frame": claim.Dispatch.Input, "checkpoint": checkpoint, "result": s.reread(submitted).Result,
		} {
			wantEqual(t, what, string(got), numbers)
		}
	})
}

func stringOfBytes(size int) string { return `"` + strings.Repeat("x", size-len(`""`)) + `"` }

func TestPayloadsOfExactlyOneMiBWorkAndOneByteMoreIsRefusedByName(t *testing.T) {
	largest, tooLarge := stringOfBytes(task.MaxDataBytes), stringOfBytes(task.MaxDataBytes+1)
	onBothAdapters(t, func(t *testing.T, s *service) {
		wantEqual(t, "pointer", s.post("/v1/tasks", submission(tooLarge)).wantProblem(task.ErrInvalidInput, "1048576").Pointer, "/data")
		submitted := s.submit(submission(largest))
		claim := s.claim("default")
		wantEqual(t, "input label", claim.Dispatch.Labels[task.LabelInput], "stored")
		wantEqual(t, "pointer", s.settle(claim, succeeded(tooLarge)).wantProblem(task.ErrInvalidInput, "1048576").Pointer, "/outcome/result")
		s.settle(claim, succeeded(largest)).want(http.StatusOK)
		ended := s.reread(submitted)
		for what, got := range map[string][]byte{"claimed data": claim.Data, "data": ended.Data, "result": ended.Result} {
			wantEqual(t, what, sha256.Sum256(got), sha256.Sum256([]byte(largest)))
		}
	})
}

func TestAwkwardNamesAreDispatchedAndKeptApart(t *testing.T) {
	const key = "order \uffff"
	onBothAdapters(t, func(t *testing.T, s *service) {
		scopes := [][2]string{{"a#b", "c"}, {"a", "b#c"}, {"a/b", "c"}, {"a", "b/c"}, {"\ufffd", "c"}, {"a&namespace=b +%", "c"}}
		for _, scope := range scopes {
			owner := s.as(task.Grant{Role: task.RoleClient, TenantID: scope[0], Namespace: scope[1]})
			members := `"tenant_id":"` + scope[0] + `","namespace":"` + scope[1] + `","correlation_key":"` + key + `"`
			submitted := owner.with("Idempotency-Key", "same").submit(submissionIn(members, "default", "1"))

			labels := s.work(succeeded("1")).Dispatch.Labels
			wantEqual(t, "scope in the frame", [2]string{labels[task.LabelTenantID], labels[task.LabelNamespace]}, scope)
			wantEqual(t, "key in the frame", labels[task.LabelCorrelationKey], key)
			query := url.Values{"tenant_id": {scope[0]}, "namespace": {scope[1]}, "correlation_key": {key}}
			wantTasks(t, pages[task.Task](owner, "/v1/tasks?"+query.Encode()), submitted)
		}
	})
}

func TestAPutWhoseReplyIsLostMakesOneTaskThatRuns(t *testing.T) {
	for lostReplies, firstStatus := range map[int64]int{1: http.StatusCreated, 100: http.StatusServiceUnavailable} {
		t.Run(fmt.Sprint(lostReplies, " lost"), func(t *testing.T) {
			s := start(t)
			var puts atomic.Int64
			s.intercept(func(call porttest.Call, do func() error) error {
				if err := do(); call.Op != porttest.OpPut || puts.Add(1) > lostReplies {
					return err
				}
				return errCut
			})
			s.post("/v1/tasks", submission("1")).want(firstStatus)
			s.intercept(nil)
			repeat := s.post("/v1/tasks", submission("1")).task(http.StatusOK)

			s.sweepAfter(2 * s.backend.Grace)
			s.work(succeeded("1"))
			s.wantNothingToClaim()
			wantTasks(t, pages[task.Task](s.caller, "/v1/tasks?state=succeeded&"+acmeQuery), repeat)
		})
	}
}

func TestATaskWhoseSendFailsIsAcceptedAndRunsAfterASweep(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		s.intercept(failing(porttest.OpSend, errCut))
		submitted := s.submit(submission("1"))
		s.intercept(nil)
		s.wantNothingToClaim()
		s.sweepAfter(2 * s.backend.Grace)
		wantEqual(t, "claimed task", s.claim("default").Dispatch.WorkflowID, submitted.TaskID)
	})
}

func TestAnIdempotencyKeyNamesOneRequest(t *testing.T) {
	s := start(t)
	keyed := s.with("Idempotency-Key", "nightly 2030-01-31")
	first := keyed.submit(submission("1"))
	wantEqual(t, "repeat", keyed.post("/v1/tasks", submission("1")).task(http.StatusOK).TaskID, first.TaskID)
	keyed.post("/v1/tasks", submission("2")).wantProblem(task.ErrIdempotencyConflict, first.TaskID)
	keyed.post("/v1/tasks?run_at="+s.clock.now().Format(time.RFC3339), submission("1")).wantProblem(task.ErrIdempotencyConflict, "run_at")
	s.with("Idempotency-Key", "nightly 2030-02-01").submit(submission("1"))
	s.submit(submission("1"))
}

func TestATaskWithRunAtWaitsForItsTime(t *testing.T) {
	s := start(t)
	at := s.clock.now().Add(time.Hour).Truncate(time.Second)
	submitted := s.post("/v1/tasks?run_at="+at.Format(time.RFC3339), submission("1")).task(http.StatusCreated)
	wantEqual(t, "wait", submitted.WaitReason, task.WaitRunAt)
	inIndia := at.In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339)
	wantEqual(t, "task", s.post("/v1/tasks?run_at="+url.QueryEscape(inIndia), submission("1")).task(http.StatusOK).TaskID, submitted.TaskID)
	s.post("/v1/tasks?run_at="+inIndia, submission("1")).wantProblem(task.ErrInvalidInput, "%2B")
	s.post("/v1/tasks?run_at=2999-01-01T00:00:00Z", submission("1")).wantProblem(task.ErrInvalidInput, "a year")

	s.wantNothingToClaim()
	s.sweepAfter(time.Hour)
	wantEqual(t, "claimed task", s.claim("default").Dispatch.WorkflowID, submitted.TaskID)
}

func TestATaskThatItsQueueCannotRunIsRefused(t *testing.T) {
	s := start(t)
	s.post("/v1/tasks", submissionIn(acme, "nowhere", "1")).wantProblem(task.ErrUnknownQueue, "nowhere")
	s.post("/v1/tasks", submissionIn(acme, "other", `1,"attempt_timeout_ms":600001`)).wantProblem(task.ErrTimeoutTooLong, "600000")
	s.submit(submissionIn(acme, "other", `1,"attempt_timeout_ms":600000`))
}
