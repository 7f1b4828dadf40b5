package limits_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const window = 30 * time.Second

// world is one process on memory ports, with a clock that only the test moves.
type world struct {
	*app.App
	t     *testing.T
	now   time.Time
	ports port.Ports
	usage *porttest.Usage
	// fail, if set, fails the calls to the ports for which it is true.
	fail func(porttest.Call) bool
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)}
	w.ports, w.usage = porttest.Meter(memory.New(func() time.Time { return w.now }))
	w.App = w.newProcess()
	return w
}

func (w *world) newProcess() *app.App {
	ports := porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if w.fail != nil && w.fail(call) {
			return port.ErrThrottled
		}
		return do()
	})
	return app.New(durable.Config{
		Ports: ports, Queues: map[string]durable.Queue{"q": {HeartbeatWindow: window}}, Format: 2, Parallelism: 1,
		Now: func() time.Time { return w.now }, Log: slog.New(slog.NewTextHandler(w, nil)),
	})
}

// Write takes the service's log, in which only a test that fails calls or loses leases expects anything.
func (w *world) Write(line []byte) (int, error) {
	w.t.Logf("%s", line)
	return len(line), nil
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) put(name, declaration string) {
	w.t.Helper()
	limit, err := request.Limit([]byte(declaration))
	w.check(err)
	_, _, err = w.Limits.Put(w.t.Context(), name, limit)
	w.check(err)
}

func submission(program, data string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "n", Queue: "q", Program: task.Program{ID: program, Version: "1"}, Data: json.RawMessage(data),
		RetryPolicy: task.RetryPolicy{MaxAttempts: 3, RetryDelayMS: 1000}, AttemptTimeoutMS: time.Hour.Milliseconds(),
	}
}

func (w *world) submit(program, data string, priority task.Priority) (id string) {
	w.t.Helper()
	submitted, _, err := w.Tasks.Submit(w.t.Context(), new(submission(program, data)), tasks.Options{Priority: priority})
	w.check(err)
	return submitted.TaskID
}

// submitMany submits one task for each number below count, whose data is that number put into format.
func (w *world) submitMany(program, format string, count int) (ids []string) {
	w.t.Helper()
	items := make([]task.BatchItem, count)
	for i := range items {
		items[i].Task = submission(program, fmt.Sprintf(format, i))
	}
	for batch := range slices.Chunk(items, task.MaxBatchItems) {
		for _, submitted := range w.Tasks.SubmitBatch(w.t.Context(), batch) {
			w.check(submitted.Err)
			ids = append(ids, submitted.Task.TaskID)
		}
	}
	return ids
}

// claimAll claims every attempt that can start now.
func (w *world) claimAll() (claims []*task.Claim) {
	w.t.Helper()
	for w.depth().Ready > 0 {
		claim, err := w.Tasks.Poll(w.t.Context(), "q", 0, nil)
		if w.check(err); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// claim is claimAll for a test that knows how many there are.
func (w *world) claim(want int) []*task.Claim {
	w.t.Helper()
	claims := w.claimAll()
	if len(claims) != want {
		w.t.Fatalf("%d attempts started, not %d: %s", len(claims), want, dataOf(claims))
	}
	return claims
}

func dataOf(claims []*task.Claim) (all []string) {
	for _, claim := range claims {
		all = append(all, string(claim.Data))
	}
	return all
}

func (w *world) lease(claim *task.Claim) tasks.Lease {
	lease, err := tasks.ParseLease(claim.Lease)
	w.check(err)
	return lease
}

func (w *world) settle(outcome task.Outcome, claims ...*task.Claim) {
	w.t.Helper()
	w.check(request.CheckOutcome(&outcome))
	for _, claim := range claims {
		w.check(w.Tasks.Settle(w.t.Context(), w.lease(claim), outcome))
	}
}

func (w *world) succeed(claims ...*task.Claim) {
	w.t.Helper()
	w.settle(task.Outcome{Kind: task.OutcomeSucceeded}, claims...)
}

// drain runs all that can start without the clock moving, and returns the data in the order of the claims, and the most that ran at once.
func (w *world) drain() (order []string, most int) {
	w.t.Helper()
	for claims := w.claimAll(); len(claims) > 0; claims = w.claimAll() {
		order, most = append(order, dataOf(claims)...), max(most, len(claims))
		w.succeed(claims...)
	}
	return order, most
}

func (w *world) sweepAfter(d time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(d)
	if report := w.Backend.Sweep(w.t.Context()); report.Errors > 0 {
		w.t.Fatalf("the sweep reported %+v", report)
	}
}

func (w *world) get(id string) task.Task {
	w.t.Helper()
	got, err := w.Tasks.Get(w.t.Context(), tasks.Scope{}, id, 0)
	w.check(err)
	return got
}

func (w *world) cancel(id string) {
	w.t.Helper()
	_, err := w.Tasks.Cancel(w.t.Context(), tasks.Scope{}, id)
	w.check(err)
}

func (w *world) wantHeld(id, limit string) {
	w.t.Helper()
	if got := w.get(id); got.State != task.Queued || got.WaitReason != task.WaitLimit || got.Limit != limit {
		w.t.Fatalf("the task is %s and waits for %q %q, not for the limit %s", got.State, got.WaitReason, got.Limit, limit)
	}
}

func (w *world) depth() (depth port.Depth) {
	depths, err := w.ports.Queues.Depths(w.t.Context())
	if w.check(err); len(depths) > 0 {
		depth = depths[0]
	}
	return depth
}

// keys returns a limit's busy keys as sorted lines of "values running/waiting".
func (w *world) keys(name string) (lines []string) {
	w.t.Helper()
	for paging := (tasks.Paging{Limit: 2}); ; {
		page, err := w.Limits.Keys(w.t.Context(), name, paging)
		w.check(err)
		for _, key := range page.Items {
			lines = append(lines, fmt.Sprintf("%s %d/%d", key.Values, key.Running, key.Waiting))
		}
		if page.NextCursor == nil {
			return slices.Sorted(slices.Values(lines))
		}
		paging.Cursor = *page.NextCursor
	}
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, and want %v", got, want)
	}
}

func numbers(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(i))
	}
	return all
}
