package tasks_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// billed returns a world that saves writes, as one on AWS does at format 2.
func billed(t *testing.T) *world {
	w := inMemory(t)
	w.backend.BilledWrites = true
	return w
}

func TestASharedBeatKeepsOnlyTheAttemptsThatStillBeat(t *testing.T) {
	w := billed(t)
	alive, silent := w.submit(`1`), w.submit(`2`)
	c := w.claimsByData()["1"]
	for range 12 {
		w.pass(window / 4)
		w.ok(w.Heartbeat(w.ctx, c.Held, nil))
	}
	equal(t, "the state of the one that beats", w.get(alive).State, task.Running)
	equal(t, "its latest beat", w.get(alive).HeartbeatAt, w.clock())
	equal(t, "the error of the silent one", w.get(silent).Error.Code, task.FailureLost)
	w.pass(window)
	equal(t, "its state a window after its last beat", w.get(alive).State, task.Running)
	w.pass(window / 4)
	w.refused(w.Heartbeat(w.ctx, c.Held, nil), task.ErrLeaseLost)
}

func TestABeatThatRacesASweeperWhoseClockIsAheadKeepsItsLease(t *testing.T) {
	w := billed(t)
	id := w.submit(`1`)
	c := w.claim()
	writesTask := func(call porttest.Call) bool {
		return len(call.Writes) == 1 && call.Writes[0].Record.Key.Partition == "task#"+id
	}
	w.before(writesTask, func() {
		w.advance(-window) // The worker's clock says that its lease has half a window left.
		w.ok(w.Heartbeat(w.ctx, c.Held, nil))
	})
	w.pass(window * 3 / 2)
	equal(t, "its state", w.get(id).State, task.Running)
}

func TestAWorkerThatSharesBeatsHearsOfACancelInAnotherProcess(t *testing.T) {
	for _, eventIsLost := range []bool{false, true} {
		w := billed(t)
		id := w.submit(`1`)
		c := w.claim()
		w.setFault(func(call porttest.Call, do func() error) error {
			if eventIsLost && len(call.Writes) == 1 && call.Writes[0].Record.Key.Partition[:6] == "beats#" {
				return errBroken
			}
			return do()
		})
		_, err := w.process().Cancel(w.ctx, tasks.Scope{}, id)
		w.ok(err)
		w.setFault(nil)
		for beats := 0; eventIsLost && beats < int(grace/(window/4)); beats++ {
			w.ok(w.Heartbeat(w.ctx, c.Held, nil))
			w.pass(window / 4)
		}
		w.advance(window / 4)
		w.refused(w.Heartbeat(w.ctx, c.Held, nil), task.ErrLeaseLost)
	}
}

func TestAnUndoWaitsForTheSharedLeaseOfACancelledAttempt(t *testing.T) {
	w := billed(t)
	id := w.submit(`1`)
	c := w.claim()
	w.store(c, starting("undo", "refund"))
	for range 8 {
		w.advance(window / 4)
		w.ok(w.Heartbeat(w.ctx, c.Held, nil))
	}
	_, err := w.process().Cancel(w.ctx, tasks.Scope{}, id)
	w.ok(err)
	w.pass(window)
	equal(t, "the undos that began within the lease", len(w.claims()), 0)
	w.pass(window)
	equal(t, "the undos that began after it", len(w.claims()), 1)
}

func TestALeaseLostBehindABacklogIsFoundFirst(t *testing.T) {
	w := inMemory(t)
	w.backend.Grace, w.backend.Parallelism = window, 1
	for i := range 8000 { // over a page for each shard
		w.submit(strconv.Itoa(i))
	}
	w.advance(time.Millisecond)
	w.frames()
	id := w.submit(`"last"`)
	w.claim()
	w.advance(window)
	shard, resent, resentBefore := "", 0, -1
	w.setFault(func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpQuery && call.Span.Partition != shard {
			shard, resent = call.Span.Partition, 0
		}
		if len(call.Writes) == 1 && call.Writes[0].Record.Key.Partition == "task#"+id && resentBefore < 0 {
			resentBefore = resent
		}
		resent += len(call.Messages)
		return do()
	})
	w.sweep()
	equal(t, "the messages that its shard resent before the lease was taken", resentBefore, 0)
}

func TestAnAttemptThatSharesBeatsTimesOutAndIsNotLost(t *testing.T) {
	w := billed(t)
	id := w.submit(`1`)
	c := w.claim()
	for left := time.Duration(c.AttemptTimeoutMS) * time.Millisecond; left > 0; left -= window / 4 {
		w.ok(w.Heartbeat(w.ctx, c.Held, nil))
		w.advance(window / 4) // No sweep copies the beats to the task's record.
	}
	w.refused(w.Settle(w.ctx, c.Held, task.Outcome{Kind: task.OutcomeFailed, Error: "late"}), task.ErrLeaseLost)
	equal(t, "its error", w.get(id).Error.Code, task.FailureTimedOut)
}

func TestASettleThatMeetsAFaultKeepsItsSharedLease(t *testing.T) {
	w := billed(t)
	id := w.submit(`1`)
	w.submit(`2`)
	claims := w.claimsByData()
	settling, other := claims["1"].Held, claims["2"].Held
	for range 8 {
		w.advance(window / 4)
		w.ok(w.Heartbeat(w.ctx, settling, nil))
		w.ok(w.Heartbeat(w.ctx, other, nil))
	}
	done := task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte(`1`)}
	w.setFault(func(porttest.Call, func() error) error { return errBroken })
	equal(t, "whether the settle failed", w.Settle(w.ctx, settling, done) != nil, true)
	w.setFault(nil)
	w.advance(window / 4)
	w.ok(w.Heartbeat(w.ctx, other, nil))
	w.sweep()
	w.ok(w.Settle(w.ctx, settling, done))
	equal(t, "its state", w.get(id).State, task.Succeeded)
}

// The simulation spreads a worker's calls over processes, so it cannot share beats.
func TestNoSharedLeaseIsTakenWithinAWindowOfAnAcknowledgedBeat(t *testing.T) {
	type attempt struct {
		id      string
		lease   tasks.Lease
		heardAt time.Time
	}
	for seed := range uint64(8) {
		w, random := billed(t), rand.New(rand.NewPCG(seed, 0))
		var attempts []*attempt
		passAndCheck := func(d time.Duration) {
			w.pass(d)
			for _, a := range attempts {
				if silent := w.clock().Sub(a.heardAt); silent < window && w.get(a.id).State != task.Running {
					t.Fatalf("seed %d: a lease was taken %v after a beat", seed, silent)
				}
			}
		}
		// A faulty write is slow, and then fails, lands, or does both.
		faulty := func(call porttest.Call, do func() error) error {
			if len(call.Writes) == 0 {
				return do()
			}
			w.setFault(nil)
			passAndCheck(time.Duration(random.Int64N(int64(window / 4))))
			if random.IntN(3) == 0 {
				return port.ErrThrottled
			}
			return cmp.Or(do(), []error{nil, port.ErrThrottled}[random.IntN(2)])
		}
		for step := range 60 {
			if len(attempts) == 0 || random.IntN(15) == 0 {
				id := w.submit(strconv.Itoa(step), func(s *task.SubmitTask) { s.RetryPolicy.MaxAttempts, s.AttemptTimeoutMS = 1, 3_600_000 })
				attempts = append(attempts, &attempt{id, w.claim().Held, w.clock()})
			}
			if random.IntN(3) == 0 {
				w.setFault(faulty)
			}
			a, sentAt := attempts[random.IntN(len(attempts))], w.clock()
			if w.Heartbeat(w.ctx, a.lease, []json.RawMessage{nil, nil, nil, []byte(`1`)}[random.IntN(4)]) == nil {
				a.heardAt = sentAt
			}
			w.setFault(nil)
			passAndCheck(time.Duration(random.Int64N(int64(window / 5))))
		}
		w.pass(window + window/5)
		for _, a := range attempts {
			equal(t, "the state after a silence", w.get(a.id).State, task.Failed)
		}
	}
}
