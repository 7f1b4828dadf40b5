package tasks_test

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// list returns the data of the tasks that match, read three to a page.
func (w *world) list(filter tasks.Filter) string {
	w.t.Helper()
	tasks, _ := pages(w, 3, func(p tasks.Paging) (request.Page[task.Task], error) { return w.List(w.ctx, filter, p) })
	var data []string
	for _, listed := range tasks {
		equal(w.t, "a listed task's data", len(listed.Data), 0)
		data = append(data, string(w.get(listed.TaskID).Data))
	}
	return strings.Join(data, " ")
}

func TestListsAreNewestFirstAndFiltered(t *testing.T) {
	everywhere(t, func(w *world) {
		for i := range 7 {
			w.advance(time.Millisecond)
			w.submit(strconv.Itoa(i), func(s *task.SubmitTask) {
				switch i {
				case 2, 3:
					s.CorrelationKey = new("")
				case 5:
					s.Queue = "other"
				case 6:
					s.TenantID = "globex"
				}
			})
		}
		w.work(func(c *tasks.Claimed) task.Outcome {
			if c.Data[0]%3 == 0 {
				return permanent
			}
			return echoData(c)
		})
		equal(w.t, "all", w.list(tasks.Filter{Scope: acme}), "5 4 3 2 1 0")
		equal(w.t, "succeeded", w.list(tasks.Filter{Scope: acme, State: task.Succeeded}), "4 2 1")
		equal(w.t, "failed", w.list(tasks.Filter{Scope: acme, State: task.Failed}), "3 0")
		equal(w.t, "failed anywhere", w.list(tasks.Filter{State: task.Failed}), "6 3 0")
		equal(w.t, "on a queue", w.list(tasks.Filter{Scope: acme, Queue: "other"}), "5")
		equal(w.t, "with an empty key", w.list(tasks.Filter{Scope: acme, CorrelationKey: new("")}), "3 2")
		_, err := w.List(w.ctx, tasks.Filter{Scope: acme}, tasks.Paging{Cursor: "nonsense"})
		w.refused(err, task.ErrInvalidInput)
	})
}

func TestFindingAFailedTaskOrACorrelationKeyReadsNoOtherTask(t *testing.T) {
	w := inMemory(t)
	w.submit(`"wanted"`, func(s *task.SubmitTask) { s.CorrelationKey = new("k") })
	w.settle(w.claim(), permanent)
	for i := range 200 {
		w.submit(strconv.Itoa(i))
	}
	for _, filter := range []tasks.Filter{{Scope: acme, State: task.Failed}, {State: task.Failed}, {Scope: acme, CorrelationKey: new("k")}} {
		w.usage.Reset()
		page, err := w.List(w.ctx, filter, tasks.Paging{})
		w.ok(err)
		equal(t, "tasks found", len(page.Items), 1)
		equal(t, "records read", w.usage.Counts().RecordsRead, 1)
	}
}

func TestWaitHoldsTheReplyUntilTheTaskEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := inMemory(t)
		id := w.submit(`1`)
		start := time.Now()
		found, err := w.Get(w.ctx, acme, id, 20*time.Second)
		w.ok(err)
		equal(t, "the state after a whole wait", found.State, task.Queued)
		equal(t, "the time waited", time.Since(start), 20*time.Second)

		for _, waiter := range []*tasks.Service{w.Service, w.process()} {
			start = time.Now()
			time.AfterFunc(5*time.Second, func() { w.work(echoData) })
			found, err = waiter.Get(w.ctx, acme, id, 20*time.Second)
			w.ok(err)
			equal(t, "the state", found.State, task.Succeeded)
			equal(t, "answered within a second of the end", time.Since(start) <= 6*time.Second, true)
			id = w.submit(strconv.Quote(id))
		}
	})
}
