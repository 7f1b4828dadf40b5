package tasks_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

var (
	acme      = tasks.Scope{TenantID: "acme", Namespace: "billing"}
	echo      = task.Program{ID: "echo", Version: "1"}
	errBroken = errors.New("the connection broke")
)

func hasAll(task.Program) bool { return true }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, code task.Code) {
	w.t.Helper()
	if !errors.Is(err, code) {
		w.t.Fatalf("got %v, want %s", err, code)
	}
}

// text is a JSON string of exactly size bytes.
func text(size int, fill string) string { return `"` + strings.Repeat(fill, size-2) + `"` }

func (w *world) submission(data string, changes ...func(*task.SubmitTask)) *task.SubmitTask {
	w.t.Helper()
	s := &task.SubmitTask{TenantID: acme.TenantID, Namespace: acme.Namespace, Queue: "default", Program: echo, Data: json.RawMessage(data)}
	for _, change := range changes {
		change(s)
	}
	body, err := s.CanonicalBytes()
	w.ok(err)
	w.ok(s.Decode(body))
	return s
}

func attempts(n int, delayMS int64) func(*task.SubmitTask) {
	return func(s *task.SubmitTask) { s.RetryPolicy = task.RetryPolicy{MaxAttempts: n, RetryDelayMS: delayMS} }
}

// submit returns the id of a new task.
func (w *world) submit(data string, changes ...func(*task.SubmitTask)) string {
	w.t.Helper()
	made, created, err := w.Submit(w.ctx, w.submission(data, changes...), tasks.Options{})
	w.ok(err)
	equal(w.t, "created", created, true)
	return made.TaskID
}

func numbers(n int) (items []json.RawMessage) {
	for i := range n {
		items = append(items, json.RawMessage(strconv.Itoa(i)))
	}
	return items
}

func (w *world) fanOutRequest(f task.FanOut) *task.SubmitFanOut {
	w.t.Helper()
	f.Program, f.Queue = echo, "default"
	s := &task.SubmitFanOut{TenantID: acme.TenantID, Namespace: acme.Namespace, FanOut: f}
	w.ok(request.CheckFanOut(s))
	return s
}

func (w *world) fanOut(f task.FanOut) string {
	w.t.Helper()
	made, _, err := w.SubmitFanOut(w.ctx, tasks.Scope{}, w.fanOutRequest(f), "")
	w.ok(err)
	return made.TaskID
}

func (w *world) get(id string) task.Task {
	w.t.Helper()
	found, err := w.process().Get(w.ctx, tasks.Scope{}, id, 0)
	w.ok(err)
	return found
}

func (w *world) expect(id string, state task.State, attempt int) task.Task {
	w.t.Helper()
	found := w.get(id)
	if found.State != state || found.Attempt != attempt {
		w.t.Fatalf("the task is %s at attempt %d (%v), want %s at attempt %d", found.State, found.Attempt, found.Error, state, attempt)
	}
	return found
}

// frames takes every message that is ready on the default queue.
func (w *world) frames() (frames []task.DispatchRequest) {
	w.t.Helper()
	for {
		deliveries, err := w.raw.Queues.Receive(w.ctx, "default", port.MaxReceive, 0)
		w.ok(err)
		for _, delivery := range deliveries {
			var frame task.DispatchRequest
			w.ok(frame.UnmarshalJSON(delivery.Body))
			w.ok(w.raw.Queues.Delete(w.ctx, "default", delivery.Receipt))
			frames = append(frames, frame)
		}
		// Every adapter here fills a receive if it can, and an empty one takes SQS a second.
		if len(deliveries) < port.MaxReceive {
			return frames
		}
	}
}

func (w *world) frame() task.DispatchRequest {
	w.t.Helper()
	frames := w.frames()
	equal(w.t, "the number of messages", len(frames), 1)
	return frames[0]
}

func (w *world) accept(frame task.DispatchRequest) *tasks.Claimed {
	w.t.Helper()
	claimed, err := w.Accept(w.ctx, "default", frame, hasAll)
	w.ok(err)
	return claimed
}

// claims claims all that is ready.
func (w *world) claims() (claims []*tasks.Claimed) {
	w.t.Helper()
	for _, frame := range w.frames() {
		if claimed := w.accept(frame); claimed != nil {
			claims = append(claims, claimed)
		}
	}
	slices.SortFunc(claims, func(a, b *tasks.Claimed) int { return cmp.Compare(a.Dispatch.Ordinal, b.Dispatch.Ordinal) })
	return claims
}

func (w *world) claim() *tasks.Claimed {
	w.t.Helper()
	claims := w.claims()
	equal(w.t, "the number of claims", len(claims), 1)
	return claims[0]
}

func (w *world) trySettle(c *tasks.Claimed, outcome task.Outcome) error {
	w.t.Helper()
	w.ok(request.CheckOutcome(&outcome))
	return w.Settle(w.ctx, c.Held, outcome)
}

func (w *world) settle(c *tasks.Claimed, outcome task.Outcome) {
	w.t.Helper()
	w.ok(w.trySettle(c, outcome))
}

// work settles claims until none is ready, and returns how many there were.
func (w *world) work(handler func(*tasks.Claimed) task.Outcome) (count int) {
	w.t.Helper()
	for claims := w.claims(); len(claims) > 0; claims = w.claims() {
		for _, c := range claims {
			w.settle(c, handler(c))
		}
		count += len(claims)
	}
	return count
}

func echoData(c *tasks.Claimed) task.Outcome { return success(string(c.Data)) }

func success(result string) task.Outcome {
	return task.Outcome{Kind: task.OutcomeSucceeded, Result: json.RawMessage(result)}
}

var (
	failure   = task.Outcome{Kind: task.OutcomeFailed, Error: "no luck"}
	permanent = task.Outcome{Kind: task.OutcomeFailed, Error: "never", Retryable: new(false)}
)

// pages reads a whole list, and returns its items and the number of pages.
func pages[T any](w *world, limit int, list func(tasks.Paging) (request.Page[T], error)) (items []T, count int) {
	w.t.Helper()
	for paging := (tasks.Paging{Limit: limit}); ; {
		page, err := list(paging)
		w.ok(err)
		if items, count = append(items, page.Items...), count+1; page.NextCursor == nil {
			return items, count
		}
		paging.Cursor = *page.NextCursor
	}
}

func (w *world) members(id string, state task.State) []task.Member {
	w.t.Helper()
	members, _ := pages(w, 0, func(p tasks.Paging) (request.Page[task.Member], error) {
		return w.Members(w.ctx, acme, id, tasks.MemberFilter{State: state}, p)
	})
	return members
}

// history returns the outcomes of a task's attempts, oldest first.
func (w *world) history(id string) string {
	w.t.Helper()
	all, _ := pages(w, 7, func(p tasks.Paging) (request.Page[task.Attempt], error) { return w.Attempts(w.ctx, acme, id, p) })
	var outcomes []string
	for _, attempt := range slices.Backward(all) {
		outcomes = append(outcomes, strconv.Itoa(attempt.Attempt)+":"+string(attempt.Outcome))
	}
	return strings.Join(outcomes, " ")
}
