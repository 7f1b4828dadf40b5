package executor

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// Line is an attempt's connection to the service. Each call is made under the attempt's lease.
type Line interface {
	Heartbeat(ctx context.Context, checkpoint json.RawMessage) error
	// ReportProgress is a heartbeat that stores progress.
	ReportProgress(ctx context.Context, progress task.Progress) error
	Settle(ctx context.Context, outcome task.Outcome) error
	// Members yields the members of the fan-out of this step, or of the latest fan-out if step is empty.
	Members(ctx context.Context, step string) iter.Seq2[task.Member, error]
	// StoreSteps takes entries that have passed request.CheckSteps.
	StoreSteps(ctx context.Context, entries []task.StepEntry) ([]task.Step, error)
	// Steps yields the run's steps from a cursor on.
	Steps(ctx context.Context, cursor string) iter.Seq2[task.Step, error]
	// Watch returns a channel, which may be nil, that receives when the lease may have ended, so that a heartbeat can find out at once.
	Watch() (changed <-chan struct{}, stop func())
}

// Tasks is what Direct uses of *tasks.Service.
type Tasks interface {
	Accept(ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool) (*tasks.Claimed, error)
	Heartbeat(ctx context.Context, lease tasks.Lease, checkpoint json.RawMessage) error
	ReportProgress(ctx context.Context, lease tasks.Lease, progress task.Progress) error
	Settle(ctx context.Context, lease tasks.Lease, outcome task.Outcome) error
	LeaseMembers(
		ctx context.Context, lease tasks.Lease, id string, filter tasks.MemberFilter, paging tasks.Paging,
	) (request.Page[task.Member], error)
	StoreSteps(ctx context.Context, lease tasks.Lease, entries []task.StepEntry) ([]task.Step, error)
	LeaseSteps(ctx context.Context, lease tasks.Lease, id string, paging tasks.Paging) (request.Page[task.Step], error)
	Watch(lease tasks.Lease) (changed <-chan struct{}, stop func())
}

// directLine is the Line of a worker that uses the table itself.
type directLine struct {
	tasks   Tasks
	claimed *tasks.Claimed
}

func (l directLine) Heartbeat(ctx context.Context, checkpoint json.RawMessage) error {
	return l.tasks.Heartbeat(ctx, l.claimed.Held, checkpoint)
}

func (l directLine) ReportProgress(ctx context.Context, progress task.Progress) error {
	return l.tasks.ReportProgress(ctx, l.claimed.Held, progress)
}

func (l directLine) Settle(ctx context.Context, outcome task.Outcome) error {
	return l.tasks.Settle(ctx, l.claimed.Held, outcome)
}

func (l directLine) Watch() (<-chan struct{}, func()) { return l.tasks.Watch(l.claimed.Held) }

func (l directLine) StoreSteps(ctx context.Context, entries []task.StepEntry) ([]task.Step, error) {
	return l.tasks.StoreSteps(ctx, l.claimed.Held, entries)
}

func (l directLine) Steps(ctx context.Context, cursor string) iter.Seq2[task.Step, error] {
	return eachItem(ctx, cursor, func(paging tasks.Paging) (request.Page[task.Step], error) {
		return l.tasks.LeaseSteps(ctx, l.claimed.Held, l.claimed.Dispatch.WorkflowID, paging)
	})
}

func (l directLine) Members(ctx context.Context, step string) iter.Seq2[task.Member, error] {
	return eachItem(ctx, "", func(paging tasks.Paging) (request.Page[task.Member], error) {
		page, err := l.tasks.LeaseMembers(ctx, l.claimed.Held, l.claimed.Dispatch.WorkflowID, tasks.MemberFilter{Step: step}, paging)
		for i := range page.Items {
			page.Items[i].Data = slices.Clone(page.Items[i].Data) // The service's cache holds the original.
		}
		return page, err
	})
}

// eachItem yields the items of a list from a cursor on, and reads a page when it is needed. An error ends it.
func eachItem[T any](ctx context.Context, cursor string, read func(tasks.Paging) (request.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for paging := (tasks.Paging{Limit: tasks.MaxPageLimit, Cursor: cursor}); ; {
			var page request.Page[T]
			err := retry(ctx, callTimeout, func() (err error) {
				page, err = read(paging)
				return err
			})
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == nil {
				return
			}
			paging.Cursor = *page.NextCursor
		}
	}
}
