package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

const (
	scheduleNamespace = "scheduled"
	scheduledProgram  = "report"
)

var _ = addKind("schedule", 6, 2, func(w *world) kind {
	a := newScheduleAudit(w)
	return kind{
		workload: a.workload, programs: map[string]func(*job) task.Outcome{scheduledProgram: runReport},
		deliver: deliverTick, written: a.written, checkAllEnded: a.checkAllEnded,
	}
})

// scheduleManager is an actor that creates one schedule, operates it, and deletes it.
type scheduleManager struct {
	*actor
	model *scheduleModel
	spec  task.ScheduleSpec
}

// byHand marks a request that starts tasks outside the schedule's ticks.
type byHand bool

func (a *scheduleAudit) workload() {
	if a.idleWorkers[durable.BuiltInQueue] == nil {
		a.idleWorkers[durable.BuiltInQueue] = &waitList{}
	}
	for range a.between(1, 2) {
		a.spawn("ticker", func(self *actor) { (&worker{actor: self, queue: durable.BuiltInQueue}).serve() })
	}
	for i := range a.between(1, 2) {
		model := &scheduleModel{
			id:     task.ScheduleID{TenantID: "acme", Namespace: scheduleNamespace, Name: fmt.Sprint("report-", i)},
			steady: a.chance(0.6), data: map[string]bool{}, tasks: map[time.Time]*tickTask{},
		}
		a.models = append(a.models, model)
		a.spawn("manager", func(self *actor) { (&scheduleManager{actor: self, model: model}).manage() })
	}
}

func (m *scheduleManager) manage() {
	period := oneOf(m.random, time.Minute, 2*time.Minute, 20*time.Minute)
	m.spec = task.ScheduleSpec{
		Overlap:   oneOf(m.random, task.OverlapSkip, task.OverlapAllow, task.OverlapQueue),
		CatchUpMS: new(oneOf(m.random, 0, 90*time.Second, maxQuiet, maxQuiet).Milliseconds()),
		JitterMS:  oneOf(m.random, 0, 0, period).Milliseconds(),
		Task: task.ScheduledTask{
			Queue: trackedQueue, Program: task.Program{ID: scheduledProgram, Version: usualVersion}, Data: m.newData(),
			RetryPolicy: task.RetryPolicy{MaxAttempts: 2, RetryDelayMS: period.Milliseconds()}, AttemptTimeoutMS: time.Minute.Milliseconds(),
		},
	}
	m.setPeriod(period)
	m.put()
	for range m.between(2, 5) {
		m.sleep(m.upTo(2 * period))
		if m.chance(0.5) {
			m.sleep(period - m.ownTime()%period - m.upTo(m.conditions.latency)) // The request meets a tick.
		}
		m.operate(period)
	}
	m.restore("schedules/")
	m.awaitTicksUpTo(epoch.Add(m.now))
	m.remove()
}

func (m *scheduleManager) newData() json.RawMessage {
	data := m.newPayload(m.behaviour.blobs)
	m.model.data[string(data)] = true
	return data
}

func (m *scheduleManager) setPeriod(period time.Duration) {
	m.spec.Cron, m.spec.TimeZone, m.spec.EveryMS = "", "", period.Milliseconds()
	if m.chance(0.5) {
		m.spec.Cron, m.spec.TimeZone, m.spec.EveryMS = fmt.Sprintf("*/%d * * * *", period/time.Minute), "UTC", 0
	}
}

// operate makes one request. Those for a steady schedule leave its times alone.
func (m *scheduleManager) operate(period time.Duration) {
	id, choices := m.model.id, 7
	if m.model.steady {
		choices = 4
	}
	switch m.IntN(choices) {
	case 0:
		m.put()
	case 1:
		m.spec.Task.Data = m.newData()
		m.put()
	case 2:
		key := fmt.Sprint(m.now)
		m.ask("run the schedule", true, func(ctx context.Context) error {
			_, _, err := m.Schedules.Run(ctx, id, key)
			return err
		})
	case 3:
		m.ask("backfill", true, func(ctx context.Context) error {
			_, err := m.Schedules.Backfill(ctx, id, task.Backfill{From: epoch.Add(-time.Hour - period), To: epoch.Add(-time.Hour)})
			return err
		})
	case 4:
		m.setPeriod(oneOf(m.random, period, 3*period))
		m.put()
	case 5:
		m.askFor("pause", (*schedules.Service).Pause)
		m.sleep(m.upTo(2 * period))
		m.askFor("resume", (*schedules.Service).Resume)
	default:
		m.remove()
		m.put()
	}
}

func (m *scheduleManager) ask(what string, manual byHand, call func(context.Context) error) {
	m.lastChange = max(m.lastChange, m.now)
	_ = m.performUntilAnswered(what, &intent{request: manual}, call) // The audits judge by what is written.
}

func (m *scheduleManager) askFor(what string, call func(*schedules.Service, context.Context, task.ScheduleID) (task.Schedule, error)) {
	m.ask(what, false, func(ctx context.Context) error {
		_, err := call(m.Schedules, ctx, m.model.id)
		return err
	})
}

func (m *scheduleManager) put() {
	m.ask("put the schedule", false, func(ctx context.Context) error {
		_, _, err := m.Schedules.Put(ctx, m.model.id, &m.spec)
		return err
	})
}

func (m *scheduleManager) remove() {
	m.ask("delete the schedule", false, func(ctx context.Context) error { return m.Schedules.Delete(ctx, m.model.id) })
}

// awaitTicksUpTo waits until the schedule has dealt with its ticks up to a time. A write that lands late may have paused or deleted it.
func (m *scheduleManager) awaitTicksUpTo(end time.Time) {
	for waited := time.Duration(0); m.model.ticking() && !m.model.view.Next[0].After(end); waited += time.Minute {
		if waited > maxIdle {
			m.failf("stranded: %s has not dealt with its tick %v", m.model.id.Name, m.model.view.Next[0])
			return
		}
		m.restore("schedules/")
		m.sleep(time.Minute)
	}
}

func deliverTick(w *worker, delivery port.Delivery, frame task.DispatchRequest) bool {
	if frame.ActivityType != schedules.TickActivity {
		return false
	}
	if w.perform("handle a tick", &intent{}, func(ctx context.Context) error { return w.Schedules.Accept(ctx, frame) }) == nil {
		w.deleteMessage(w.queue, delivery)
	}
	return true
}

// runReport often takes long enough, with its retry, to overlap the next tick.
func runReport(j *job) task.Outcome {
	j.sleep(j.upTo(oneOf(j.random, time.Second, time.Second, 20*time.Second)))
	if j.chance(0.3) {
		return task.Outcome{Kind: task.OutcomeFailed, Error: "it broke"}
	}
	return task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte("null")}
}
