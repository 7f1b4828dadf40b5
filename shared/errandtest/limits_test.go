package errandtest_test

import (
	"context"
	"testing"
	"time"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestTheClockMovesOverTheWaitsOfARateAndAHold(t *testing.T) {
	var r *rig
	r = newRig(t, func(context.Context, *worker.Job[int]) (int, error) {
		if r.calls.Load() == 1 {
			return 0, worker.HoldLimit("daily", 2*day)
		}
		return 0, nil
	})
	limit := task.Limit{Concurrency: 1, Rate: &task.Rate{Count: 1, PerMS: day.Milliseconds()}}
	if _, err := r.Client.PutLimit(t.Context(), "daily", limit); err != nil {
		t.Fatal(err)
	}
	first, second := r.submit("default", "p", 1, 0), r.submit("default", "p", 2, 0)
	err := r.RunUntilIdle(t.Context())
	r.want(err, second, task.Succeeded)
	if got := r.want(err, first, task.Succeeded); got.Attempt != 1 || got.StartedAt.Sub(r.began).Truncate(time.Hour) != 3*day {
		t.Errorf("the task that held the key is %+v", got)
	}
}

func TestAPausedServiceIsIdle(t *testing.T) {
	r := newRig(t, func(context.Context, *worker.Job[int]) (int, error) { return 0, nil })
	if _, err := r.Client.PutLimit(t.Context(), "pause", task.Limit{Paused: true}); err != nil {
		t.Fatal(err)
	}
	id := r.submit("default", "p", 1, 0)
	r.want(r.RunUntilIdle(t.Context()), id, task.Queued)
	r.wantHours(0)
}
