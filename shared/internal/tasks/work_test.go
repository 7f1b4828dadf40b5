package tasks_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestAFinishedTasksMessageStartsNothingHoweverOftenItArrives(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		frame := w.frame()
		w.settle(w.accept(frame), success(`2`))
		w.usage.Reset()
		for range 200 {
			equal(w.t, "a claim", w.accept(frame), nil)
		}
		equal(w.t, "writes and sends", w.usage.Counts().WriteUnits+w.usage.Counts().MessagesSent, 0)
		w.expect(id, task.Succeeded, 1)
	})
}

func TestAMessageDuringALeaseOrBeforeItsTimeStartsNothingAndIsNotLost(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(2, 5000))
		frame := w.frame()
		first := w.accept(frame)
		equal(w.t, "a claim during the lease", w.accept(frame), nil)
		w.settle(first, failure)
		equal(w.t, "the wait reason", w.expect(id, task.Queued, 1).WaitReason, task.WaitRetryDelay)

		w.ok(frame.UnmarshalJSON(w.delayed[0].message.Body))
		w.delayed = nil // The only message left is the one that comes early.
		w.advance(4900 * time.Millisecond)
		equal(w.t, "an early claim", w.accept(frame), nil)
		w.advance(100 * time.Millisecond)
		equal(w.t, "the attempt", w.claim().Dispatch.Attempt, 2)
	})
}

func TestAFrameWithNoRunIsForTheCurrentOneAndOneOnAnotherQueueIsDropped(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	bare := task.DispatchRequest{ActivityType: "echo", WorkflowID: id}
	claimed, err := w.Accept(w.ctx, "other", bare, hasAll)
	w.ok(err)
	equal(t, "a claim from another queue", claimed, nil)
	equal(t, "the run", w.accept(bare).Dispatch.RunID, w.get(id).RunID)

	bare.WorkflowID, bare.Ordinal = w.fanOut(task.FanOut{Items: numbers(3)}), 2
	equal(t, "the member's data", string(w.accept(bare).Data), "2")
}

func TestNULSurvivesEveryPayloadAndAnyErrorIsRecorded(t *testing.T) {
	everywhere(t, func(w *world) {
		const nul = `"a\u0000b"`
		id := w.submit(nul, attempts(2, 0))
		first := w.claim()
		w.ok(w.Heartbeat(w.ctx, first.Held, json.RawMessage(nul)))
		w.ok(w.Heartbeat(w.ctx, first.Held, nil))
		w.settle(first, task.Outcome{Kind: task.OutcomeFailed, Error: "\x00\xff" + strings.Repeat("e", 3<<20)})
		equal(w.t, "the error's start", w.get(id).Error.Message[:5], "\x00\ufffde")
		second := w.claim()
		equal(w.t, "the data and checkpoint", string(second.Data)+string(second.Checkpoint), nul+nul)
		w.settle(second, success(nul))
		equal(w.t, "the result", string(w.get(id).Result), nul)
	})
}

func TestBeatsKeepALeaseButNeverExtendTheTimeout(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(1, 0), func(s *task.SubmitTask) { s.AttemptTimeoutMS = 100_000 })
		claimed := w.claim()
		for range 4 {
			equal(w.t, "leases expired", w.pass(24*time.Second).Expired, 0)
			w.ok(w.Heartbeat(w.ctx, claimed.Held, nil))
		}
		equal(w.t, "leases expired", w.pass(4*time.Second).Expired, 1)
		w.refused(w.Heartbeat(w.ctx, claimed.Held, nil), task.ErrLeaseLost)
		equal(w.t, "the error", w.expect(id, task.Failed, 1).Error.Code, task.FailureTimedOut)
	})
}

func TestAnUntrackedAttemptEndsOnlyByItsTimeout(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, func(s *task.SubmitTask) { s.Queue = "other" })
		claim, err := w.Poll(w.ctx, "other", 0, nil)
		w.ok(err)
		equal(w.t, "the window", claim.Dispatch.HeartbeatWindowMS, 0)
		equal(w.t, "leases expired", w.pass(5*time.Minute-time.Millisecond).Expired, 0)
		w.pass(time.Millisecond)
		equal(w.t, "the history", w.history(id), "1:timed_out")
	})
}

func TestABeatThatRacesTheSweeperGivesOneDecision(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		claimed := w.claim()
		w.advance(window)
		w.before(is(porttest.OpPut), func() {
			if err := w.Heartbeat(w.ctx, claimed.Held, nil); err != nil {
				w.t.Error(err)
			}
		})
		equal(w.t, "leases expired after the beat won", w.sweep().Expired, 0)

		w.advance(window)
		w.before(is(porttest.OpPut), func() { w.sweep() })
		w.refused(w.Heartbeat(w.ctx, claimed.Held, nil), task.ErrLeaseLost)
		equal(w.t, "the history", w.history(id), "1:lost")
	})
}

func TestTwoSweepersThatSeeOneLossSpendOneAttempt(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(3, 0))
		w.claim()
		w.advance(window)
		var inner int
		w.before(is(porttest.OpPut), func() { inner = w.sweep().Expired })
		outer := w.sweep().Expired
		equal(w.t, "leases expired", inner+outer, 1)
		equal(w.t, "the next attempt", w.frame().Attempt, 2)
		equal(w.t, "the history", w.history(id), "1:lost")
	})
}

func TestAnExpiredAttemptChangesNothingEvenWithALargeResult(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(text(9000, "d"), attempts(3, 0))
		stale := w.claim()
		w.pass(window)
		current := w.claim()
		w.refused(w.process().Settle(w.ctx, stale.Held, success(`"stale"`)), task.ErrLeaseLost)
		w.refused(w.process().Heartbeat(w.ctx, stale.Held, json.RawMessage(`"stale"`)), task.ErrLeaseLost)
		w.expect(id, task.Running, 2)

		w.settle(current, success(text(9000, "c")))
		// This process still remembers the stale lease as live, so it does upload.
		w.refused(w.trySettle(stale, success(text(9000, "s"))), task.ErrLeaseLost)
		equal(w.t, "blobs stored", len(w.blobs), 3)
		done := w.expect(id, task.Succeeded, 2)
		equal(w.t, "the payloads", string(done.Result)+string(done.Checkpoint), text(9000, "c"))
	})
}

func TestASettleMayBeRepeatedUntilTheNextClaim(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(3, 0))
		first := w.claim()
		w.settle(first, failure)
		w.settle(first, success(`"too late"`))
		w.expect(id, task.Queued, 1)
		w.claim()
		w.refused(w.trySettle(first, failure), task.ErrLeaseLost)
	})
}

func TestALeaseCountsOnlyForItsOwnQueue(t *testing.T) {
	w := inMemory(t)
	w.submit(`1`)
	claimed := w.claim()
	lease, err := tasks.ParseLease(claimed.Lease)
	w.ok(err)
	equal(t, "the parsed lease", lease, claimed.Held)
	lease.Queue = "other"
	w.refused(w.Settle(w.ctx, lease, success(`1`)), task.ErrLeaseLost)
	_, err = tasks.ParseLease(claimed.Lease[1:])
	w.refused(err, task.ErrInvalidInput)
}

func TestALossAfterABacklogAndAResendIsNoticedInOneWindow(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(1, 0))
		w.pass(grace)
		equal(w.t, "messages sent", w.usage.Counts().MessagesSent, 2)
		w.claim()
		equal(w.t, "leases expired", w.pass(window).Expired, 1)

		equal(w.t, "the error of a one-attempt task", w.expect(id, task.Failed, 1).Error.Code, task.FailureLost)
		w.pass(24 * time.Hour)
		equal(w.t, "further messages", len(w.frames()), 0)
	})
}

func TestFiftyRetriesAndFiftySnoozesAllHappen(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`, attempts(51, 0))
		calls := 0
		w.work(func(c *tasks.Claimed) task.Outcome {
			switch calls++; {
			case calls <= 50:
				return task.Outcome{Kind: task.OutcomeSnoozed}
			case calls <= 100:
				return failure
			default:
				return echoData(c)
			}
		})
		w.expect(id, task.Succeeded, 51)
		history := w.history(id)
		equal(w.t, "the history", [2]int{strings.Count(history, "1:snoozed"), strings.Count(history, ":failed")}, [2]int{50, 50})
	})
}

func TestRetryAfterAndSnoozeSetTheDelay(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	w.settle(w.claim(), task.Outcome{Kind: task.OutcomeFailed, RetryAfterMS: new(int64(7))})
	equal(t, "the retry's time", w.get(id).WaitUntil, w.clock().Add(7*time.Millisecond))
	w.advance(7 * time.Millisecond)
	w.settle(w.claim(), task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: 7_200_000, Checkpoint: json.RawMessage(`5`)})
	equal(t, "the wait reason", w.get(id).WaitReason, task.WaitSnoozed)
	w.pass(2*time.Hour - time.Second)
	equal(t, "early claims", len(w.claims()), 0)
	w.advance(time.Second)
	again := w.claim()
	equal(t, "the attempt and checkpoint", again.Dispatch.Attempt == 2 && string(again.Checkpoint) == "5", true)
}

func TestCancelEndsATaskAtOnceAndARetryStartsANewRun(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		frame := w.frame()
		claimed := w.accept(frame)
		w.ok(w.Heartbeat(w.ctx, claimed.Held, json.RawMessage(`5`)))
		_, err := w.Retry(w.ctx, acme, id, task.Retry{RunID: frame.RunID})
		w.refused(err, task.ErrConflict)
		_, err = w.Cancel(w.ctx, tasks.Scope{TenantID: "globex"}, id)
		w.refused(err, task.ErrNotFound)
		cancelled, err := w.process().Cancel(w.ctx, acme, id)
		w.ok(err)
		equal(w.t, "the state", cancelled.State, task.Cancelled)
		w.refused(w.Heartbeat(w.ctx, claimed.Held, nil), task.ErrLeaseLost)

		for range 2 {
			_, err = w.Retry(w.ctx, acme, id, task.Retry{RunID: frame.RunID, ProgramVersion: "2"})
			w.ok(err)
		}
		equal(w.t, "a claim for the old run", w.accept(frame), nil)
		claimed = w.accept(w.frame())
		equal(w.t, "the version and checkpoint", claimed.Dispatch.Labels[task.LabelProgramVersion]+string(claimed.Checkpoint), "25")
		w.settle(claimed, permanent)

		_, err = w.Retry(w.ctx, acme, id, task.Retry{RunID: claimed.Dispatch.RunID, Fresh: true})
		w.ok(err)
		equal(w.t, "the checkpoint after a fresh retry", len(w.claim().Checkpoint), 0)
		equal(w.t, "the history", w.history(id), "1:cancelled 1:failed 1:")
	})
}

func TestATaskWhoseBlobWasRemovedFailsByName(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(text(9000, "d"))
		w.ok(w.raw.Blobs.DeleteFolder(w.ctx, "tasks/"+id+"/"))
		equal(w.t, "claims", len(w.claims()), 0)
		equal(w.t, "the error", w.expect(id, task.Failed, 0).Error.Code, task.FailurePayloadMissing)
	})
}

func TestAPollGetsPastBadMessagesAndGivesBackWhatItsCallerLeft(t *testing.T) {
	w := inMemory(t)
	w.ok(w.raw.Queues.Send(w.ctx, "default", port.Message{Body: []byte("not a frame")}))
	id := w.submit(`1`, attempts(1, 0))
	ctx, leave := context.WithCancel(w.ctx)
	w.before(is(porttest.OpPut), leave)
	claim, err := w.Poll(ctx, "default", 0, nil)
	w.ok(err)
	equal(t, "the claim of a caller that left", claim, nil)
	w.work(echoData)
	equal(t, "the history", w.history(id), "1:snoozed 1:succeeded")
}
