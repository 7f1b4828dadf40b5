package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	privateStep = `{"name":"charge","result":` + private + `}`
	refundStep  = `{"name":"refund","undo":{` + echo + `,"data":` + private + `},"reverses":"charge"}`
)

func init() {
	maps.Copy(accessRules, map[string]accessRule{
		"POST /v1/work/steps": {admitted: ownWorkers, prepare: func(s *service) preparedRequest {
			return underLease(`"steps":[` + privateStep + `]`)(s.allowSteps())
		}},
		"GET /v1/tasks/{id}/steps": {
			admitted: slices.Concat(ownReaders, ownWorkers),
			blind:    foreignReaders,
			prepare: func(s *service) preparedRequest {
				running, claim := s.runWithSteps(privateStep)
				return preparedRequest{id: running.TaskID, lease: claim.Lease}
			},
		},
		"POST /v1/tasks/{id}/signals": {admitted: ownWriters, blind: foreignWriters, prepare: func(s *service) preparedRequest {
			return preparedRequest{id: aQueuedTask(s.allowSteps()).id, body: `{"name":"go"}`}
		}},
		"POST /v1/tasks/{id}/undo": {admitted: ownWriters, blind: foreignWriters, prepare: func(s *service) preparedRequest {
			held, claim := s.runWithSteps(refundStep)
			s.settle(claim, failedForGood).want(http.StatusOK)
			return preparedRequest{id: held.TaskID}
		}},
	})
}

// allowSteps raises the deployment's format, as another process would.
func (s *service) allowSteps() *service {
	s.t.Helper()
	if err := durable.New(durable.Config{Ports: s.backend.Ports, Format: 2}).RaiseFormat(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (c caller) storeSteps(claim task.Claim, entries ...string) response {
	c.t.Helper()
	return c.post("/v1/work/steps", fmt.Sprintf(`{"lease":%q,"steps":[%s]}`, claim.Lease, strings.Join(entries, ",")))
}

// runWithSteps submits a task, claims it and stores steps.
func (s *service) runWithSteps(entries ...string) (task.Task, task.Claim) {
	s.t.Helper()
	submitted := s.allowSteps().submit(submission(private))
	claim := s.claim("default")
	s.storeSteps(claim, entries...).want(http.StatusOK)
	return submitted, claim
}

func TestAWorkflowUsesEveryKindOfStepOverHTTP(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		order := s.allowSteps().with("Idempotency-Key", "order-1042").submit(submission("1"))
		claim := s.claim("default")
		elsewhere := `{` + echo + `,"data":2,"queue":"other"`
		stored := bodyOf[request.StepsReply](s.storeSteps(claim, refundStep, privateStep,
			`{"name":"declined","error":"no"}`, `{"name":"nap","sleep_ms":60000}`, `{"name":"answer","signal":"approval","timeout_ms":60000}`,
			`{"name":"child","call":`+elsewhere+`}}`, `{"name":"mail","call":`+elsewhere+`,"detached":true}}`,
			`{"name":"each","fan_out":{`+echo+`,"queue":"other","items":[1]}}`, `{"name":"drop","withdraw":"child"}`,
		), http.StatusOK)
		wantEqual(t, "steps", len(stored.Steps), 9)
		s.settle(claim, `{"kind":"suspended","steps":["race"],"store":[{"name":"race","any":["nap","answer"]}]}`).want(http.StatusOK)

		found := pages[task.Task](s.caller, "/v1/tasks?"+acmeQuery+"&idempotency_key=order-1042")
		wantEqual(t, "the wait", fmt.Sprintf("%d %s %s", len(found), found[0].WaitReason, found[0].WaitingFor), "1 signal [race]")
		sender := s.with("Idempotency-Key", "click-1")
		for range 2 {
			sender.post(taskPath(order)+"/signals", `{"name":"approval","data":{"granted":true}}`).want(http.StatusAccepted)
		}
		sender.post(taskPath(order)+"/signals", `{"name":"approval"}`).wantProblem(task.ErrIdempotencyConflict, "different signal")
		wantEqual(t, "unused signals", s.reread(order).UnusedSignals, 0)

		claim = s.claim("default")
		var outcomes []string
		for _, step := range pages[task.Step](s.caller, taskPath(order)+"/steps?limit=3") {
			outcomes = append(outcomes, step.Name+":"+string(step.State))
		}
		wantEqual(t, "steps", strings.Join(outcomes, " "), "refund:succeeded charge:succeeded declined:failed nap:pending answer:succeeded "+
			"child:failed mail:succeeded each:pending drop:succeeded race:succeeded")
		wantEqual(t, "the winner in the claim", string(claim.Steps[9].Result), `"answer"`)
		wantEqual(t, "members", len(pages[task.Member](s.caller, taskPath(order)+"/members?step=each")), 1)

		s.settle(claim, failedForGood).want(http.StatusOK)
		s.post(taskPath(order)+"/signals", `{"name":"approval"}`).wantProblem(task.ErrConflict, "has ended")
		wantEqual(t, "undo", s.reread(order).Undo, task.UndoHeld)
		wantEqual(t, "undo", s.post(taskPath(order)+"/undo", "").task(http.StatusOK).Undo, task.UndoRunning)
		wantEqual(t, "what the refund reverses", string(s.claim("default").Reverses.Result), private)
	})
}

func TestBadStepsAndSignalsAreRefusedWithTheirPointerAndStoreNothing(t *testing.T) {
	s := start(t)
	running, claim := s.runWithSteps(privateStep)
	for _, bad := range []struct {
		entry   string
		code    task.Code
		pointer string
	}{
		{`{"result":1}`, task.ErrInvalidInput, "/name"},
		{`{"name":"","result":1}`, task.ErrInvalidInput, "/name"},
		{`{"name":"x"}`, task.ErrInvalidInput, ""},
		{`{"name":"x","result":1,"sleep_ms":1}`, task.ErrInvalidInput, ""},
		{`{"name":"x","sleep":1}`, task.ErrInvalidInput, "/sleep"},
		{`{"name":"x","sleep_ms":-1}`, task.ErrInvalidInput, "/sleep_ms"},
		{`{"name":"x","sleep_ms":1,"timeout_ms":1}`, task.ErrInvalidInput, "/timeout_ms"},
		{`{"name":"x","result":"` + strings.Repeat("x", task.MaxDataBytes) + `"}`, task.ErrInvalidInput, "/result"},
		{`{"name":"x","call":{` + echo + `}}`, task.ErrInvalidInput, "/call/data"},
		{`{"name":"x","call":{` + echo + `,"data":1,"queue":"nowhere"}}`, task.ErrUnknownQueue, "/call/queue"},
		{`{"name":"x","call":{` + echo + `,"data":1,"tenant_id":"globex"}}`, task.ErrInvalidInput, "/call/tenant_id"},
		{`{"name":"x","any":["good","missing"]}`, task.ErrInvalidInput, "/any/1"},
		{`{"name":"x","withdraw":"missing"}`, task.ErrInvalidInput, "/withdraw"},
		{`{"name":"charge","sleep_ms":1}`, task.ErrConflict, ""},
	} {
		const good = `{"name":"good","call":{` + echo + `,"data":1}}`
		wantEqual(t, "pointer", s.storeSteps(claim, good, bad.entry).wantProblem(bad.code, "").Pointer, "/steps/1"+bad.pointer)
		suspension := `{"kind":"suspended","steps":["good"],"store":[` + good + "," + bad.entry + "]}"
		wantEqual(t, "pointer", s.settle(claim, suspension).wantProblem(bad.code, "").Pointer, "/outcome/store/1"+bad.pointer)
	}
	s.storeSteps(claim, slices.Repeat([]string{privateStep}, task.MaxStepEntries+1)...).wantProblem(task.ErrInvalidInput, "100")
	s.settle(claim, `{"kind":"suspended","steps":["missing"]}`).wantProblem(task.ErrInvalidInput, `no step "missing"`)
	for body, pointer := range map[string]string{`{}`: "/name", `{"name":7}`: "/name", `{"name":"go","date":1}`: "/date"} {
		wantEqual(t, "pointer", s.post(taskPath(running)+"/signals", body).wantProblem(task.ErrInvalidInput, "").Pointer, pointer)
	}
	s.get(taskPath(running)+"/steps?cursor=nonsense").wantProblem(task.ErrInvalidInput, "cursor")
	s.post(taskPath(running)+"/undo", "").wantProblem(task.ErrConflict, "")

	after := s.reread(running)
	wantEqual(t, "state, steps and signals", fmt.Sprint(after.State, " ", after.StepCount, after.UnusedSignals), "running 1 0")
	s.wantNothingToClaim()
}

func TestAStaleAttemptStoresNoStepAndALeaseShowsOnlyItsOwnSteps(t *testing.T) {
	s := start(t)
	running, stale := s.runWithSteps(privateStep)
	other := s.submit(submissionIn(acme, "other", "2"))
	s.as(workerOf("default")).with(leaseHeader, stale.Lease).get(taskPath(other)+"/steps").wantProblem(task.ErrNotFound, "")
	s.post(taskPath(running)+"/cancel", "").want(http.StatusOK)
	s.storeSteps(stale, `{"name":"child","call":{`+echo+`,"data":1}}`).wantProblem(task.ErrLeaseLost, "cancelled")
	s.as(workerOf("default")).with(leaseHeader, stale.Lease).get(taskPath(running)+"/steps").wantProblem(task.ErrLeaseLost, "")
	s.wantNothingToClaim()
}

func TestFormat1RefusesStepsAndSignalsByNameAndLeavesTheAttemptRunning(t *testing.T) {
	s := start(t)
	running := s.submit(submission("1"))
	claim := s.claim("default")
	s.storeSteps(claim, privateStep).wantProblem(task.ErrFormatTooOld, "steps need format 2")
	s.settle(claim, `{"kind":"suspended","steps":["a"],"store":[{"name":"a","sleep_ms":1}]}`).wantProblem(task.ErrFormatTooOld, "steps need")
	s.post(taskPath(running)+"/signals", `{"name":"go"}`).wantProblem(task.ErrFormatTooOld, "signals need format 2")
	s.settle(claim, succeeded("1")).want(http.StatusOK)
}
