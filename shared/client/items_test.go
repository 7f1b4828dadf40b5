package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func fanOutOf(items ...string) task.SubmitFanOut {
	fanOut := task.SubmitFanOut{TenantID: "acme", Namespace: "billing"}
	fanOut.Queue, fanOut.Program = "default", task.Program{ID: "echo", Version: "1"}
	for _, item := range items {
		fanOut.Items = append(fanOut.Items, json.RawMessage(item))
	}
	return fanOut
}

// largest is a JSON string of exactly 1 MiB.
func largest(c string) string { return `"` + strings.Repeat(c, task.MaxDataBytes-len(`""`)) + `"` }

// answerBatch reads a batch by the service's rules. It names each task by the
// start of its data, and refuses the queue "unknown".
func answerBatch(r sent) (*http.Response, error) {
	items, err := request.Batch([]byte(r.body))
	if err != nil {
		return refusal(task.ErrInvalidInput)(r)
	}
	var page request.Page[task.BatchResult]
	for n, item := range items {
		result := task.BatchResult{Status: http.StatusCreated, Task: &task.Task{TaskID: fmt.Sprintf("%.4s", item.Task.Data)}}
		if item.Task.Queue == "unknown" {
			problem := task.ErrUnknownQueue.Problemf("no").At(fmt.Sprintf("/items/%d/task/queue", n))
			result = task.BatchResult{Status: problem.Status, Problem: problem}
		}
		page.Items = append(page.Items, result)
	}
	return reply(http.StatusOK, encode(page))(r)
}

func numbered(n int) []task.BatchItem {
	items := make([]task.BatchItem, n)
	for i := range items {
		items[i].Task = submission(strconv.Itoa(i))
	}
	return items
}

func TestALongBatchIsSplitAndItsResultsKeepTheCallersPositions(t *testing.T) {
	items := numbered(1002)
	items[3].Task.Data, items[4].IdempotencyKey, items[700].Task.Queue = nil, "é", "unknown"
	pointers := map[int]string{3: "/items/3/task/data", 4: "/items/4/idempotency_key", 700: "/items/700/task/queue"}
	c, s := scripted(t, answerBatch)
	results, err := c.SubmitBatch(t.Context(), items)
	if err != nil || len(results) != len(items) {
		t.Fatalf("got %d results, %v", len(results), err)
	}
	s.wantRequests(t, 2)
	for i, result := range results {
		if pointer, refused := pointers[i]; refused && result.Problem.Pointer != pointer || !refused && result.Task.TaskID != strconv.Itoa(i) {
			t.Errorf("item %d gave %+v, %+v", i, result.Task, result.Problem)
		}
	}
}

func TestABatchIsAlsoSplitByBytes(t *testing.T) {
	c, s := scripted(t, answerBatch)
	results, err := c.SubmitBatch(t.Context(), []task.BatchItem{{Task: submission(largest("a"))}, {Task: submission(largest("b"))}})
	if err != nil || results[1].Task.TaskID != `"bbb` {
		t.Errorf("got %+v, %v", results, err)
	}
	s.wantRequests(t, 2)
}

func TestAFailedBatchReturnsTheResultsBeforeIt(t *testing.T) {
	c, _ := scripted(t, answerBatch, refusal(task.ErrUnauthenticated))
	if results, err := c.SubmitBatch(t.Context(), numbered(1200)); len(results) != 500 || !errors.Is(err, task.ErrUnauthenticated) {
		t.Errorf("got %d results, %v", len(results), err)
	}
}

func TestItemsThatDoNotFitOneRequestAreUploadedInOrder(t *testing.T) {
	fanOut := fanOutOf("0", largest("a"), largest("b"), "1")
	page := func(id string) answer { return reply(http.StatusCreated, encode(request.ItemsPage{Page: id})) }
	c, s := scripted(t, slices.Repeat([]answer{page("first"), page("second"), queued(http.StatusCreated)}, 2)...)
	if _, err := c.SubmitFanOut(t.Context(), fanOut, client.SubmitOptions{}); err != nil {
		t.Fatal(err)
	}
	err := c.Settle(t.Context(), "lease", task.Outcome{Kind: task.OutcomeFanOut, FanOut: &fanOut.FanOut})
	s.wantRequests(t, 6)

	first, firstErr := request.Items([]byte(s.sent[0].body))
	second, secondErr := request.Items([]byte(s.sent[1].body))
	submitted, submitErr := request.FanOut([]byte(s.sent[2].body))
	if err := errors.Join(err, firstErr, secondErr, submitErr); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(slices.Concat(first, second), fanOut.Items) || !slices.Equal(submitted.Pages, []string{"first", "second"}) {
		t.Errorf("uploaded %d and %d items, and submitted %s", len(first), len(second), s.sent[2].body)
	}
	if settle := s.sent[5]; settle.line != "POST /v1/work/settle" || !strings.Contains(settle.body, `"pages":[`) {
		t.Errorf("settled with %.200v", settle)
	}
}

func TestEqualPagesAreUploadedOneByOne(t *testing.T) {
	c, fanOut := errandtest.New(t).Client, fanOutOf(largest("a"), largest("a"), largest("a"))
	submitted, err := c.SubmitFanOut(t.Context(), fanOut, client.SubmitOptions{})
	if err != nil || submitted.Task.FanOut.Total != 3 {
		t.Errorf("got %+v, %v", submitted, err)
	}
}

func TestABadLastItemIsRefusedBeforeAnyPageIsSent(t *testing.T) {
	c, s := scripted(t, queued(http.StatusCreated))
	fanOut := fanOutOf(largest("a"), largest("b"), largest("c"), "{")
	_, submitErr := c.SubmitFanOut(t.Context(), fanOut, client.SubmitOptions{})
	settleErr := c.Settle(t.Context(), "lease", task.Outcome{Kind: task.OutcomeFanOut, FanOut: &fanOut.FanOut})
	for pointer, err := range map[string]error{"/items/3": submitErr, "/outcome/fan_out/items/3": settleErr} {
		if problem, _ := errors.AsType[*task.Problem](err); problem == nil || problem.Pointer != pointer {
			t.Errorf("got %v, want a refusal at %s", err, pointer)
		}
	}
	s.wantRequests(t, 0)
}

func TestAnIteratorThatCannotStartAgainStartsNoFanOut(t *testing.T) {
	c, s := scripted(t, queued(http.StatusCreated))
	left := 3
	_, err := c.SubmitFanOutFrom(t.Context(), fanOutOf(), func(yield func(json.RawMessage, error) bool) {
		for ; left > 0 && yield([]byte(largest("a")), nil); left-- {
		}
	}, client.SubmitOptions{})
	if s.wantRequests(t, 0); err == nil || !strings.Contains(err.Error(), "second time") {
		t.Errorf("got %v", err)
	}
}

func TestALargeFanOutIsUploadedWithoutACopyOfItsItems(t *testing.T) {
	const items = 48
	fanOut := fanOutOf(largest("a"))
	fanOut.Items = slices.Repeat(fanOut.Items, items)
	before, most := liveBytes(), int64(0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		most = max(most, liveBytes()-before)
		fmt.Fprintf(w, `{"page":"p","task_id":%q}`, taskID)
	}))
	c, err := client.New(client.Options{URL: server.URL})
	must(t, err)
	_, err = c.SubmitFanOut(t.Context(), fanOut, client.SubmitOptions{})
	if server.Close(); err != nil || most > items<<20/4 {
		t.Errorf("%d MiB of items took %d MiB more: %v", items, most>>20, err)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
