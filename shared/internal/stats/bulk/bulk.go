// Package bulk retries or cancels all the tasks that match a filter. An operation is itself a task on the built-in
// queue, so it outlives its caller and any one process, shows its progress, and can be cancelled.
package bulk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/stats/scopes"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// Program is the program of every operation. Its id is also their correlation key, by which List finds them.
var Program = task.Program{ID: "errand.operation", Version: "1"}

const (
	// wideNamespace holds the operations whose filters name no namespace.
	wideNamespace = "errand.operations"
	// countFor and countPages bound a dry run, which must answer before the gateway gives up.
	countFor   = 10 * time.Second
	countPages = 200
)

// Service starts operations, and runs them.
type Service struct {
	backend *durable.Backend
	tasks   *tasks.Service
	scopes  *scopes.Directory
}

// New does no I/O.
func New(b *durable.Backend, t *tasks.Service, directory *scopes.Directory) *Service {
	return &Service{backend: b, tasks: t, scopes: directory}
}

// Start starts an operation, or finds the one that has its idempotency key, which may be empty. The operation must have
// come through package request, and its filter must be within the caller's scope. Its task is in the filter's scope.
func (s *Service) Start(ctx context.Context, op task.Operation, key string) (_ task.Task, created bool, err error) {
	if err := s.backend.RequireFormat(ctx, 2, "bulk operations"); err != nil {
		return task.Task{}, false, err
	}
	data, err := json.Marshal(op)
	if err == nil {
		data, err = canon.Value(data, task.MaxDataBytes)
	}
	if err != nil {
		return task.Task{}, false, err
	}
	submission := &task.SubmitTask{
		TenantID: cmp.Or(op.Filter.TenantID, durable.BuiltInTenant), Namespace: cmp.Or(op.Filter.Namespace, wideNamespace),
		Queue: durable.BuiltInQueue, Program: Program, CorrelationKey: &Program.ID, Data: data,
		RetryPolicy: task.RetryPolicy{MaxAttempts: 100, RetryDelayMS: 1000}, AttemptTimeoutMS: time.Minute.Milliseconds(),
	}
	id := identity.Derived("operation", submission.TenantID, submission.Namespace, cmp.Or(key, s.backend.NewNonce()))
	started, err := s.tasks.Get(ctx, tasks.Scope{}, id, 0)
	if created = errors.Is(err, task.ErrNotFound); created {
		if err = s.tasks.Start(ctx, tasks.Start{ID: id, Submission: submission}); err == nil {
			started, err = s.tasks.Get(ctx, tasks.Scope{}, id, 0)
		}
	}
	if err == nil && !bytes.Equal(started.Data, data) {
		return task.Task{}, false, task.ErrIdempotencyConflict.Problemf(
			"this Idempotency-Key already made the operation %s from a different request", id)
	}
	return started, created, err
}

// List returns the operations within a scope. wide adds those that span all tenants, which only an admin may see.
// Each has its data, which says what it does.
func (s *Service) List(ctx context.Context, within tasks.Scope, wide bool, paging tasks.Paging) (request.Page[task.Task], error) {
	filter := tasks.Filter{Scope: within, Queue: durable.BuiltInQueue, CorrelationKey: &Program.ID, WithData: true}
	if wide {
		filter.Within = []tasks.Scope{{TenantID: durable.BuiltInTenant, Namespace: wideNamespace}}
	}
	return s.scopes.Tasks(ctx, filter, paging)
}

// Count says how many tasks the operation would touch if it began now.
func (s *Service) Count(ctx context.Context, op task.Operation) (count task.OperationCount, err error) {
	chosen, stop := s.choose(op, s.backend.Moment().Now), time.Now().Add(countFor)
	for pages, cursor := 0, ""; !count.Complete && pages < countPages && time.Now().Before(stop); pages++ {
		found, err := chosen.page(ctx, cursor, tasks.MaxPageLimit)
		if err != nil {
			return count, err
		}
		count.Count, count.Skipped = count.Count+int64(len(found.ids)), count.Skipped+found.skipped
		cursor, count.Complete = found.next, found.next == ""
	}
	return count, nil
}

// selection is the tasks that an operation applies to.
type selection struct {
	*Service
	op     task.Operation
	filter tasks.Filter
	began  record.Time
}

func (s *Service) choose(op task.Operation, began record.Time) selection {
	filter := tasks.FilterOf(op.Filter)
	filter.Until = record.Earliest(record.At(filter.Until), began+1).UTC()
	return selection{Service: s, op: op, filter: filter, began: began}
}

// matchedAtStart reports whether a task that matches the filter now also did when the operation began. All
// that a filter asks about, but for the time of creation, changes only with the task's state.
func (s selection) matchedAtStart(t *rules.Task) bool {
	if t.Queue == durable.BuiltInQueue && t.ProgramID == Program.ID {
		return false // An operation must not cancel itself, or set off another.
	}
	if s.op.Action == task.ActionCancel && s.filter.State == "" && !t.State.Ended() {
		return true
	}
	return t.InStateSince(s.backend.Moment().Now) <= s.began
}

// accepts reports whether the task would take the action, as far as its own record can tell.
func (s selection) accepts(t *rules.Task) bool {
	if s.op.Action == task.ActionCancel {
		return !t.State.Ended()
	}
	return t.RetryRefusal(s.op.Fresh, false) == nil
}

// foundPage is one page of a selection. next is empty after the last.
type foundPage struct {
	ids     []string
	skipped int64
	next    string
}

func (s selection) page(ctx context.Context, cursor string, limit int) (found foundPage, err error) {
	search, err := s.scopes.Plan(ctx, s.filter, tasks.Paging{Limit: limit, Cursor: cursor})
	if err != nil {
		return found, err
	}
	matches, next, err := s.tasks.Find(ctx, search.Filter, search.Paging)
	if next = search.Next(next); next != nil {
		found.next = *next
	}
	for _, t := range matches {
		switch {
		case !s.matchedAtStart(t):
		case s.accepts(t):
			found.ids = append(found.ids, t.TaskID)
		default:
			found.skipped++
		}
	}
	return found, err
}
