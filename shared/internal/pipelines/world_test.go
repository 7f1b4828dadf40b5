package pipelines_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const (
	queue     = "default"
	window    = 30 * time.Second
	grace     = time.Minute
	retention = 24 * time.Hour
)

var (
	scope      = pipelines.Scope{TenantID: "acme", Namespace: "billing"}
	errCrashed = errors.New("the process has crashed")
)

// world is one deployment with one pipeline, under a clock that only the test moves.
type world struct {
	t        *testing.T
	ctx      context.Context
	function process.Function
	id       string
	// bare are the ports below any fault.
	bare, ports port.Ports
	usage       *porttest.Usage
	// fault, if set, stands between the service and every port.
	fault func(call porttest.Call, do func() error) error

	backend *durable.Backend
	service *pipelines.Service
	runner  *pipelines.Runner
	log     bytes.Buffer

	mu    sync.Mutex
	clock func() time.Time
	now   time.Time
	// sent copies the messages, so that their delays follow the test's clock on any adapter.
	sent []message
}

type message struct {
	frame task.DispatchRequest
	at    time.Time
}

func probe() process.Function { return machinetest.Function(process.Limits{}) }

func newWorld(t *testing.T, function process.Function) *world {
	return newWorldOn(t, memory.New(time.Now), function)
}

// onBoth runs a test on the memory ports and on the AWS adapters.
func onBoth(t *testing.T, function process.Function, test func(*testing.T, *world)) {
	t.Run("memory", func(t *testing.T) { test(t, newWorld(t, function)) })
	t.Run("moto", func(t *testing.T) { test(t, newWorldOn(t, mototest.Ports(t), function)) })
}

func newWorldOn(t *testing.T, ports port.Ports, function process.Function) *world {
	w := &world{t: t, ctx: t.Context(), function: function, bare: ports, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.clock = func() time.Time { return w.now }
	ports, w.usage = porttest.Meter(ports)
	w.ports = porttest.Intercept(ports, func(_ context.Context, call porttest.Call, do func() error) error {
		doAndCopy := func() error { return errors.Join(do(), w.copyMessages(call)) }
		if call.Op != porttest.OpSend {
			doAndCopy = do
		}
		if w.fault != nil {
			return w.fault(call, doAndCopy)
		}
		return doAndCopy()
	})
	w.restart()
	w.id = w.create().PipelineID
	return w
}

func (w *world) copyMessages(call porttest.Call) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, sent := range call.Messages {
		m := message{at: w.clock().Add(sent.Delay)}
		if err := m.frame.UnmarshalJSON(sent.Body); err != nil {
			return err
		}
		w.sent = append(w.sent, m)
	}
	return nil
}

// restart replaces every process, and so all that they held in memory.
func (w *world) restart() {
	w.fault = nil
	w.backend = durable.New(durable.Config{
		Ports: w.ports, Queues: map[string]durable.Queue{queue: {HeartbeatWindow: window}, "other": {}},
		Retention: retention, Grace: grace, Parallelism: 1, Now: func() time.Time { return w.clock() },
		Log: slog.New(slog.NewTextHandler(&w.log, nil)),
	})
	w.service = pipelines.New(w.backend)
	w.runner = pipelines.NewRunner(w.service, []process.Function{w.function})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// refused checks a problem's code, and that its pointer or its detail holds text.
func (w *world) refused(err error, code task.Code, text string) {
	w.t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		w.t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func (w *world) request(d process.ProcessFunctionDescriptor) process.CreatePipeline {
	manifest, err := d.ToManifestJSON()
	w.check(err)
	return process.CreatePipeline{TenantID: scope.TenantID, Namespace: scope.Namespace, Queue: queue, Manifest: manifest}
}

func (w *world) create() process.Pipeline {
	w.t.Helper()
	status, created, err := w.service.Create(w.ctx, w.request(w.function.Descriptor))
	if w.check(err); !created {
		w.t.Fatal("the pipeline existed")
	}
	return status
}

func (w *world) upgrade(d process.ProcessFunctionDescriptor) error {
	_, err := w.service.Upgrade(w.ctx, scope, w.id, process.Upgrade{FromSHA256: w.status().ManifestSHA256, Manifest: w.request(d).Manifest})
	return err
}

func rows(rows ...json.RawMessage) process.Batch { return process.Batch{Rows: rows} }

func upTo(watermarkUS int64, rows ...json.RawMessage) process.Batch {
	return process.Batch{Rows: rows, WatermarkUS: &watermarkUS}
}

func (w *world) ingest(batch process.Batch, options pipelines.IngestOptions) (process.Receipt, error) {
	return w.service.Ingest(w.ctx, scope, w.id, batch, options)
}

func (w *world) send(batch process.Batch) {
	w.t.Helper()
	_, err := w.ingest(batch, pipelines.IngestOptions{})
	w.check(err)
}

// process sends a batch and lets the runner do what it can.
func (w *world) process(batch process.Batch) {
	w.t.Helper()
	w.send(batch)
	w.deliver()
}

func (w *world) receive() (frame task.DispatchRequest, found bool) {
	i := slices.IndexFunc(w.sent, func(m message) bool { return !m.at.After(w.clock()) })
	if i < 0 {
		return frame, false
	}
	frame = w.sent[i].frame
	w.sent = slices.Delete(w.sent, i, i+1)
	return frame, true
}

// claim takes the next message, which must give a lease.
func (w *world) claim() *pipelines.Run {
	w.t.Helper()
	frame, _ := w.receive()
	run, err := w.runner.Claim(w.ctx, queue, frame)
	if w.check(err); run == nil {
		w.t.Fatal("there was nothing to claim")
	}
	return run
}

// tryDeliver is a worker that takes messages until there are none or it meets a fault.
func (w *world) tryDeliver() error {
	for frame, found := w.receive(); found; frame, found = w.receive() {
		run, err := w.runner.Claim(w.ctx, queue, frame)
		for more := run != nil; more; {
			more, err = run.ProcessNext(w.ctx)
		}
		if err != nil && run != nil {
			err = errors.Join(err, run.Yield(w.ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *world) deliver() {
	w.t.Helper()
	w.check(w.tryDeliver())
}

// sweepAfter moves the clock and sweeps.
func (w *world) sweepAfter(d time.Duration) durable.Report {
	w.t.Helper()
	w.now = w.now.Add(d)
	report := w.backend.Sweep(w.ctx)
	if report.Errors > 0 {
		w.t.Fatalf("the sweep failed: %+v", report)
	}
	return report
}

// recover restarts, and lets every deadline for a lease or a message pass.
func (w *world) recover() {
	w.t.Helper()
	w.restart()
	w.sweepAfter(2 * grace)
	w.deliver()
}

func (w *world) status() process.Pipeline {
	w.t.Helper()
	status, err := w.service.Get(w.ctx, scope, w.id)
	w.check(err)
	return status
}

func (w *world) halt(code process.HaltCode) *process.Halt {
	w.t.Helper()
	status := w.status()
	if status.State != process.PipelineHalted || status.Error.Code != code {
		w.t.Fatalf("the pipeline is %s with the error %+v, want a halt for %s", status.State, status.Error, code)
	}
	// No alarm watches halts, so operators rely on this line.
	if !strings.Contains(w.log.String(), `"a pipeline halted" pipeline_id=`+w.id+" code="+string(code)) {
		w.t.Errorf("the log does not tell of the halt:\n%s", &w.log)
	}
	return status.Error
}

func (w *world) page(query pipelines.OutputQuery) (process.Output, error) {
	return w.service.Output(w.ctx, scope, w.id, query)
}

func (w *world) output() (all []string) {
	w.t.Helper()
	for query := (pipelines.OutputQuery{}); ; {
		page, err := w.page(query)
		if w.check(err); len(page.Items) == 0 {
			return all
		}
		for _, item := range page.Items {
			all = append(all, string(item))
		}
		query.Cursor = page.NextCursor
	}
}

// expect compares the probe's whole output, each row as "KEY CAUSE STATE".
func (w *world) expect(want ...string) {
	w.t.Helper()
	var got []string
	for _, line := range w.output() {
		var report struct{ Key, Cause, State string }
		w.check(json.Unmarshal([]byte(line), &report))
		got = append(got, report.Key+" "+report.Cause+" "+report.State)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the output is %q, want %q", got, want)
	}
}
