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
	Settle(ctx context.Context, outcome task.Outcome) error
	Members(ctx context.Context) iter.Seq2[task.Member, error]
	// Watch returns a channel, which may be nil, that receives when the lease may have ended, so that a heartbeat can find out at once.
	Watch() (changed <-chan struct{}, stop func())
}

// Tasks is what Direct uses of *tasks.Service.
type Tasks interface {
	Accept(ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool) (*tasks.Claimed, error)
	Heartbeat(ctx context.Context, lease tasks.Lease, checkpoint json.RawMessage) error
	Settle(ctx context.Context, lease tasks.Lease, outcome task.Outcome) error
	LeaseMembers(ctx context.Context, lease tasks.Lease, id string, filter tasks.MemberFilter, paging tasks.Paging) (request.Page[task.Member], error)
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

func (l directLine) Settle(ctx context.Context, outcome task.Outcome) error {
	return l.tasks.Settle(ctx, l.claimed.Held, outcome)
}

func (l directLine) Watch() (<-chan struct{}, func()) { return l.tasks.Watch(l.claimed.Held) }

func (l directLine) Members(ctx context.Context) iter.Seq2[task.Member, error] {
	return func(yield func(task.Member, error) bool) {
		for paging := (tasks.Paging{Limit: tasks.MaxPageLimit}); ; {
			var page request.Page[task.Member]
			err := retry(ctx, callTimeout, func() (err error) {
				page, err = l.tasks.LeaseMembers(ctx, l.claimed.Held, l.claimed.Dispatch.WorkflowID, tasks.MemberFilter{}, paging)
				return err
			})
			if err != nil {
				yield(task.Member{}, err)
				return
			}
			for _, member := range page.Items {
				member.Data = slices.Clone(member.Data) // The service's cache holds the original.
				if !yield(member, nil) {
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
