package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const scope = "?tenant_id=acme&namespace=billing"

// service is the whole service, with tokens, behind a gateway. Its worker runs the process
// function on the queue "events"; tasks are worked by the tests themselves.
type service struct {
	t       *testing.T
	config  durable.Config
	host    *host.Host
	gateway *gateway
	index   *laggingIndex
	admin   task.Token
	// api does not go through the gateway.
	api *client.Client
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

// start runs a service in memory.
func start(t *testing.T) *service {
	s := &service{t: t}
	return s.run(memory.New(s.now))
}

// startOnAWS runs a service on the AWS adapters, or skips the test without moto.
func startOnAWS(t *testing.T, statistics bool) *service {
	d := mototest.New(t)
	for i, queue := range []string{"payments", "mail", "events", durable.BuiltInQueue} {
		request := &sqs.CreateQueueInput{QueueName: new(fmt.Sprint(d.Table, "-", i))}
		d.Queues[queue] = *must(sqs.NewFromConfig(d.AWS).CreateQueue(t.Context(), request))(t).QueueUrl
	}
	ports := d.Ports()
	if statistics {
		ports.Feed = d.Feed()
	}
	return (&service{t: t}).run(ports)
}

// startPreferringAWS is startOnAWS without statistics, or start if there is no moto.
func startPreferringAWS(t *testing.T) *service {
	if os.Getenv("ERRAND_TEST_MOTO") == "" {
		return start(t)
	}
	return startOnAWS(t, false)
}

func (s *service) now() time.Time { return time.Now().Add(-time.Duration(s.behind.Load())) }

func (s *service) run(ports port.Ports) *service {
	t, quiet := s.t, slog.New(slog.DiscardHandler)
	s.index = &laggingIndex{Store: ports.Store}
	ports.Store = s.index
	s.config = durable.Config{Ports: ports, AnyQueue: &durable.Queue{HeartbeatWindow: time.Minute}, Format: 2, Now: s.now, Log: quiet}
	worker := executor.NewWorker(executor.Settings{Queue: "events", Log: quiet})
	worker.Process(balances(""))
	config := host.Config{App: app.New(s.config), Addr: "127.0.0.1:0", Workers: []*executor.Worker{worker}, SweepEvery: time.Hour}
	config.App.Deliver = delivery.NewHandler(config.App.Backend, config.App.Hooks, delivery.Config{Allowed: delivery.Loopback})
	s.host = must(host.Start(config))(t)
	t.Cleanup(s.host.Close)
	s.gateway = gatewayTo(t, s.host.URL)
	s.admin = s.token(task.Grant{Role: task.RoleAdmin, Name: "on-call"})
	s.api = must(client.New(client.Options{URL: s.host.URL, Token: s.admin.Secret}))(t)
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func (s *service) token(grant task.Grant) task.Token {
	return must(s.host.Tokens.Create(s.t.Context(), grant))(s.t)
}

// ago sets the clock to a time in the past, so that a history has some length.
func (s *service) ago(d time.Duration) { s.behind.Store(int64(d)) }

func submission(queue, program, data string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: queue, Program: task.Program{ID: program, Version: "1"},
		CorrelationKey: new("order-1042"), Data: json.RawMessage(data),
	}
}

func (s *service) submit(queue, program, data string) task.Task {
	s.t.Helper()
	return s.submitWith(submission(queue, program, data), client.SubmitOptions{})
}

func (s *service) submitWith(request task.SubmitTask, options client.SubmitOptions) task.Task {
	s.t.Helper()
	return must(s.api.Submit(s.t.Context(), request, options))(s.t).Task
}

func (s *service) get(id string) task.Task {
	s.t.Helper()
	return must(s.api.Get(s.t.Context(), id))(s.t)
}

func (s *service) claim(queue string) *task.Claim {
	s.t.Helper()
	claim := must(s.api.Claim(s.t.Context(), queue, 20*time.Second))(s.t)
	if claim == nil {
		s.t.Fatalf("the queue %s has no task to claim", queue)
	}
	return claim
}

func (s *service) settle(claim *task.Claim, outcome task.Outcome) {
	s.t.Helper()
	check(s.t, s.api.Settle(s.t.Context(), claim.Lease, outcome))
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
	submitted := s.submit("payments", "charge-card", data)
	for i, text := range []string{"dial tcp: connection refused", "the gateway answered 503", message} {
		s.ago(time.Duration(180-40*i) * time.Second)
		claim := s.claim("payments")
		s.ago(time.Duration(172-49*i) * time.Second)
		s.settle(claim, failure(text))
	}
	s.ago(0)
	return submitted
}

func fatal(message string) task.Outcome {
	return task.Outcome{Kind: task.OutcomeFailed, Error: message, Retryable: new(false)}
}

// fanOut starts members that run five at a time, and works the first few of them. Every twelfth fails, from index 3 on.
func (s *service) fanOut(members, worked int) task.Task {
	s.t.Helper()
	request := task.SubmitFanOut{TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{
		Queue: "documents", Program: task.Program{ID: "render-invoice", Version: "3"}, Mode: task.AllSettled, MaxConcurrency: 5,
	}}
	for i := range members {
		request.Items = append(request.Items, fmt.Appendf(nil, `{"invoice":%d}`, 1000+i))
	}
	submitted := must(s.api.SubmitFanOut(s.t.Context(), request, client.SubmitOptions{}))(s.t).Task
	for range worked {
		var item struct{ Invoice int }
		claim, outcome := s.claim("documents"), success(`{"pages":2}`)
		if check(s.t, json.Unmarshal(claim.Data, &item)); (item.Invoice-1000)%12 == 3 {
			outcome = fatal("the customer has no address")
		}
		s.settle(claim, outcome)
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
func (s *service) send(pipelineID, account string, amounts ...int64) process.Receipt {
	s.t.Helper()
	const timeUS = 1_900_000_000_000_250
	batch := process.Batch{WatermarkUS: new(int64(timeUS))}
	for _, amount := range amounts {
		batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"account":%q,"amount":%d,"ts":%d}`, account, amount, timeUS))
	}
	return must(s.api.SendBatch(s.t.Context(), pipelineID, batch, client.SendOptions{}))(s.t)
}

// process is send, and waits until the batch has been processed.
func (s *service) process(pipelineID, account string, amounts ...int64) {
	s.t.Helper()
	must(s.api.WaitProcessed(s.t.Context(), pipelineID, s.send(pipelineID, account, amounts...).Sequence))(s.t)
}
