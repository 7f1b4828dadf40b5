package limits_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// timing is how long the calls of a modelled deployment take. On AWS every worker is a process, and delays are whole seconds.
type timing struct {
	aws               bool
	read, write, send time.Duration
}

var (
	likeDev = timing{write: 2 * time.Millisecond}
	likeAWS = timing{aws: true, read: 4 * time.Millisecond, write: 6 * time.Millisecond, send: 30 * time.Millisecond}
)

// slowQueues makes sends take time.
type slowQueues struct {
	port.Queues
	timing
}

func (q slowQueues) Send(ctx context.Context, queue string, messages ...port.Message) error {
	time.Sleep(q.send)
	for i := 0; q.aws && i < len(messages); i++ {
		messages[i].Delay = (messages[i].Delay + time.Second - 1).Truncate(time.Second)
	}
	return q.Queues.Send(ctx, queue, messages...)
}

// runBacklog lets 32 workers run a backlog under a limit, with no sweeper, and returns when each got
// its claim. It must be called inside synctest.Test, whose clock the service takes for the system's.
func runBacklog(t *testing.T, how timing, limit task.Limit, count int) (starts []time.Time) {
	ports := porttest.Intercept(memory.New(time.Now), func(_ context.Context, call porttest.Call, do func() error) error {
		switch call.Op {
		case porttest.OpPut, porttest.OpDelete:
			time.Sleep(how.write)
		case porttest.OpGet, porttest.OpGetMany, porttest.OpRange:
			time.Sleep(how.read)
		default:
		}
		return do()
	})
	ports.Queues = slowQueues{ports.Queues, how}
	config := durable.Config{Ports: ports, AnyQueue: &durable.Queue{}, Format: 2, BilledWrites: how.aws}
	w := &world{t: t, App: app.New(config)}
	_, _, err := w.Limits.Put(t.Context(), "l", limit)
	w.check(err)
	w.submitMany("p", "%d", count)

	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	defer stop()
	var mu sync.Mutex
	var workers sync.WaitGroup
	for range 32 {
		process := w.App
		if how.aws {
			process = app.New(config)
		}
		workers.Go(func() {
			for ctx.Err() == nil {
				claim, _ := process.Tasks.Poll(ctx, "q", port.MaxReceiveWait, nil) // After an error the message comes back.
				if claim == nil {
					continue
				}
				mu.Lock()
				if starts = append(starts, time.Now()); len(starts) == count {
					stop()
				}
				mu.Unlock()
				lease, _ := tasks.ParseLease(claim.Lease)
				if err := process.Tasks.Settle(t.Context(), lease, task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte("0")}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if workers.Wait(); len(starts) != count {
		t.Fatalf("%d tasks of %d started", len(starts), count)
	}
	slices.SortFunc(starts, time.Time.Compare)
	return starts
}

func TestABacklogGetsMostOfAShortRateWhenCallsTakeTime(t *testing.T) {
	for _, c := range []struct {
		timing
		perSecond int
	}{{likeDev, 100}, {likeAWS, 1}, {likeAWS, 10}} {
		t.Run(fmt.Sprintf("%d a second, AWS %t", c.perSecond, c.aws), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const spans = 6
				starts := runBacklog(t, c.timing, task.Limit{Rate: &task.Rate{Count: c.perSecond, PerMS: 1000}}, spans*c.perSecond+1)
				for i := c.perSecond; i < len(starts); i++ {
					if gap := starts[i].Sub(starts[i-c.perSecond]); gap < time.Second {
						t.Fatalf("workers got %d claims within %v", c.perSecond+1, gap)
					}
				}
				share := spans / starts[len(starts)-1].Sub(starts[0]).Seconds()
				if t.Logf("the backlog got %.0f%% of its rate", 100*share); share < 0.8 {
					t.Fail()
				}
			})
		})
	}
}

func TestAKeyThatManyProcessesWriteKeepsStartingTasks(t *testing.T) {
	for name, limit := range map[string]task.Limit{
		"concurrency 20": {Concurrency: 20}, "too high a rate": {Rate: &task.Rate{Count: 1000, PerMS: 1000}},
	} {
		synctest.Test(t, func(t *testing.T) {
			const count = 120
			starts := runBacklog(t, likeAWS, limit, count)
			rate := count / starts[count-1].Sub(starts[0]).Seconds()
			if t.Logf("%s: %.0f starts a second", name, rate); rate < 20 {
				t.Fail()
			}
		})
	}
}
