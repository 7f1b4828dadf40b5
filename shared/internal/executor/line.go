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

// Line is an attempt's way back to the service, under its lease.
type Line interface {
	Heartbeat(ctx context.Context, checkpoint json.RawMessage) error
	Settle(ctx context.Context, outcome task.Outcome) error
	Members(ctx context.Context) iter.Seq2[task.Member, error]
	// Watch returns a channel, which may be nil, that receives when a beat would be worth making early.
	Watch() (changed <-chan struct{}, stop func())
}

type directLine struct {
	engine  *tasks.Service
	claimed *tasks.Claimed
}

func (l directLine) Heartbeat(ctx context.Context, checkpoint json.RawMessage) error {
	return l.engine.Heartbeat(ctx, l.claimed.Held, checkpoint)
}

func (l directLine) Settle(ctx context.Context, outcome task.Outcome) error {
	return l.engine.Settle(ctx, l.claimed.Held, outcome)
}

func (l directLine) Watch() (<-chan struct{}, func()) { return l.engine.Watch(l.claimed.Held) }

func (l directLine) Members(ctx context.Context) iter.Seq2[task.Member, error] {
	return func(yield func(task.Member, error) bool) {
		for paging := (tasks.Paging{Limit: tasks.MaxPageLimit}); ; {
			var page request.Page[task.Member]
			err := persist(ctx, saveTimeout, func() (err error) {
				page, err = l.engine.LeaseMembers(ctx, l.claimed.Held, l.claimed.Dispatch.WorkflowID, "", paging)
				return err
			})
			if err != nil {
				yield(task.Member{}, err)
				return
			}
			for _, member := range page.Items {
				member.Data = slices.Clone(member.Data) // The engine's cache holds the original.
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
