package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

type payment struct {
	Card   string    `json:"card" process:"key"`
	Amount int64     `json:"amount"`
	Time   time.Time `json:"ts"`
}

// totals keeps each card's total. Version 1 halts at a refund.
func totals(version string) process.Function {
	spec := process.Spec{FunctionID: "totals", Version: version, TimerNames: []string{"quiet"}}
	return process.New(spec, func(_ context.Context, call *process.Call[payment, payment]) error {
		if call.Row.Amount < 0 && version == "1" {
			return errors.New("no refunds")
		}
		call.Set(call.State.Value + call.Row.Amount)
		call.SetTimer("quiet", call.Time.Add(time.Hour))
		call.Emit(payment{call.Row.Card, call.State.Value, call.Time})
		return nil
	})
}

func (s *service) manifest(version string) string {
	return string(must(totals(version).Descriptor.ToManifestJSON())(s.t))
}

func (s *service) deployment(version string) string {
	return fmt.Sprintf(`{%s,"queue":"default","manifest":%s}`, acme, s.manifest(version))
}

func (r response) pipeline(status int) process.Pipeline {
	r.t.Helper()
	return bodyOf[process.Pipeline](r, status)
}

func (s *service) deploy() process.Pipeline {
	s.t.Helper()
	return s.post("/v1/pipelines", s.deployment("1")).pipeline(http.StatusCreated)
}

func pipelinePath(p process.Pipeline) string { return "/v1/pipelines/" + p.PipelineID }

func paymentRow(amount, timeUS int64) string {
	return fmt.Sprintf(`{"card":%s,"amount":%d,"ts":%d}`, private, amount, timeUS)
}

var cardQuery = "?key=" + url.QueryEscape(`{"card":`+private+"}")

// runPipeline works until the pipeline has caught up or halted, and returns its status.
func (s *service) runPipeline(p process.Pipeline) process.Pipeline {
	s.t.Helper()
	runner := pipelines.NewRunner(s.config.Pipelines, []process.Function{totals("1"), totals("2")})
	must(runner.Claim(s.t.Context(), "default", task.DispatchRequest{WorkflowID: p.PipelineID}))(s.t).Work(s.t.Context())
	return s.get(pipelinePath(p)).pipeline(http.StatusOK)
}

func (c caller) output(p process.Pipeline, query string) (rows, cursor string) {
	c.t.Helper()
	page := bodyOf[process.Output](c.get(pipelinePath(p)+"/output"+query), http.StatusOK)
	return fmt.Sprintf("%s", page.Items), "?cursor=" + url.QueryEscape(page.NextCursor)
}

func TestAPipelineIsDeployedFedReadAndDeleted(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		p := s.deploy()
		wantEqual(t, "repeat", s.post("/v1/pipelines", s.deployment("1")).pipeline(http.StatusOK).PipelineID, p.PipelineID)
		s.post("/v1/pipelines", s.deployment("2")).wantProblem(task.ErrConflict, "")
		wantEqual(t, "listed", len(pages[process.Pipeline](s.caller, "/v1/pipelines?"+acmeQuery)), 1)

		batches, keyed := pipelinePath(p)+"/batches", s.with("Idempotency-Key", "file 1")
		for _, replayed := range []string{"", "true"} {
			reply := keyed.post(batches, `{"rows":[`+paymentRow(9007199254740993, 10)+`],"watermark_us":20}`)
			wantEqual(t, "sequence", bodyOf[process.Receipt](reply, http.StatusAccepted).Sequence, 1)
			wantEqual(t, "replayed", reply.header.Get("Idempotent-Replayed"), replayed)
		}
		mixed := `{"rows":[` + paymentRow(2, 30) + "," + paymentRow(5, 19) + "]}"
		keyed.post(batches, mixed).wantProblem(task.ErrIdempotencyConflict, "")
		s.post(batches, mixed).wantProblem(task.ErrLateRow, "watermark")
		s.post(batches+"?late=keep", mixed).wantProblem(task.ErrInvalidInput, "drop or reject")
		wantEqual(t, "dropped", fmt.Sprint(bodyOf[process.Receipt](s.post(batches+"?late=drop", mixed), http.StatusAccepted).Dropped), "[1]")
		wantEqual(t, "lag before", s.get(pipelinePath(p)).pipeline(http.StatusOK).Lag, 2)
		wantEqual(t, "lag after", s.runPipeline(p).Lag, 0)

		first, cursor := s.output(p, "?limit=1")
		second, cursor := s.output(p, cursor)
		none, _ := s.output(p, cursor+"&wait=1ms")
		wantEqual(t, "output", first+second+none, "["+paymentRow(9007199254740993, 10)+"]["+paymentRow(9007199254740995, 30)+"][]")
		state := bodyOf[process.KeyState](s.get(pipelinePath(p)+"/state"+cardQuery), http.StatusOK)
		wantEqual(t, "state", fmt.Sprint(*state.Value, state.Timers), "9007199254740995 [{quiet 3600000030}]")

		s.send(http.MethodDelete, pipelinePath(p), "").want(http.StatusNoContent)
		s.get(pipelinePath(p)).wantProblem(task.ErrNotFound, "")
		s.get(pipelinePath(s.deploy())+"/output"+cursor).wantProblem(task.ErrCursorExpired, "deleted")
	})
}

// halt deploys a pipeline that halts at the first of two refunds.
func (s *service) halt() process.Pipeline {
	s.t.Helper()
	p := s.deploy()
	rows := paymentRow(10, 1) + "," + paymentRow(-1, 2) + "," + paymentRow(-2, 3)
	s.post(pipelinePath(p)+"/batches", `{"rows":[`+rows+"]}").want(http.StatusAccepted)
	return s.runPipeline(p)
}

func (s *service) upgrade(p process.Pipeline) string {
	return fmt.Sprintf(`{"from_sha256":%q,"manifest":%s}`, p.ManifestSHA256, s.manifest("2"))
}

func TestAHaltedPipelineIsResumedSkippedAndUpgraded(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		place := func(p process.Pipeline) string { return fmt.Sprintf("halt %d at row %d", p.Error.HaltID, *p.Error.Row) }
		p := s.halt()
		wantEqual(t, "first", place(p), "halt 1 at row 1")
		s.post(pipelinePath(p)+"/resume", `{"halt_id":7}`).wantProblem(task.ErrConflict, "")
		s.post(pipelinePath(p)+"/resume", `{"halt_id":1}`).want(http.StatusOK)
		wantEqual(t, "resumed", place(s.runPipeline(p)), "halt 2 at row 1")
		s.post(pipelinePath(p)+"/skip", `{"halt_id":2}`).want(http.StatusOK)
		wantEqual(t, "skipped", place(s.runPipeline(p)), "halt 3 at row 2")
		s.post(pipelinePath(p)+"/upgrade", s.upgrade(p)).want(http.StatusOK)
		wantEqual(t, "upgraded", s.runPipeline(p).State, process.PipelineRunning)
		rows, _ := s.output(p, "")
		wantEqual(t, "output", rows, "["+paymentRow(10, 1)+" "+paymentRow(8, 3)+"]")
	})
}

func TestACursorOfAnotherPipelineShowsNothingOfIt(t *testing.T) {
	s := start(t)
	theirs := s.halt()
	_, cursor := s.output(theirs, "?limit=1")
	outsider := s.as(clientOf("globex"))
	deployment := fmt.Sprintf(`{%s,"queue":"default","manifest":%s}`, globex, s.manifest("1"))
	own := outsider.post("/v1/pipelines", deployment).pipeline(http.StatusCreated)
	outsider.get(pipelinePath(theirs)+"/output"+cursor).wantProblem(task.ErrNotFound, "")
	outsider.get(pipelinePath(own)+"/output"+cursor).wantProblem(task.ErrCursorExpired, "another pipeline")
}

func TestARowInTheFutureIsRefusedOverHTTPAndLaterRowsStillRun(t *testing.T) {
	s := start(t)
	p, now := s.deploy(), s.clock.now().UnixMicro()
	send := func(timeUS int64, more string) response {
		return s.post(pipelinePath(p)+"/batches", fmt.Sprintf(`{"rows":[%s],"lateness_us":10%s}`, paymentRow(1, timeUS), more))
	}
	future := time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	send(now, "").want(http.StatusAccepted)
	if problem := send(future, "").wantProblem(task.ErrInvalidInput, "allow_jumps"); problem.Pointer != "/rows/0" {
		t.Errorf("the pointer is %q", problem.Pointer)
	}
	send(now+1, "").want(http.StatusAccepted)
	send(future, `,"allow_jumps":true`).want(http.StatusAccepted)
}
