package executor_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

func failAtOnce(context.Context, *executor.Attempt) task.Outcome { return executor.Failure(errBroken) }

func (r *rig) start(w *executor.Worker, remote bool) {
	if remote {
		r.running.Go(func() { _ = w.PollRemote(r.t.Context(), r.claim) })
		return
	}
	feed := r.direct(w)
	r.running.Go(func() { feed.Poll(r.t.Context()) })
}

func (r *rig) submitMany(program task.Program, count, maxAttempts int) (ids []string) {
	for i := range count {
		ids = append(ids, r.submitTo(program, strconv.Itoa(i), maxAttempts, time.Hour))
	}
	return ids
}

func (r *rig) count(ids []string, state task.State) (n int) {
	for _, id := range ids {
		if r.get(id).State == state {
			n++
		}
	}
	return n
}

func TestABrokenWorkerLeavesTheTasksToAWorkingOne(t *testing.T) {
	for _, remote := range []bool{false, true} {
		for _, takesAny := range []bool{false, true} {
			for _, concurrency := range []int{1, 4, 32} {
				t.Run(fmt.Sprintf("remote %t, any program %t, concurrency %d", remote, takesAny, concurrency), func(t *testing.T) {
					tracked(t, func(r *rig) {
						ids := r.submitMany(program, 20, 3)
						broken := r.worker(concurrency, failAtOnce)
						if takesAny {
							broken.HandleAny(failAtOnce)
						}
						r.start(broken, remote)
						r.start(executorThatTakes(time.Second), remote)
						pass(90 * time.Second)
						if succeeded := r.count(ids, task.Succeeded); succeeded < 18 {
							r.t.Errorf("%d of 20 tasks succeeded, and %d failed", succeeded, r.count(ids, task.Failed))
						}
						equal(r, "warnings that say why", strings.Count(r.log.String(), "keep failing at once"), 1)
					})
				})
			}
		}
	}
}

func executorThatTakes(d time.Duration) *executor.Worker {
	w := executor.NewWorker(executor.Settings{Queue: "q", Concurrency: 1})
	w.HandleAny(func(context.Context, *executor.Attempt) task.Outcome {
		time.Sleep(d)
		return success
	})
	return w
}

func TestOneBadProgramDoesNotHoldUpAWorkersOthers(t *testing.T) {
	for _, remote := range []bool{false, true} {
		tracked(t, func(r *rig) {
			bad := task.Program{ID: "bad", Version: "1"}
			w := r.worker(1, func(context.Context, *executor.Attempt) task.Outcome { return success })
			w.HandleAny(failAtOnce)
			slowed, ids := r.submitMany(bad, 100, 3), r.submitMany(program, 20, 3)
			r.start(w, remote)
			pass(0)
			equal(r, "good tasks that succeeded at once", r.count(ids, task.Succeeded), 20)
			equal(r, "bad tasks that failed", r.count(slowed, task.Failed), 0)
		})
	}
}

func TestASlowedWorkerGoesOnTryingAndSpeedsUpWhenItIsMended(t *testing.T) {
	tracked(t, func(r *rig) {
		ids := r.submitMany(program, 50, 10)
		var mended atomic.Bool
		var failures atomic.Int64
		r.poll(1, func(context.Context, *executor.Attempt) task.Outcome {
			if mended.Load() {
				return success
			}
			failures.Add(1)
			return executor.Failure(errBroken)
		})
		pass(time.Minute)
		equal(r, "failures: three, and one after each pause of 1, 2, 4, 8 and then 10 s", failures.Load(), 3+8)
		mended.Store(true)
		pass(10 * time.Second)
		equal(r, "tasks that succeeded", r.count(ids, task.Succeeded), 50)
	})
}

func TestFailuresThatDoNotSuggestABrokenWorkerSlowNothing(t *testing.T) {
	for name, c := range map[string]struct {
		tasks     int
		neverSlow bool
		handler   executor.Handler
	}{
		"one task":  {tasks: 1, handler: failAtOnce},
		"NeverSlow": {tasks: 8, handler: failAtOnce, neverSlow: true},
		"permanent failures": {tasks: 8, handler: func(context.Context, *executor.Attempt) task.Outcome {
			return executor.PermanentFailure(errBroken)
		}},
		"slow failures": {tasks: 8, handler: func(ctx context.Context, a *executor.Attempt) task.Outcome {
			time.Sleep(time.Second)
			return failAtOnce(ctx, a)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tracked(t, func(r *rig) {
				ids, w := r.submitMany(program, c.tasks, 6), r.worker(8, c.handler)
				w.NeverSlow = c.neverSlow
				r.start(w, false)
				pass(6 * time.Second)
				equal(r, "tasks that failed", r.count(ids, task.Failed), c.tasks)
			})
		})
	}
}
