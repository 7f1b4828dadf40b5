package errandtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const day = 24 * time.Hour

// rig is a service whose worker runs one handler, as the program "p".
type rig struct {
	*errandtest.Service
	t     *testing.T
	began time.Time
	calls atomic.Int64
}

func newRig(t *testing.T, handler func(context.Context, *worker.Job[int]) (int, error), options ...worker.HandleOption) *rig {
	r, w := &rig{t: t}, worker.New(worker.Options{Log: slog.New(slog.DiscardHandler)})
	worker.Handle(w, "p", "1", func(ctx context.Context, job *worker.Job[int]) (int, error) {
		r.calls.Add(1)
		return handler(ctx, job)
	}, options...)
	r.Service = errandtest.New(t, w)
	r.began = r.Now()
	return r
}

func (r *rig) submit(queue, program string, data int, runAfter time.Duration) string {
	r.t.Helper()
	submitted, err := r.Client.Submit(r.t.Context(), task.SubmitTask{
		TenantID: "t", Namespace: "n", Queue: queue, Program: task.Program{ID: program, Version: "1"},
		Data: json.RawMessage(fmt.Sprint(data)), RetryPolicy: task.RetryPolicy{MaxAttempts: 3},
	}, client.SubmitOptions{RunAt: r.Now().Add(runAfter)})
	if err != nil {
		r.t.Fatal(err)
	}
	return submitted.Task.TaskID
}

// want checks a task's state without waiting for it.
func (r *rig) want(err error, id string, state task.State) task.Task {
	r.t.Helper()
	got, getErr := r.Client.Get(r.t.Context(), id)
	if err := errors.Join(err, getErr); err != nil || got.State != state {
		r.t.Fatalf("the task is %s (%s, %v), not %s: %v", got.State, got.WaitReason, got.Error, state, err)
	}
	return got
}

// wantHours checks how far the clock has moved, in whole hours, so that the real time of the test does not matter.
func (r *rig) wantHours(hours int) {
	r.t.Helper()
	if got := r.Now().Sub(r.began); int(got.Round(time.Minute).Hours()) != hours {
		r.t.Errorf("%v have passed, not %d hours", got, hours)
	}
}

func TestRunUntilIdleGoesThroughEveryKindOfWaitAndNoFurther(t *testing.T) {
	r := newRig(t, func(ctx context.Context, job *worker.Job[int]) (int, error) {
		var snoozed bool
		switch _, _ = job.LoadCheckpoint(&snoozed); {
		case job.Data > 0 && job.Attempt == 1: // A member.
			return 0, worker.RetryAfter(errors.New("busy"), time.Duration(job.Data)*time.Minute)
		case job.Data > 0:
			return 0, nil
		case job.FanOut == nil:
			return 0, worker.FanOut(job.Program, []int{1, 14, 16, 120}, worker.FanOutOptions{})
		case !snoozed:
			return 0, errors.Join(job.SaveCheckpoint(ctx, true), worker.Snooze(100*day))
		default:
			return int(time.Until(job.Now().Add(time.Minute)) / day), nil
		}
	})
	id := r.submit("default", "p", 0, 3*day)
	if got := r.want(r.RunUntilIdle(t.Context()), id, task.Succeeded); string(got.Result) != "103" || r.calls.Load() != 11 {
		t.Errorf("the handler saw day %s, after %d calls", got.Result, r.calls.Load())
	}
	r.wantHours(103*24 + 2)
}

func TestRunUntilIdleDoesNotWaitForWorkThatNothingWillRun(t *testing.T) {
	r := newRig(t, func(context.Context, *worker.Job[int]) (int, error) { return 0, nil })
	done, unserved, cancelled := r.submit("default", "p", 0, 0), r.submit("other", "p", 1, 0), r.submit("default", "p", 2, 50*day)
	_, err := r.Client.Cancel(t.Context(), cancelled)
	r.want(errors.Join(err, r.RunUntilIdle(t.Context())), done, task.Succeeded)
	r.want(nil, unserved, task.Queued)
	r.wantHours(0)
}

func TestRunUntilIdleFailsATaskOfAnUnknownProgram(t *testing.T) {
	r := newRig(t, nil)
	id := r.submit("default", "unknown", 0, 0)
	if got := r.want(r.RunUntilIdle(t.Context()), id, task.Failed); got.Error.Code != task.FailureUnknownProgram {
		t.Errorf("got %v", got.Error)
	}
}

func TestRunUntilIdleLeavesNoTaskUnfinished(t *testing.T) {
	r := newRig(t, func(_ context.Context, job *worker.Job[int]) (int, error) {
		if job.Attempt < 3 {
			return 0, worker.RetryAfter(errors.New("again"), time.Duration(job.Data%4)*7*time.Minute)
		}
		return 0, nil
	})
	for n := range int64(50) {
		r.submit("default", "p", int(2*n), 0)
		id := r.submit("default", "p", int(2*n+1), 0)
		if r.want(r.RunUntilIdle(t.Context()), id, task.Succeeded); r.calls.Load() != 6*(n+1) {
			t.Fatalf("%d calls after round %d", r.calls.Load(), n)
		}
	}
}

func TestWorkThatNeverEndsNeedsRunFor(t *testing.T) {
	r := newRig(t, func(context.Context, *worker.Job[int]) (int, error) { return 0, worker.Snooze(day) })
	id := r.submit("default", "p", 0, 0)
	for _, step := range []struct {
		d     time.Duration
		calls int64
	}{{0, 1}, {23 * time.Hour, 1}, {2 * time.Hour, 2}, {30 * day, 32}} {
		if r.want(r.RunFor(t.Context(), step.d), id, task.Queued); r.calls.Load() != step.calls {
			t.Errorf("after %v more: %d calls, want %d", step.d, r.calls.Load(), step.calls)
		}
	}
	r.wantHours(31*24 + 1)
	if err := r.RunUntilIdle(t.Context()); !strings.Contains(fmt.Sprint(err), "use RunFor") {
		t.Errorf("got %v", err)
	}
}

func TestTheClockDoesNotJumpWhileAHandlerRuns(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	r := newRig(t, func(ctx context.Context, _ *worker.Job[int]) (int, error) {
		giveUp()
		<-ctx.Done()
		return 0, nil
	})
	id := r.submit("default", "p", 0, day)
	if err := r.RunFor(ctx, 2*day); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "running: 1") {
		t.Errorf("got %v", err)
	}
	r.want(nil, id, task.Running)
	r.wantHours(24)
}

func TestAPanicObeysWithBackoff(t *testing.T) {
	r := newRig(t, func(context.Context, *worker.Job[int]) (int, error) { panic("no") }, worker.WithBackoff(2*time.Hour, day))
	id := r.submit("default", "p", 0, 0)
	if got := r.want(r.RunFor(t.Context(), 59*time.Minute), id, task.Queued); got.WaitReason != task.WaitRetryDelay || r.calls.Load() != 1 {
		t.Errorf("it waits for %s after %d calls", got.WaitReason, r.calls.Load())
	}
	r.want(r.RunUntilIdle(t.Context()), id, task.Failed)
}

func TestTheEffectKeyOutlastsRetriesAndAFinalFailureTakesOnlyAFreshOne(t *testing.T) {
	var keys []string
	r := newRig(t, func(_ context.Context, job *worker.Job[int]) (int, error) {
		if keys = append(keys, job.EffectKey); len(keys) <= 3 {
			return 0, errors.New("the reply was lost")
		}
		return 0, worker.Final(errors.New("refunded"))
	})
	id := r.submit("default", "p", 0, 0)
	retry := func(fresh bool) error {
		failed := r.want(r.RunUntilIdle(t.Context()), id, task.Failed)
		_, err := r.Client.Retry(t.Context(), id, task.Retry{RunID: failed.RunID, Fresh: fresh})
		return errors.Join(err, r.RunUntilIdle(t.Context()))
	}
	if got := r.want(retry(false), id, task.Failed); !got.Final || retry(false) == nil {
		t.Errorf("a plain retry follows %+v", got)
	}
	if r.want(retry(true), id, task.Failed); len(keys) != 5 || len(slices.Compact(keys[:4])) != 1 || keys[4] == keys[0] {
		t.Errorf("the keys were %q", keys)
	}
}
