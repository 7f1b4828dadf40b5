package tasks_test

import (
	"fmt"
	"testing"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestNothingOfAWorkflowOutlastsItsRetention(t *testing.T) {
	const small = `{"name":"s#","result":1}`
	for name, c := range map[string]struct {
		life        func(w *world, id string, c *tasks.Claimed)
		listsFolder bool
	}{
		"a few steps": {life: func(w *world, _ string, c *tasks.Claimed) { w.store(c, many(small, 0, 3)) }},
		"pages": {life: func(w *world, _ string, c *tasks.Claimed) {
			w.store(c, many(small, 0, 50))
			w.store(c, many(small, 50, 1))
		}},
		"the keys of signals": {life: func(w *world, id string, _ *tasks.Claimed) {
			for i := range 20 {
				w.ok(w.signal(id, "go", `1`, fmt.Sprint(i)))
			}
		}},
		"a large result": {listsFolder: true, life: func(w *world, _ string, c *tasks.Claimed) {
			w.store(c, `{"name":"large","result":`+text(5000, "r")+`}`)
		}},
		"a large signal": {listsFolder: true, life: func(w *world, id string, _ *tasks.Claimed) {
			w.ok(w.signal(id, "go", text(5000, "r"), ""))
		}},
		"the pages of a run that was cancelled while it waited": {listsFolder: true, life: func(w *world, id string, c *tasks.Claimed) {
			w.store(c, many(small, 0, 50))
			w.store(c, `{"name":"wait","signal":"go"}`)
			w.suspend(c, "wait")
			w.cancel(id)
			_, err := w.Retry(w.ctx, tasks.Scope{}, id, task.Retry{RunID: c.Dispatch.RunID, Fresh: true})
			w.ok(err)
			*c = *w.claim()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			id, claimed := w.submit(`1`), w.claim()
			c.life(w, id, claimed)
			w.settle(claimed, success(`1`))
			w.pass(retention)
			equal(t, "what remains", w.remains(), 1) // The format's record.
			equal(t, "the folder was listed", w.usage.Counts().Calls[porttest.OpDeleteFolder] > 0, c.listsFolder)
		})
	}
}
