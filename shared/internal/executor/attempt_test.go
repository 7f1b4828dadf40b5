package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestA24HourAttemptRunsOnceThoughTwoBeatsInARowFail(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 3, 24*time.Hour)
		r.poll(1, func(ctx context.Context, _ *executor.Attempt) task.Outcome {
			time.Sleep(24*time.Hour - time.Second)
			if ctx.Err() != nil {
				return executor.Failure(context.Cause(ctx))
			}
			return success
		})
		pass(time.Hour)
		r.failPuts.Store(2)
		pass(23 * time.Hour)
		equal(r, "failed beats", strings.Count(r.log.String(), "a heartbeat failed"), 2)
		equal(r, "the history", r.history(id), "1:succeeded")
	})
}

func TestAHungHandlerThatKeepsBeatingTimesOutAndFreesItsSlot(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 2, 2*time.Minute)
		r.poll(1, func(_ context.Context, a *executor.Attempt) task.Outcome {
			if a.Claim.Dispatch.Attempt == 1 {
				<-r.t.Context().Done()
			}
			return success
		})
		pass(2*time.Minute - time.Second)
		equal(r, "the history before the timeout", r.history(id), "1:")
		pass(20 * time.Second)
		equal(r, "the history", r.history(id), "1:timed_out 2:succeeded")
	})
}

func TestAWorkerThatCannotReachTheStoreForAWindowCancelsItsHandler(t *testing.T) {
	tracked(t, func(r *rig) {
		pass(time.Second) // The window must not end at the very moment of a sweep.
		id := r.submit(`1`, 1, time.Hour)
		endings := make(chan ending, 1)
		r.poll(1, obedient(endings))
		pass(0)
		r.failPuts.Store(1 << 30)
		end := <-endings
		equal(r, "the time until the handler's context ended", end.after, window)
		equal(r, "the cause is named", strings.Contains(end.cause.Error(), "could not be reached"), true)
		pass(window / 4)
		equal(r, "the history within 1.25 windows", r.history(id), "1:lost")
	})
}

func TestACancelReachesTheHandlerByItsNextBeat(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		endings := make(chan ending, 1)
		r.poll(1, obedient(endings))
		pass(time.Second)
		_, err := r.service.Cancel(r.t.Context(), tasks.Scope{}, id)
		r.ok(err)
		end := <-endings
		equal(r, "the time until the handler's context ended", end.after, window/4)
		equal(r, "the cause is a lost lease", errors.Is(end.cause, task.ErrLeaseLost), true)
	})
}

func TestAnUntrackedAttemptNeverBeats(t *testing.T) {
	inBubble(t, durable.Queue{}, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		endings := make(chan ending, 1)
		r.poll(1, obedient(endings))
		equal(r, "the time until the handler's context ended", (<-endings).after, time.Hour)
		pass(0)
		equal(r, "the history", r.history(id), "1:timed_out")
		equal(r, "the last beat", r.get(id).HeartbeatAt, time.Time{})
	})
}

func TestAGracefulStopSpendsNoAttemptAndKeepsTheCheckpoint(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 2, time.Hour)
		stop := r.poll(1, func(ctx context.Context, a *executor.Attempt) task.Outcome {
			<-ctx.Done()
			if err := a.SaveCheckpoint(json.RawMessage(`{"at": 7}`)); err != nil {
				r.t.Error(err)
			}
			return executor.Failure(ctx.Err())
		})
		pass(time.Minute)
		stop()
		r.poll(1, func(_ context.Context, a *executor.Attempt) task.Outcome {
			return task.Outcome{Kind: task.OutcomeSucceeded, Result: a.Checkpoint()}
		})
		pass(0)
		equal(r, "the history", r.history(id), "1:snoozed 1:succeeded")
		equal(r, "the result", string(r.get(id).Result), `{"at":7}`)
	})
}

func TestAnOutcomeAndAnUnsavedCheckpointOutlastAFault(t *testing.T) {
	inBubble(t, durable.Queue{}, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		r.poll(1, func(_ context.Context, a *executor.Attempt) task.Outcome {
			r.failPuts.Store(1 << 30)
			return executor.Failure(a.SaveCheckpoint(json.RawMessage(`7`)))
		})
		pass(time.Minute)
		r.failPuts.Store(0)
		pass(time.Minute)
		equal(r, "the history", r.history(id), "1:failed")
		equal(r, "the checkpoint", string(r.get(id).Checkpoint), "7")
	})
}

func TestEveryWayToFailIsRecordedAndNoPayloadIsLogged(t *testing.T) {
	const secret = "s3cret"
	hugeError := errors.New(secret + "\xff" + strings.Repeat("e", 3<<20))
	result := func(raw string) func() task.Outcome {
		return func() task.Outcome { return task.Outcome{Kind: task.OutcomeSucceeded, Result: json.RawMessage(raw)} }
	}
	for name, c := range map[string]struct {
		handler  func() task.Outcome
		attempts int
		message  string
	}{
		"a panic":                      {func() task.Outcome { panic(secret) }, 2, "panic: " + secret},
		"Goexit":                       {func() task.Outcome { runtime.Goexit(); return success }, 2, "without returning"},
		"an error":                     {func() task.Outcome { return executor.Failure(hugeError) }, 2, secret},
		"a result of 1 MiB and a byte": {result(`"` + strings.Repeat("r", task.MaxDataBytes-1) + `"`), 1, "1048576"},
		"a result that is not JSON":    {result(`{"` + secret), 1, "/result"},
		"a fan-out of nothing": {
			func() task.Outcome {
				return task.Outcome{Kind: task.OutcomeFanOut, FanOut: &task.FanOut{Program: program}}
			}, 1, "at least one item",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tracked(t, func(r *rig) {
				id := r.submit(strconv.Quote(secret), 2, time.Hour)
				r.poll(1, func(context.Context, *executor.Attempt) task.Outcome { return c.handler() })
				pass(0)
				failed := r.get(id)
				if failed.State != task.Failed || failed.Attempt != c.attempts || !strings.Contains(failed.Error.Message, c.message) {
					r.t.Errorf("the task is %s at attempt %d: %v", failed.State, failed.Attempt, failed.Error)
				}
				ids := `"task_id":"` + id + `","run_id":"` + failed.RunID + `","ordinal":0,"attempt":1`
				equal(r, "the log has the ids", strings.Contains(r.log.String(), ids), true)
				equal(r, "the log has the payload", strings.Contains(r.log.String(), secret), false)
			})
		})
	}
}

func TestConcurrencyIsBoundedAndFullyUsed(t *testing.T) {
	for _, concurrency := range []int{1, 7, 130} {
		tracked(t, func(r *rig) {
			for i := range 2*concurrency + 1 {
				r.submit(strconv.Itoa(i), 1, time.Hour)
			}
			var started atomic.Int64
			r.poll(concurrency, func(context.Context, *executor.Attempt) task.Outcome {
				started.Add(1)
				time.Sleep(time.Second)
				return success
			})
			pass(0)
			equal(r, "handlers started at first", int(started.Load()), concurrency)
			pass(time.Second)
			equal(r, "handlers started after a second", int(started.Load()), 2*concurrency)
		})
	}
}

func TestATaskWithOneAttemptStartsOnceThoughItsWorkerStops(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		endings := make(chan ending, 2)
		for range 2 {
			stop := r.poll(1, obedient(endings))
			pass(time.Minute)
			stop()
		}
		equal(r, "the handler's starts", len(endings), 1)
		equal(r, "the history", r.history(id), "1:failed")
		equal(r, "the failure says why", strings.Count(r.get(id).Error.Message, "the worker is stopping"), 1)
	})
}

func TestAClaimThatArrivesAfterAStopIsGivenBackUnspent(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		succeed := func(context.Context, *executor.Attempt) task.Outcome { return success }
		ctx, stop := context.WithCancel(r.t.Context())
		r.ok(r.worker(1, succeed).PollRemote(ctx, func(ctx context.Context, wait time.Duration) (*task.Claim, executor.RemoteLine, error) {
			stop()
			pass(0)
			return r.claim(ctx, wait)
		}))
		r.poll(1, succeed)
		pass(0)
		equal(r, "the history", r.history(id), "1:snoozed 1:succeeded")
	})
}

func TestAFinalFailureStandsThoughTheWorkerIsStopping(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 3, time.Hour)
		stop := r.poll(1, func(ctx context.Context, _ *executor.Attempt) task.Outcome {
			<-ctx.Done()
			return task.Outcome{Kind: task.OutcomeFailed, Error: "refunded", Final: true}
		})
		pass(time.Minute)
		stop()
		equal(r, "the history", r.history(id), "1:failed")
	})
}

func TestAPanicObeysTheAttemptsRetryDelay(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 2, time.Hour)
		r.poll(1, func(_ context.Context, a *executor.Attempt) task.Outcome {
			a.SetRetryDelay(time.Minute)
			panic("broken")
		})
		pass(time.Minute - time.Second)
		equal(r, "the history before the delay is over", r.history(id), "1:failed")
		pass(time.Second)
		equal(r, "the history", r.history(id), "1:failed 2:failed")
	})
}

func TestAnOversizedCheckpointIsLoggedAsAnErrorThoughTheHandlerIgnoresIt(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		r.poll(1, func(_ context.Context, a *executor.Attempt) task.Outcome {
			_ = a.SaveCheckpoint(json.RawMessage(`7`))
			_ = a.SaveCheckpoint(json.RawMessage(strconv.Quote(strings.Repeat("c", task.MaxCheckpointBytes))))
			return executor.Failure(errBroken)
		})
		pass(0)
		equal(r, "errors logged", strings.Count(r.log.String(), `"level":"ERROR","msg":"a checkpoint was refused`), 1)
		equal(r, "the checkpoint", string(r.get(id).Checkpoint), "7")
	})
}

func TestAnAbandonedHandlerIsReportedAndCannotWriteWhenItThaws(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		thaw, saved := make(chan struct{}), make(chan error)
		feed := r.feed(0, func(_ context.Context, a *executor.Attempt) task.Outcome {
			<-thaw
			saved <- a.SaveCheckpoint(json.RawMessage(`7`))
			return success
		})
		r.invoke(feed, r.batch(), time.Minute)
		equal(r, "a handler is abandoned", feed.HasAbandoned(), true)
		close(thaw)
		equal(r, "its checkpoint is refused", <-saved != nil, true)
		pass(0)
		equal(r, "a handler is abandoned once it has returned", feed.HasAbandoned(), false)
		equal(r, "the history", r.history(id), "1:failed")
		equal(r, "the checkpoint", string(r.get(id).Checkpoint), "")
	})
}
