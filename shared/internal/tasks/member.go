package tasks

import (
	"context"
	"errors"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

func (e *Service) readMembers(ctx context.Context, plan *rules.Plan, indexes []int) ([]storedTask, error) {
	keys := make([]port.Key, len(indexes))
	for i, index := range indexes {
		keys[i] = memberKey(plan.ID, index)
	}
	records, err := e.backend.Ports.Store.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	members := make([]storedTask, len(records))
	for i, record := range records {
		if members[i], err = e.tasks.Decode(record); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// cancelMember returns how the member ended. One that has not started is written
// as cancelled, so that whoever is about to start it finds it taken.
func (e *Service) cancelMember(ctx context.Context, plan *rules.Plan, index int, member storedTask) (task.State, error) {
	member, err := e.tasks.Apply(ctx, member, func(t *rules.Task) (*rules.Task, error) {
		if plan.Replaces(t) {
			t = plan.NewMember(index, nil)
		}
		if t.Member.Generation != plan.Generation || !t.Cancel(e.moment()).Write {
			return nil, nil
		}
		return t, nil
	})
	if err != nil {
		return "", err
	}
	e.backend.Notify(member.Key)
	return member.Value.State, nil
}

// startMembers gives each member of moved.starts a record and a message, unless it has a record.
func (e *Service) startMembers(ctx context.Context, moved movedLane) (err error) {
	if len(moved.starts) == 0 || moved.lane.Stopped {
		return nil
	}
	plan := &moved.lane.Plan
	members := make([]storedTask, len(moved.starts))
	if moved.untouched {
		for i, index := range moved.starts {
			members[i].Key = memberKey(plan.ID, index)
		}
	} else if members, err = e.readMembers(ctx, plan, moved.starts); err != nil {
		return err
	}
	changes := make([]change, len(members))
	err = e.backend.Each(ctx, len(members), func(i int) (err error) {
		changes[i], err = e.startMember(ctx, plan, moved.starts[i], members[i])
		return err
	})
	return errors.Join(err, e.announce(ctx, changes...))
}

func (e *Service) startMember(ctx context.Context, plan *rules.Plan, index int, member storedTask) (change, error) {
	var effects rules.Effects
	member, err := e.tasks.Apply(ctx, member, func(current *rules.Task) (*rules.Task, error) {
		if effects = (rules.Effects{}); !plan.Replaces(current) {
			return nil, nil
		}
		next := plan.NewMember(index, nil)
		item, err := e.item(ctx, plan, index)
		if errors.Is(err, errPayloadMissing) {
			next.Due = e.now() // The sweeper reports it, so that failures do not nest here.
			effects = next.Fail(e.moment(), task.FailurePayloadMissing, err.Error())
			return next, nil
		}
		if err == nil {
			next.Data, err = e.store(ctx, ownerOf(&plan.Spec), item)
		}
		effects = next.Start(e.moment())
		return next, err
	})
	if err != nil {
		return change{}, err
	}
	return change{member, effects}, nil
}
