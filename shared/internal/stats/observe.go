package stats

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/stats/scopes"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Followed holds, for each kind of record that the fold reads, the start of its partition key and its sort key.
var Followed = []port.Key{
	durable.KeyOf(rules.KindTask, ""), durable.KeyOf(rules.KindMember, ""),
	durable.KeyOf(fanout.KindLane, ""), durable.KeyOf(pipelines.KindHead, ""),
}

// Follows reports whether the fold reads the record with this key.
func Follows(key port.Key) bool {
	return slices.ContainsFunc(Followed, func(f port.Key) bool { return key.Sort == f.Sort && strings.HasPrefix(key.Partition, f.Partition) })
}

// observed is what a batch of changes says, sorted by the record that must hear it.
type observed struct {
	now record.Time
	// sequence is that of the change in hand.
	sequence string

	trends   map[periodID]*numbered[trendEvent]
	failures map[periodID]*numbered[failureEvent]
	waits    map[string]*numbered[waitEvent]
	scopes   map[tasks.Scope]scopes.Activity
	running  map[queueProgram]*rules.Task
	ended    Ended
}

type queueProgram struct{ queue, id, version string }

func comparePrograms(a, b queueProgram) int {
	return cmp.Or(cmp.Compare(a.queue, b.queue), cmp.Compare(a.id, b.id), cmp.Compare(a.version, b.version))
}

func compareScopes(a, b tasks.Scope) int {
	return cmp.Or(cmp.Compare(a.TenantID, b.TenantID), cmp.Compare(a.Namespace, b.Namespace))
}

// observe compares the old and the new version of each record.
// Events take their times from the records, so a late batch counts as a prompt one.
func (s *Service) observe(ctx context.Context, changes []port.Change) *observed {
	o := &observed{
		now:    s.backend.Moment().Now,
		trends: map[periodID]*numbered[trendEvent]{}, failures: map[periodID]*numbered[failureEvent]{}, waits: map[string]*numbered[waitEvent]{},
		scopes: map[tasks.Scope]scopes.Activity{}, running: map[queueProgram]*rules.Task{},
	}
	taskRecords, laneRecords := newDecoder(s.taskRecords), newDecoder(s.laneRecords)
	for _, change := range changes {
		var err error
		o.sequence = change.Sequence
		switch kind, _, _ := strings.Cut(change.New.Key.Partition, "#"); {
		case !Follows(change.New.Key):
		case kind == pipelines.KindHead:
			if scope, exists := s.pipelines.ScopeOf(change.New); exists {
				o.active(scope.TenantID, scope.Namespace, scopes.Activity{At: o.now})
			}
		case kind == fanout.KindLane:
			err = laneRecords.compare(change, o.lane)
		default:
			err = taskRecords.compare(change, o.task)
		}
		if err != nil {
			s.backend.Log.ErrorContext(ctx, "statistics leave out a change", "error", err)
		}
	}
	return o
}

// decoder decodes each version of a record once, although it is the new one of one change and the old one of the next.
type decoder[T any] struct {
	table  durable.Table[T]
	latest map[string]durable.Stored[T]
}

func newDecoder[T any](table durable.Table[T]) decoder[T] {
	return decoder[T]{table: table, latest: map[string]durable.Stored[T]{}}
}

// compare calls visit with both versions, of which one may be nil.
func (d decoder[T]) compare(change port.Change, visit func(old, next *T)) (err error) {
	old := d.latest[change.Old.Key.Partition]
	if old.Revision != change.Old.Revision {
		if old, err = d.table.Decode(change.Old); err != nil {
			return err
		}
	}
	next, err := d.table.Decode(change.New)
	if err != nil {
		return err
	}
	d.latest[change.New.Key.Partition] = next
	visit(old.Value, next.Value)
	return nil
}

func (o *observed) active(tenantID, namespace string, seen scopes.Activity) {
	if scope := (tasks.Scope{TenantID: tenantID, Namespace: namespace}); tenantID != durable.BuiltInTenant {
		o.scopes[scope] = o.scopes[scope].Merge(seen)
	}
}

func (o *observed) lane(old, next *fanout.Lane) {
	if old != nil {
		o.wait(old.Plan.Queue, waitEvent{readyAt: old.Plan.StartedAt, change: -old.Pending()})
	}
	if next != nil {
		o.wait(next.Plan.Queue, waitEvent{readyAt: next.Plan.StartedAt, change: next.Pending()})
	}
}

func (o *observed) wait(queue string, event waitEvent) {
	if event.change != 0 && queue != durable.BuiltInQueue {
		addEvent(o.waits, queue, o.sequence, event)
	}
}

// task deals with a change of a task or a member.
func (o *observed) task(old, next *rules.Task) {
	if old != nil && old.ReadyAt() != 0 {
		o.wait(old.Queue, waitEvent{readyAt: old.ReadyAt(), delayed: old.NotBefore != 0, change: -1})
	}
	if next == nil {
		return
	}
	if next.ReadyAt() != 0 {
		o.wait(next.Queue, waitEvent{readyAt: next.ReadyAt(), delayed: next.NotBefore != 0, change: 1})
	}
	at := max(next.LastQueued(), next.EndedAt)
	o.active(next.TenantID, next.Namespace, scopes.Activity{At: at, TaskAt: at})
	if next.Queue == durable.BuiltInQueue {
		return // Errand's own tasks are no part of its users' throughput.
	}
	if next.State == task.Running {
		o.running[queueProgram{next.Queue, next.ProgramID, next.Version}] = next
	}
	if old != nil && old.Nonce != next.Nonce {
		old = nil // An expired task's id is in use again.
	}
	o.lifecycle(old, next)
	o.attempt(old, next)
}

// lifecycle counts a task's creation, its end, and an operator's retry. old is nil for a new task.
func (o *observed) lifecycle(old, next *rules.Task) {
	wasEnded := old != nil && old.State.Ended()
	if wasEnded && next.State == old.State && next.RunID == old.RunID {
		return
	}
	switch {
	case old == nil:
		// A member that is cancelled before it starts has no time of creation.
		o.trend(next, cmp.Or(next.CreatedAt, next.EndedAt), trendEvent{counts: Counts{Submitted: 1}})
	case wasEnded && !next.State.Ended():
		o.trend(next, next.InStateSince(o.now), trendEvent{counts: Counts{Retried: 1}})
	}
	if wasEnded {
		o.failure(old, -1)
	}
	isTask := next.Member == nil
	switch next.State {
	case task.Succeeded:
		if o.trend(next, next.EndedAt, trendEvent{counts: Counts{Succeeded: 1}}); isTask {
			o.ended.Succeeded++
		}
	case task.Failed:
		if o.trend(next, next.EndedAt, trendEvent{counts: Counts{Failed: 1}}); isTask {
			o.ended.Failed++
		}
		o.failure(next, 1)
	case task.Cancelled:
		o.trend(next, next.EndedAt, trendEvent{counts: Counts{Cancelled: 1}})
	default:
	}
}

// attempt measures an attempt that has begun or ended. old is nil for a new task.
func (o *observed) attempt(old, next *rules.Task) {
	last := next.Last
	if last == nil {
		return
	}
	isNew := old == nil || old.Last == nil || old.Last.Lease.ID != last.Lease.ID
	var readyAt record.Time
	if old != nil {
		readyAt = old.ReadyAt()
	} else if last.Sequence == 0 {
		readyAt = max(next.CreatedAt, next.RunAt)
	}
	if isNew && readyAt != 0 {
		o.trend(next, last.Lease.StartedAt, trendEvent{measure: measureWait, took: last.Lease.StartedAt.Sub(readyAt)})
	}
	if last.EndedAt == 0 || (!isNew && old.Last.EndedAt != 0) {
		return
	}
	event := trendEvent{measure: measureRun, took: last.EndedAt.Sub(last.Lease.StartedAt)}
	if last.Error != nil && !next.State.Ended() {
		event.counts.Retried = 1
	}
	o.trend(next, last.EndedAt, event)
}

func subjectOf(t *rules.Task) Subject {
	return Subject{TenantID: t.TenantID, Namespace: t.Namespace, Queue: t.Queue, Program: t.ProgramID, Members: t.Member != nil}
}

func (o *observed) trend(t *rules.Task, at record.Time, event trendEvent) {
	event.subject = subjectOf(t)
	for id := range periodsOf(event.subject, at, o.now) {
		addEvent(o.trends, id, o.sequence, event)
	}
}

// failure adds a failed task to its group, or takes it out again.
func (o *observed) failure(t *rules.Task, change int64) {
	group := t.FailureGroup()
	if group.ID == "" || t.Member != nil {
		return
	}
	event := failureEvent{Subject: subjectOf(t), Count: change, First: t.EndedAt, Last: t.EndedAt, Code: group.Code, Pattern: group.Pattern}
	event.Group, event.TaskID, event.Message = group.ID, t.TaskID, startOf(t.Failure().Message)
	for id := range periodsOf(event.Subject, t.EndedAt, o.now) {
		addEvent(o.failures, id, o.sequence, event)
	}
}
