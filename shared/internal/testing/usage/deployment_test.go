package usage

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/server/api"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/testing/billing"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
)

// window is the CDK construct's default.
const window = 30 * time.Second

var (
	queues = map[string]durable.Queue{"default": {HeartbeatWindow: window}}
	small  = submission(`{"invoice":1042}`)
)

func submission(data string) task.SubmitTask {
	var s task.SubmitTask
	const head = `{"tenant_id":"acme","namespace":"billing","queue":"default","program":{"id":"echo","version":"1"},"data":`
	if err := s.Decode([]byte(head + data + "}")); err != nil {
		panic(err)
	}
	return s
}

func echo(_ context.Context, a *executor.Attempt) task.Outcome {
	return task.Outcome{Kind: task.OutcomeSucceeded, Result: a.Claim.Data}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func encode[T any](tb testing.TB, value T) string {
	tb.Helper()
	encoded, err := json.Marshal(value)
	must(tb, err)
	return string(encoded)
}

// deployment is the three functions on the AWS adapters. Like separate
// processes, they share no cache. Its clock stands still unless it is advanced.
type deployment struct {
	tb      testing.TB
	api     http.Handler
	token   string
	feed    *executor.Direct
	handler executor.Handler
	sweeper *durable.Backend
	// lambda stands for the event source, whose calls are not Errand's and are not counted.
	lambda port.Queues
	meter  *billing.Meter
	millis atomic.Int64

	mu   sync.Mutex
	used figures
}

// freeDeclarations leaves the declared limits and hooks out of the counts. A process reads
// them once in 30 seconds however many tasks it runs, as the tests of those packages check.
type freeDeclarations struct {
	port.Store
	uncounted port.Store
}

func (s freeDeclarations) Get(ctx context.Context, key port.Key) (port.Record, error) {
	if key == durable.KeyOf("deployment", "limits") || key == durable.KeyOf("deployment", "hooks") {
		return s.uncounted.Get(ctx, key)
	}
	return s.Store.Get(ctx, key)
}

func deploy(tb testing.TB) *deployment {
	aws := mototest.New(tb)
	uncounted := aws.Ports()
	d := &deployment{tb: tb, handler: echo, lambda: uncounted.Queues, used: figures{}}
	d.millis.Store(time.Now().UnixMilli())
	d.meter = billing.Attach(&aws.AWS)
	ports := aws.Ports()
	ports.Store = freeDeclarations{ports.Store, uncounted.Store}
	backend := func() *durable.Backend {
		now := func() time.Time { return time.UnixMilli(d.millis.Load()) }
		return durable.New(durable.Config{
			Ports: ports, Queues: queues, Now: now, Log: slog.New(slog.NewJSONHandler(d, nil)), Format: durable.NewestFormat, BilledWrites: true,
		})
	}
	d.sweeper = backend()
	must(tb, d.sweeper.RaiseFormat(tb.Context()))

	b := backend()
	tokens := access.New(b)
	d.api = api.New(api.Config{Tasks: tasks.New(b), Pipelines: pipelines.New(b), Tokens: tokens, Log: b.Log})
	token, err := tokens.Create(tb.Context(), task.Grant{Role: task.RoleClient})
	must(tb, err)
	d.token = token.Secret
	d.request(http.MethodGet, "/v1/whoami", "", http.StatusOK) // caches the token

	b = backend()
	w := executor.NewWorker(executor.Settings{Queue: "default"})
	w.HandleAny(func(ctx context.Context, a *executor.Attempt) task.Outcome { return d.handler(ctx, a) })
	d.feed, err = executor.NewDirect(w, b, tasks.New(b), pipelines.New(b))
	must(tb, err)
	return d
}

func (d *deployment) advance(by time.Duration) { d.millis.Add(by.Milliseconds()) }

func (d *deployment) request(method, target, body string, want int) []byte {
	d.tb.Helper()
	request, reply := httptest.NewRequestWithContext(d.tb.Context(), method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+d.token)
	if d.api.ServeHTTP(reply, request); reply.Code != want {
		d.tb.Fatalf("%s %s answered %d: %.300s", method, target, reply.Code, reply.Body)
	}
	d.add("requests", 1)
	return reply.Body.Bytes()
}

func (d *deployment) submit(s task.SubmitTask, want int) (id string) {
	var created task.Task
	must(d.tb, json.Unmarshal(d.request(http.MethodPost, "/v1/tasks", encode(d.tb, s), want), &created))
	return created.TaskID
}

// receive takes a batch of up to ten messages off the queue.
func (d *deployment) receive() []port.Delivery {
	deliveries, err := d.lambda.Receive(d.tb.Context(), "default", port.MaxReceive, port.MaxReceiveWait)
	if len(deliveries) == 0 {
		d.tb.Fatalf("no message came: %v", err)
	}
	for _, delivery := range deliveries {
		must(d.tb, d.lambda.Delete(d.tb.Context(), "default", delivery.Receipt))
	}
	d.add("batches", 1)
	return deliveries
}

// work hands n messages to the worker.
func (d *deployment) work(n int) {
	for n > 0 {
		deliveries := d.receive()
		if failed := d.feed.Handle(d.tb.Context(), deliveries); len(failed) > 0 {
			d.tb.Fatalf("the worker left %d messages", len(failed))
		}
		n -= len(deliveries)
	}
}
