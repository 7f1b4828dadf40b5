package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// invoke hands a batch to a feed as Lambda would, with this much time left.
func (r *rig) invoke(feed *executor.Direct, batch []port.Delivery, left time.Duration) (failed string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), left)
	defer cancel()
	failed = strings.Join(feed.Handle(ctx, batch), " ")
	r.ok(ctx.Err())
	return failed
}

func (r *rig) batch() []port.Delivery {
	batch, err := r.config.Ports.Queues.Receive(r.t.Context(), "q", port.MaxReceive, 0)
	r.ok(err)
	return batch
}

func TestOneBadAndOneSlowRecordLeaveTheRestOfABatchAlone(t *testing.T) {
	tracked(t, func(r *rig) {
		var ids []string
		for i := range 9 {
			ids = append(ids, r.submit(strconv.Itoa(i), 1, time.Hour))
		}
		feed := r.feed(0, func(_ context.Context, a *executor.Attempt) task.Outcome {
			if string(a.Claim.Data) == "0" {
				time.Sleep(10 * time.Minute)
			}
			return success
		})
		start := time.Now()
		batch := append([]port.Delivery{{Body: []byte(`{"attempt":0}`), Receipt: "bad"}}, r.batch()...)
		equal(r, "the records to come back", r.invoke(feed, batch, 15*time.Minute), "bad")
		equal(r, "the slow task", r.history(ids[0]), "1:succeeded")
		for _, id := range ids[1:] {
			equal(r, "the time that another task took", r.get(id).EndedAt.Sub(start), 0)
		}
	})
}

func TestWithAlmostNoTimeLeftNothingIsClaimed(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Minute)
		feed := r.feed(0, func(context.Context, *executor.Attempt) task.Outcome { return success })
		batch := r.batch()
		equal(r, "the records to come back", r.invoke(feed, batch, 10*time.Second-time.Millisecond), batch[0].Receipt)
		equal(r, "the history", r.history(id), "")
		equal(r, "the records to come back", r.invoke(feed, batch, 10*time.Second), "")
		equal(r, "the history", r.history(id), "1:succeeded")
	})
}

func TestAHandlersContextEndsBeforeTheFunctionDoesAndEvenAHungOneIsSettled(t *testing.T) {
	tracked(t, func(r *rig) {
		id := r.submit(`1`, 1, time.Hour)
		endings := make(chan ending, 1)
		feed := r.feed(0, func(ctx context.Context, a *executor.Attempt) task.Outcome {
			obedient(endings)(ctx, a)
			<-r.t.Context().Done()
			return success
		})
		equal(r, "the records to come back", r.invoke(feed, r.batch(), time.Minute), "")
		equal(r, "the time until the handler's context ended", (<-endings).after, 55*time.Second)
		equal(r, "the failure says why", strings.Contains(r.get(id).Error.Message, "time ran out"), true)
	})
}

func TestAnAttemptThatWaitedForASlotIsNotSpentWhenTheFunctionEnds(t *testing.T) {
	for maxAttempts, wantStarts := range map[int]int{1: 2, 2: 3} {
		tracked(t, func(r *rig) {
			first, second := r.submit(`1`, 1, time.Minute), r.submit(`2`, maxAttempts, time.Minute)
			starts := 0
			feed := r.feed(1, func(ctx context.Context, _ *executor.Attempt) task.Outcome {
				starts++
				if err := backoff.Sleep(ctx, 40*time.Second); err != nil {
					return executor.Failure(err)
				}
				return success
			})
			for range 2 {
				equal(r, "the records to come back", r.invoke(feed, r.batch(), 70*time.Second), "")
			}
			equal(r, "the first task", r.history(first), "1:succeeded")
			equal(r, "the second task", r.history(second), "1:snoozed 1:succeeded")
			equal(r, "the handler's starts", starts, wantStarts)
		})
	}
}

// serviceLine stands in for HTTP, which cannot run on synctest's clock.
type serviceLine struct {
	executor.Line // nil: these tests use no steps and no members
	service       *tasks.Service
	lease         tasks.Lease
}

func (l serviceLine) Heartbeat(ctx context.Context, checkpoint json.RawMessage) error {
	return l.service.Heartbeat(ctx, l.lease, checkpoint)
}

func (l serviceLine) Settle(ctx context.Context, outcome task.Outcome) error {
	return l.service.Settle(ctx, l.lease, outcome)
}

func (serviceLine) Watch() (<-chan struct{}, func()) { return nil, func() {} }

func (r *rig) claim(ctx context.Context, wait time.Duration) (*task.Claim, executor.RemoteLine, error) {
	claim, err := r.service.Poll(ctx, "q", wait, nil)
	if claim == nil {
		return nil, nil, err
	}
	lease, err := tasks.ParseLease(claim.Lease)
	return claim, remoteLine{serviceLine{service: r.service, lease: lease}, r}, err
}

type remoteLine struct {
	serviceLine
	rig *rig
}

func (l remoteLine) SettleAndClaim(ctx context.Context, outcome task.Outcome) (*task.Claim, executor.RemoteLine, error) {
	if err := l.Settle(ctx, outcome); err != nil {
		return nil, nil, err
	}
	return l.rig.claim(ctx, 0)
}

func TestARemoteWorkerHoldsOneRequestWhenIdleOutlastsAnOutageAndEndsWhenRefused(t *testing.T) {
	tracked(t, func(r *rig) {
		var held, running atomic.Int64
		var trouble atomic.Pointer[error]
		claim := func(ctx context.Context, wait time.Duration) (*task.Claim, executor.RemoteLine, error) {
			if err := trouble.Load(); err != nil {
				return nil, nil, *err
			}
			held.Add(1)
			defer held.Add(-1)
			return r.claim(ctx, wait)
		}
		w := r.worker(4, func(ctx context.Context, _ *executor.Attempt) task.Outcome {
			running.Add(1)
			<-ctx.Done()
			return executor.Failure(ctx.Err())
		})
		ended := make(chan error)
		go func() { ended <- w.PollRemote(r.t.Context(), claim) }()
		pass(time.Minute)
		equal(r, "requests held while idle", held.Load(), 1)

		trouble.Store(&errBroken)
		pass(time.Minute)
		id := r.submit(`0`, 2, time.Hour)
		r.submit(`1`, 1, time.Hour)
		trouble.Store(nil)
		pass(time.Minute)
		equal(r, "handlers running", running.Load(), 2)

		trouble.Store(new(error(task.ErrForbidden.Problemf("not this queue"))))
		equal(r, "the worker ended with the refusal", errors.Is(<-ended, task.ErrForbidden), true)
		equal(r, "the history", r.history(id), "1:snoozed")
	})
}
