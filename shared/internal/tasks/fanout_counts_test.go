package tasks_test

import (
	"testing"

	"github.com/errand/errand/shared/task"
)

func TestARetriedFanOutCountsTheSuccessesThatItKeepsFromTheStart(t *testing.T) {
	w := inMemory(t)
	id := w.fanOut(task.FanOut{Items: numbers(60), Mode: task.AllSettled, MaxConcurrency: 1})
	w.work(failing("3", "18", "40"))
	retry := func(fresh bool) {
		_, err := w.Retry(w.ctx, acme, id, task.Retry{RunID: w.get(id).RunID, Fresh: fresh})
		w.ok(err)
	}
	retry(false)
	equal(t, "the counts after the retry", w.counts(id), "2 1 57 0 0")
	w.settle(w.claim(), success("3"))
	equal(t, "the counts after one more success", w.counts(id), "1 1 58 0 0")
	w.work(failing("18", "40"))
	retry(false)
	equal(t, "the counts after a second retry", w.counts(id), "1 1 58 0 0")
	w.work(failing("40"))
	retry(true)
	equal(t, "the counts after a fresh retry", w.counts(id), "59 1 0 0 0")
}
