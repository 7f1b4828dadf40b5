package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

var (
	tickSkipped = newEvent("a tick is skipped")
	tickMissed  = newEvent("a tick is missed")
	tickWaits   = newEvent("a tick waits for the task before it")
	tickSwept   = newEvent("the sweeper starts a tick's task")
)

// scheduleAudit follows what clients can see of each schedule, and the tasks that it starts. It knows nothing of the schedule's record.
type scheduleAudit struct {
	*world
	table  durable.Table[rules.Task]
	models []*scheduleModel
}

type scheduleModel struct {
	id task.ScheduleID
	// steady is set if the schedule keeps its times from its creation to its deletion. Then every tick is accounted for.
	steady bool
	// data holds every data that the schedule was given.
	data map[string]bool

	// view is the schedule as it was last seen, also after its deletion.
	view    task.Schedule
	deleted bool
	// spells holds the spans in which the schedule ticked, oldest first.
	spells []spell
	// tasks holds the task of each tick that has one, and last is the latest of those ticks.
	tasks map[time.Time]*tickTask
	last  time.Time
}

// spell is a span of true time in which a schedule ticks with one period. end is zero while it lasts.
type spell struct {
	start, end time.Time
	period     time.Duration
}

type tickTask struct {
	id, nonce string
	ended     bool
}

func newScheduleAudit(w *world) *scheduleAudit {
	return &scheduleAudit{world: w, table: durable.Register(w.reader.Backend, durable.Kind[rules.Task]{})}
}

func (m *scheduleModel) ticking() bool { return !m.deleted && len(m.view.Next) > 0 }

func (m *scheduleModel) period() time.Duration { return m.view.Next[1].Sub(m.view.Next[0]) }

func (a *scheduleAudit) written(by author, writes []port.Write) {
	for _, write := range writes {
		switch kind, _, _ := strings.Cut(write.Record.Key.Partition, "#"); {
		case kind == "schedule":
			for _, m := range a.models {
				a.observe(m)
			}
		case kind == "task" && write.Record.Key.Sort == "-":
			if stored, err := a.table.Decode(write.Record); err == nil && stored.Value.Namespace == scheduleNamespace {
				a.taskWritten(by, stored.Value)
			}
		}
	}
}

// observe reads a schedule as a client would, and notes what has changed.
func (a *scheduleAudit) observe(m *scheduleModel) {
	view, err := a.reader.Schedules.Get(context.Background(), m.id)
	if m.deleted = errors.Is(err, task.ErrNotFound); err == nil {
		switch {
		case view.Skipped > m.view.Skipped:
			a.count(tickSkipped)
		case view.Missed > m.view.Missed:
			a.count(tickMissed)
		case view.WaitingTick.After(m.view.WaitingTick):
			a.count(tickWaits)
		}
		m.view = view
	} else if !m.deleted {
		a.failf("unreadable: %v", err)
	}
	now, open := epoch.Add(a.now), len(m.spells) > 0 && m.spells[len(m.spells)-1].end.IsZero()
	if open && (!m.ticking() || m.period() != m.spells[len(m.spells)-1].period) {
		m.spells[len(m.spells)-1].end, open = now, false
	}
	if !open && m.ticking() {
		m.spells = append(m.spells, spell{start: now, period: m.period()})
	}
}

func (a *scheduleAudit) taskWritten(by author, t *rules.Task) {
	a.lastChange = max(a.lastChange, a.now)
	m := a.models[slices.IndexFunc(a.models, func(m *scheduleModel) bool { return m.id.Name == t.Labels[task.LabelSchedule] })]
	tick, _ := time.Parse(time.RFC3339, t.Labels[task.LabelScheduledFor])
	known := m.tasks[tick]
	switch {
	case known != nil && known.nonce == t.Nonce:
		known.ended = t.State.Ended()
	case t.Last != nil || t.State != task.Queued || t.Resends > 0 || t.Message > 1:
		// This is a later write of a task that was started by hand.
	case bool(asked[byHand](by)):
		a.checkData(m, t)
	case known != nil:
		a.failf("tick repeated: %s has the tasks %s and %s for %v", m.id.Name, known.id, t.TaskID, tick)
	default:
		a.checkData(m, t)
		a.checkTick(m, tick)
		if m.tasks[tick], m.last = (&tickTask{id: t.TaskID, nonce: t.Nonce}), tick; by.sweeps {
			a.count(tickSwept)
		}
	}
}

func (a *scheduleAudit) checkData(m *scheduleModel, t *rules.Task) {
	view, err := a.reader.Tasks.Get(context.Background(), tasks.Scope{}, t.TaskID, 0)
	if err != nil || !m.data[string(view.Data)] {
		a.failf("altered: the task of %s has the data %.80s (%v)", m.id.Name, view.Data, err)
	}
}

// checkTick checks that a tick may get its task now.
func (a *scheduleAudit) checkTick(m *scheduleModel, tick time.Time) {
	due := tick.Add(time.Duration(m.view.JitterOffsetMS)*time.Millisecond - a.conditions.skew)
	wasOwed := func(s spell) bool { return tick.Sub(epoch)%s.period == 0 && (s.end.IsZero() || !s.end.Before(due)) }
	switch previous := m.tasks[m.last]; {
	case epoch.Add(a.now).Before(due):
		a.failf("early tick: %s starts the task for %v", m.id.Name, tick)
	case !slices.ContainsFunc(m.spells, wasOwed):
		a.failf("old tick: %s starts the task for %v, though it was edited, paused or deleted before then", m.id.Name, tick)
	case tick.Before(m.last):
		a.failf("ticks out of order: %s starts the task for %v after that for %v", m.id.Name, tick, m.last)
	case m.steady && m.view.Overlap != task.OverlapAllow && previous != nil && !previous.ended:
		a.failf("overlap: %s starts the task for %v before that for %v has ended", m.id.Name, tick, m.last)
	}
}

// checkAllEnded checks that each tick of a steady schedule has one task, or is counted as skipped or missed.
func (a *scheduleAudit) checkAllEnded() {
	for _, m := range a.models {
		if last := m.tasks[m.last]; last != nil && !last.ended {
			a.failf("stranded: the last task of %s has not ended", m.id.Name)
		}
		if !m.steady || len(m.view.Next) == 0 || a.hadDamage("schedules/") {
			continue
		}
		ticks := int64(m.view.Next[0].Sub(m.view.CreatedAt.Truncate(m.period()))/m.period()) - 1
		accounted := int64(len(m.tasks)) + m.view.Skipped + m.view.Missed
		if !m.view.WaitingTick.IsZero() {
			accounted++
		}
		neverMisses := m.view.Overlap == task.OverlapAllow && *m.view.CatchUpMS == maxQuiet.Milliseconds()
		if ticks != accounted || neverMisses && ticks != int64(len(m.tasks)) {
			a.failf("tick lost: %s had %d ticks, and has %d tasks, %d skipped and %d missed",
				m.id.Name, ticks, len(m.tasks), m.view.Skipped, m.view.Missed)
		}
	}
}
