package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

const (
	limitNamespace = "limited"
	// Each task's data is [account, number].
	limitAccounts = 3
)

var (
	limitPrograms = []string{"limited-a", "limited-b"}

	limitHeld = newEvent("a handler holds its key")
)

var _ = addKind("limit", 6, 2, func(w *world) kind {
	a := newLimitAudit(w)
	return kind{
		workload: a.workload,
		programs: map[string]func(*job) task.Outcome{limitPrograms[0]: a.handle, limitPrograms[1]: a.handle},
		written:  a.written, checkAllEnded: a.checkAllEnded,
	}
})

func (a *limitAudit) workload() {
	if len(a.behaviour.queues) > 1 {
		// A key with tasks on several queues sends its alarms to the built-in one.
		if a.idleWorkers[durable.BuiltInQueue] == nil {
			a.idleWorkers[durable.BuiltInQueue] = &waitList{}
		}
		a.spawn("worker", func(self *actor) { (&worker{actor: self, queue: durable.BuiltInQueue}).serve() })
	}
	a.spawn("admin", a.administer)
}

func (a *limitAudit) newLimit() task.Limit {
	limit := task.Limit{
		Match: task.Match{Programs: oneOf(a.random, limitPrograms, limitPrograms, limitPrograms[:1])},
		Per:   oneOf(a.random, nil, []string{"/data/0"}),
	}
	if a.chance(0.5) {
		limit.Rate = &task.Rate{Count: a.between(1, 3), PerMS: oneOf(a.random, int64(1000), 20_000, 20_000, 20*60_000)}
	}
	if limit.Rate == nil || a.chance(0.4) {
		limit.Concurrency = a.between(1, 3)
	}
	return limit
}

// administer declares the limits, starts the clients, and then changes the limits. It leaves no pause.
func (a *limitAudit) administer(admin *actor) {
	limits := make([]task.Limit, oneOf(a.random, 1, 1, 2, 3))
	nameOf := func(i int) string { return fmt.Sprint("limit-", i) }
	put := func(name string, limit task.Limit) {
		_ = admin.performUntilAnswered("declare "+name, &intent{}, func(ctx context.Context) error {
			_, _, err := admin.Limits.Put(ctx, name, limit)
			return err
		})
	}
	for i := range limits {
		limits[i] = a.newLimit()
		put(nameOf(i), limits[i])
	}
	for range a.between(1, 2) {
		a.spawn("client", a.submit)
	}
	for range oneOf(a.random, 0, 0, 1, 3) {
		admin.sleep(a.upTo(time.Minute))
		i := a.IntN(len(limits))
		switch name := nameOf(i); a.IntN(4) {
		case 0:
			limits[i].Concurrency = a.between(1, 3)
			put(name, limits[i])
		case 1:
			_ = admin.performUntilAnswered("delete "+name, &intent{}, func(ctx context.Context) error { return admin.Limits.Delete(ctx, name, "") })
		default:
			paused := limits[i]
			if a.chance(0.5) {
				name, paused = "pause", task.Limit{Match: task.Match{Programs: limitPrograms}}
			}
			paused.Paused = true
			put(name, paused)
			admin.sleep(a.upTo(20 * time.Minute))
			_ = admin.performUntilAnswered("resume "+name, &intent{}, func(ctx context.Context) error { return admin.Limits.Resume(ctx, name) })
		}
	}
}

func (a *limitAudit) newData() json.RawMessage {
	a.behaviour.payloads++
	return fmt.Appendf(nil, "[%d,%d]", a.IntN(limitAccounts), a.behaviour.payloads)
}

func (a *limitAudit) submit(client *actor) {
	for range a.between(2, 6) {
		client.sleep(a.upTo(oneOf(a.random, 0, time.Second, time.Minute)))
		s := task.SubmitTask{
			TenantID: "acme", Namespace: limitNamespace, Queue: oneOf(a.random, a.behaviour.queues...), Data: a.newData(),
			Program:     task.Program{ID: oneOf(a.random, limitPrograms...), Version: usualVersion},
			RetryPolicy: task.RetryPolicy{MaxAttempts: 2, RetryDelayMS: oneOf(a.random, int64(0), 5000)}, AttemptTimeoutMS: 60_000,
		}
		options := tasks.Options{Priority: oneOf(a.random, "", "", task.PriorityHigh, task.PriorityLow)}
		var fanOut *task.SubmitFanOut
		if a.chance(0.1) {
			fanOut = &task.SubmitFanOut{TenantID: s.TenantID, Namespace: s.Namespace, FanOut: task.FanOut{
				Program: s.Program, Queue: s.Queue, RetryPolicy: s.RetryPolicy, AttemptTimeoutMS: s.AttemptTimeoutMS,
				Items: []json.RawMessage{a.newData(), a.newData(), a.newData()}, MaxConcurrency: 3, Mode: task.All,
			}}
		}
		var submitted task.Task
		err := client.performUntilAnswered("submit", &intent{}, func(ctx context.Context) (err error) {
			if fanOut != nil {
				submitted, _, err = client.Tasks.SubmitFanOutWith(ctx, tasks.Scope{}, fanOut, options)
			} else {
				submitted, _, err = client.Tasks.Submit(ctx, &s, options)
			}
			return err
		})
		if err == nil && a.chance(0.25) {
			a.spawn("operator", func(operator *actor) { a.operate(operator, submitted) })
		}
	}
}

// operate cancels a task, and may then retry it. Either may fail or be refused, which is all the same to the audit.
func (a *limitAudit) operate(operator *actor, t task.Task) {
	operator.sleep(a.upTo(oneOf(a.random, time.Second, 20*time.Second)))
	_ = operator.perform("cancel", &intent{}, func(ctx context.Context) error {
		_, err := operator.Tasks.Cancel(ctx, tasks.Scope{}, t.TaskID)
		return err
	})
	if a.chance(0.5) {
		operator.sleep(a.upTo(oneOf(a.random, time.Second, time.Minute)))
		_ = operator.perform("retry", &intent{}, func(ctx context.Context) error {
			_, err := operator.Tasks.Retry(ctx, tasks.Scope{}, t.TaskID, task.Retry{RunID: t.RunID})
			return err
		})
	}
}

func (a *limitAudit) handle(j *job) task.Outcome {
	j.meetTrouble(func() bool { return false })
	j.sleep(j.upTo(oneOf(j.random, time.Second, 20*time.Second)))
	switch {
	case j.chance(j.behaviour.failures):
		return task.Outcome{Kind: task.OutcomeFailed, Error: "it broke"}
	case j.chance(j.behaviour.snoozes):
		j.count(limitHeld)
		return task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: j.newDelay().Milliseconds(), HoldLimit: "limit-0"}
	case len(j.Claim.Steps) == 0 && j.chance(0.15):
		nap := task.StepEntry{Name: "nap", SleepMS: new(j.upTo(time.Minute).Milliseconds())}
		return task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{nap.Name}, Store: []task.StepEntry{nap}}
	default:
		return task.Outcome{Kind: task.OutcomeSucceeded}
	}
}
