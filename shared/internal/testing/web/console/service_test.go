package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const scope = "?tenant_id=acme&namespace=billing"

// service is the whole service, with tokens. Its worker runs the process
// function on the queue "events"; tasks are worked by the tests themselves.
type service struct {
	t     *testing.T
	host  *host.Host
	admin string
	api   *client.Client
	// behind is how far the service's clock is behind the real one.
	behind atomic.Int64
}

type payment struct {
	Account string    `json:"account" process:"key"`
	Amount  int64     `json:"amount"`
	Time    time.Time `json:"ts"`
}

func balances(stateID string) process.Function {
	spec := process.Spec{FunctionID: "balances", Version: "1", PipelineStateID: stateID}
	return process.New(spec, func(_ context.Context, call *process.Call[payment, payment]) error {
		if call.Row.Amount < 0 {
			return errors.New("a payment cannot be negative")
		}
		call.Set(call.State.Value + call.Row.Amount)
		call.Emit(payment{call.Row.Account, call.State.Value, call.Time})
		return nil
	})
}

func start(t *testing.T) *service {
	s := &service{t: t}
	now := func() time.Time { return time.Now().Add(-time.Duration(s.behind.Load())) }
	worker := executor.NewWorker(executor.Settings{Queue: "events", Log: slog.New(slog.DiscardHandler)})
	worker.Process(balances(""))
	backend := app.New(durable.Config{Ports: memory.New(now), AnyQueue: &durable.Queue{HeartbeatWindow: time.Minute}, Now: now})
	s.host = must(host.Start(host.Config{App: backend, Addr: "127.0.0.1:0", Workers: []*executor.Worker{worker}, SweepEvery: time.Hour}))(t)
	t.Cleanup(s.host.Close)
	s.admin = s.token(task.Grant{Role: task.RoleAdmin, Name: "on-call"}).Secret
	s.api = must(client.New(client.Options{URL: s.host.URL, Token: s.admin}))(t)
	return s
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s *service) token(grant task.Grant) task.Token {
	return must(s.host.Tokens.Create(s.t.Context(), grant))(s.t)
}

// ago sets the clock to a time in the past, so that a history has some length.
func (s *service) ago(d time.Duration) { s.behind.Store(int64(d)) }

func (s *service) submit(queue, program, data string, options client.SubmitOptions) task.Task {
	s.t.Helper()
	return must(s.api.Submit(s.t.Context(), task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: queue, Program: task.Program{ID: program, Version: "1"},
		CorrelationKey: new("order-1042"), Data: json.RawMessage(data),
	}, options))(s.t).Task
}

func (s *service) claim(queue string) *task.Claim {
	s.t.Helper()
	return must(s.api.Claim(s.t.Context(), queue, 0))(s.t)
}

func (s *service) settle(claim *task.Claim, outcome task.Outcome) {
	s.t.Helper()
	if err := s.api.Settle(s.t.Context(), claim.Lease, outcome); err != nil {
		s.t.Fatal(err)
	}
}

func success(result string) task.Outcome {
	return task.Outcome{Kind: task.OutcomeSucceeded, Result: json.RawMessage(result)}
}

func failure(message string) task.Outcome {
	return task.Outcome{Kind: task.OutcomeFailed, Error: message, RetryAfterMS: new(int64(0))}
}

// failedTask submits a task whose three attempts fail, the last with message.
func (s *service) failedTask(data, message string) task.Task {
	s.t.Helper()
	s.ago(3 * time.Minute)
	submitted := s.submit("payments", "charge-card", data, client.SubmitOptions{})
	for i, text := range []string{"dial tcp: connection refused", "the gateway answered 503", message} {
		s.ago(time.Duration(180-40*i) * time.Second)
		claim := s.claim("payments")
		s.ago(time.Duration(172-49*i) * time.Second)
		s.settle(claim, failure(text))
	}
	s.ago(0)
	return submitted
}

// fanOut starts 40 members, of which 22 succeed and 2 fail.
func (s *service) fanOut() task.Task {
	s.t.Helper()
	request := task.SubmitFanOut{TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{
		Queue: "documents", Program: task.Program{ID: "render-invoice", Version: "3"}, Mode: task.AllSettled, MaxConcurrency: 5,
		RetryPolicy: task.RetryPolicy{MaxAttempts: 1},
	}}
	for i := range 40 {
		request.Items = append(request.Items, fmt.Appendf(nil, `{"invoice":%d}`, 1000+i))
	}
	submitted := must(s.api.SubmitFanOut(s.t.Context(), request, client.SubmitOptions{}))(s.t).Task
	for i := range 24 {
		outcome := success(`{"pages":2}`)
		if i%12 == 3 {
			outcome = failure("the customer has no address")
		}
		s.settle(s.claim("documents"), outcome)
	}
	return submitted
}

func (s *service) pipeline(stateID, queue string) string {
	s.t.Helper()
	manifest := must(balances(stateID).Descriptor.ToManifestJSON())(s.t)
	created, _, err := s.api.CreatePipeline(s.t.Context(),
		process.CreatePipeline{TenantID: "acme", Namespace: "billing", Queue: queue, Manifest: manifest})
	return must(created, err)(s.t).PipelineID
}

// send sends one payment for each amount, and sets the watermark to their time.
func (s *service) send(pipelineID, account string, amounts ...int64) {
	s.t.Helper()
	const timeUS = 1_900_000_000_000_250
	batch := process.Batch{WatermarkUS: new(int64(timeUS))}
	for _, amount := range amounts {
		batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"account":%q,"amount":%d,"ts":%d}`, account, amount, timeUS))
	}
	must(s.api.SendBatch(s.t.Context(), pipelineID, batch, client.SendOptions{}))(s.t)
}
