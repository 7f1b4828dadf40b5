package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

const (
	statsName = "stats" // the tenant, the namespace and the program
	// statsKept is longer than any record of statistics lasts.
	statsKept = 40 * 24 * time.Hour
)

var changesRepeated = newEvent("the change feed delivers changes again")

// statsAudit folds the feed of a few tasks through faults and repeats, and compares the statistics with what it saw written.
type statsAudit struct {
	*world
	records durable.Table[rules.Task]
	// states holds the state of each task of the workload, or "" before its first write.
	states map[port.Key]task.State
	want   task.Figures
	// busy counts the clients that are still at work.
	busy int
}

var _ = addKind("stats", 4, 0, func(w *world) kind {
	a := &statsAudit{world: w, records: durable.Register(w.reader.Backend, durable.Kind[rules.Task]{}), states: map[port.Key]task.State{}}
	return kind{
		workload: a.workload, programs: map[string]func(*job) task.Outcome{statsName: a.handle}, written: a.written,
		checkAllEnded: func() {}, // The folder waits for every task, so a stranded one makes the run endless.
	}
})

func (a *statsAudit) workload() {
	a.busy = a.between(1, 4)
	for i := range a.busy {
		key := strconv.Itoa(i)
		a.states[durable.KeyOf(rules.KindTask, identity.OfKey(statsName, statsName, key))] = ""
		a.spawn("client", func(self *actor) { a.submitAndOperate(self, key) })
	}
	_ = a.ports.Feed.Start(func(key port.Key) bool { // The memory ports cannot fail.
		_, ours := a.states[key]
		return ours
	})
	a.spawn("folder", a.fold)
}

func (a *statsAudit) handle(*job) task.Outcome {
	if a.chance(0.5) {
		return task.Outcome{Kind: task.OutcomeFailed, Error: "error " + strconv.Itoa(a.IntN(100))}
	}
	return task.Outcome{Kind: task.OutcomeSucceeded}
}

func (a *statsAudit) submitAndOperate(self *actor, key string) {
	defer func() { a.busy-- }()
	submission := &task.SubmitTask{
		TenantID: statsName, Namespace: statsName, Queue: trackedQueue, Program: task.Program{ID: statsName, Version: usualVersion},
		Data: []byte("1"), RetryPolicy: task.RetryPolicy{MaxAttempts: 2, RetryDelayMS: 5000}, AttemptTimeoutMS: time.Minute.Milliseconds(),
	}
	var submitted task.Task
	_ = self.performUntilAnswered("submit", &intent{}, func(ctx context.Context) (err error) {
		submitted, _, err = self.Tasks.Submit(ctx, submission, tasks.Options{IdempotencyKey: key})
		return err
	})
	self.sleep(a.upTo(oneOf(a.random, time.Second, time.Minute)))
	cancels := a.chance(0.3)
	_ = self.performUntilAnswered("operate", &intent{}, func(ctx context.Context) (err error) {
		if cancels {
			_, err = self.Tasks.Cancel(ctx, tasks.Scope{}, submitted.TaskID)
		} else {
			_, err = self.Tasks.Retry(ctx, tasks.Scope{}, submitted.TaskID, task.Retry{RunID: submitted.RunID})
		}
		return err
	})
}

func (a *statsAudit) written(_ author, writes []port.Write) {
	for _, write := range writes {
		before, ours := a.states[write.Record.Key]
		if !ours {
			continue
		}
		stored, _ := a.records.Decode(write.Record) // The service has just encoded it.
		state := stored.Value.State
		if state == before {
			continue
		}
		a.states[write.Record.Key], a.lastChange = state, max(a.lastChange, a.now)
		ends := map[task.State]*int64{task.Succeeded: &a.want.Succeeded, task.Failed: &a.want.Failed, task.Cancelled: &a.want.Cancelled}
		if before == "" {
			a.want.Submitted++
		}
		if state.Ended() {
			*ends[state]++
		}
	}
}

func (a *statsAudit) countIn(wanted func(task.State) bool) (count int64) {
	for _, state := range a.states {
		if wanted(state) {
			count++
		}
	}
	return count
}

// fold plays DynamoDB Streams: it delivers batches of any size, and now and then goes back to an earlier change.
func (a *statsAudit) fold(self *actor) {
	ctx := context.Background()
	var log port.Changes
	for next, pause := 0, time.Second; ; {
		done := a.busy == 0 && a.countIn(task.State.Ended) == int64(len(a.states))
		read, _ := a.ports.Feed.Read(ctx, 1000)
		_ = a.ports.Feed.Drop(ctx)
		log.Stream, log.Shard, log.Items = read.Stream, read.Shard, append(log.Items, read.Items...)
		if next == len(log.Items) {
			if done {
				break
			}
			self.sleep(pause)
			pause = min(2*pause, 10*time.Minute)
			continue
		}
		batch := log
		batch.Items = log.Items[next:a.between(next+1, len(log.Items))]
		err := self.perform("fold", &intent{}, func(ctx context.Context) error {
			_, err := stats.New(self.Backend, self.Tasks, self.Pipelines).Fold(ctx, batch)
			return err
		})
		switch {
		case err != nil:
			self.sleep(time.Second)
		case a.chance(0.2):
			a.count(changesRepeated)
			next = a.between(0, next)
		default:
			next += len(batch.Items)
		}
	}
	a.check(self)
}

// check compares the statistics with the model, and then lets the scope be forgotten.
func (a *statsAudit) check(self *actor) {
	ctx, ports := context.Background(), a.ports
	ports.Feed = nil
	config := a.config(ports, 0)
	config.StatsStream, config.Retention = true, statsKept
	reader := app.New(config)
	s := stats.New(reader.Backend, reader.Tasks, reader.Pipelines)
	period := stats.Selection{Since: epoch.Add(-time.Hour), Until: epoch.Add(a.now + time.Hour)}

	trends, err := s.Trends(ctx, stats.TrendQuery{Selection: period, Step: time.Hour})
	got := trends.Total
	if got.Retried, got.WaitMS, got.RunMS = 0, nil, nil; err != nil || got != a.want {
		a.failf("miscounted: the statistics have %+v, and the writes %+v (%v)", got, a.want, err)
	}
	groups, err := s.Failures(ctx, period, tasks.Paging{})
	failed := a.countIn(func(state task.State) bool { return state == task.Failed })
	for _, group := range groups.Items {
		failed -= group.Count
	}
	if err != nil || failed != 0 {
		a.failf("miscounted: the failure groups lack %d tasks (%v)", failed, err)
	}
	queues := []task.QueueStats{{Queue: trackedQueue}}
	if err := s.AddWaiting(ctx, queues); err != nil || *queues[0].WaitingTasks != 0 {
		a.failf("miscounted: tasks are said to wait, though all have ended (%v)", err)
	}

	a.lastChange = max(a.lastChange, a.now+statsKept)
	self.sleep(2 * 24 * time.Hour)
	var scopes []task.Scope
	_ = self.performUntilAnswered("list the scopes", &intent{}, func(ctx context.Context) error {
		page, err := stats.New(self.Backend, self.Tasks, self.Pipelines).Scopes.List(ctx, tasks.Scope{}, tasks.Paging{})
		scopes = page.Items
		return err
	})
	if slices.ContainsFunc(scopes, func(scope task.Scope) bool { return scope.TenantID == statsName }) {
		a.failf("miscounted: a scope is listed whose tasks have expired")
	}
}
