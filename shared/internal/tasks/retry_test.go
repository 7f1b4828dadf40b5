package tasks_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func (w *world) retry(id string, retry task.Retry) error {
	retry.RunID = w.get(id).RunID
	_, err := w.Retry(w.ctx, acme, id, retry)
	return err
}

func TestTheEffectKeyLastsUntilContinueAsNewOrAFreshRetry(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(2, 0))
		names := map[string]string{}
		keys := ""
		run := func(outcomes ...task.Outcome) {
			for _, outcome := range outcomes {
				claimed := w.claim()
				names[claimed.EffectKey] = cmp.Or(names[claimed.EffectKey], string(rune('a'+len(names))))
				keys += names[claimed.EffectKey]
				w.settle(claimed, outcome)
			}
		}
		run(task.Outcome{Kind: task.OutcomeSnoozed}, failure, failure)
		for range 2 {
			w.ok(w.retry(id, task.Retry{}))
			run(permanent)
		}
		w.ok(w.retry(id, task.Retry{Fresh: true}))
		run(task.Outcome{Kind: task.OutcomeContinued, Data: []byte(`2`)}, fanOutOf(task.FanOut{Items: numbers(1)}), success(`1`), success(`1`))
		equal(w.t, "the task's keys", keys, "aaaaabcdc")

		keys, id = "", w.fanOut(task.FanOut{Items: numbers(2), MaxConcurrency: 1})
		run(success(`1`), permanent)
		w.ok(w.retry(id, task.Retry{}))
		run(permanent)
		w.ok(w.retry(id, task.Retry{Fresh: true}))
		run(permanent)
		w.ok(w.retry(id, task.Retry{}))
		run(permanent)
		equal(w.t, "the members' keys", keys, "effgg")
	})
}

func TestARetrySetsVersionsByProgram(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	w.settle(w.claim(), fanOutOf(task.FanOut{Items: numbers(1)}))
	w.work(func(*tasks.Claimed) task.Outcome { return permanent })
	w.refused(w.retry(id, task.Retry{Versions: &task.Versions{"ecko": "2"}}), task.ErrInvalidInput)
	w.ok(w.retry(id, task.Retry{ProgramVersion: "3", Versions: &task.Versions{"echo": "2"}}))
	var ran []string
	w.work(func(c *tasks.Claimed) task.Outcome {
		ran = append(ran, c.Dispatch.ActivityType+"@"+c.Dispatch.Labels[task.LabelProgramVersion])
		return success(`1`)
	})
	equal(t, "the programs", fmt.Sprint(ran), "[member@3 echo@2]")
}

func TestAfterAFinalFailureNoMemberRunsAgain(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	w.settle(w.claim(), fanOutOf(task.FanOut{Items: numbers(1)}))
	w.settle(w.claim(), permanent)
	w.settle(w.claim(), task.Outcome{Kind: task.OutcomeFailed, Error: "refunded", Final: true})
	got := w.expect(id, task.Failed, 1)
	equal(
		t,
		"final, can_retry and the reason",
		fmt.Sprint(got.Final, got.CanRetry, strings.Contains(got.RetryRefusal, "fresh")),
		"true false true",
	)
	equal(t, "needs_fresh_retry", got.NeedsFreshRetry, true)
	w.refused(w.retry(id, task.Retry{}), task.ErrConflict)
	equal(t, "messages", len(w.frames()), 0)
	w.ok(w.retry(id, task.Retry{Fresh: true}))
	equal(t, "what runs first", w.claim().Dispatch.ActivityType, "echo")
}
