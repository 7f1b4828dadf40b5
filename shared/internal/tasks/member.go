package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

func (s *Service) readMembers(ctx context.Context, plan *fanout.Plan, indexes []int) ([]storedTask, error) {
	keys := make([]port.Key, len(indexes))
	for i, index := range indexes {
		keys[i] = memberKey(plan.ID, index)
	}
	return s.tasks.GetMany(ctx, keys)
}

// renewMember turns a missing record, or one from before a retry, into that of a member that has not started.
func renewMember(t *rules.Task, plan *fanout.Plan, index int) {
	old := *t
	*t = *rules.NewMember(plan, index)
	t.Limits = old.LimitsForRetry()
	t.Outbox = old.Outbox // The old record's effects are still owed.
	if old.Member != nil && old.Member.Generation >= plan.Fresh {
		t.Steps = old.Steps // A plain retry keeps them, as it keeps the member's effect key.
	}
}

// cancelMember returns how the member ended, or "" if it is awaited and still Busy. One that has not
// started is written as cancelled, so that a process that is about to start it finds it taken.
func (s *Service) cancelMember(ctx context.Context, plan *fanout.Plan, index int, member storedTask, awaited bool) (task.State, error) {
	c, err := s.tasks.Commit(ctx, member, func(t *rules.Task, _ bool) (record.Change, error) {
		if !t.StartedIn(plan) {
			renewMember(t, plan, index)
		}
		if t.Member.Generation != plan.Generation {
			return record.Change{}, nil
		}
		return t.CancelMember(s.backend.Moment(), awaited), nil
	})
	if err != nil {
		return "", err
	}
	if s.tasks.FollowUp(ctx, &c); awaited && c.Value.Busy() {
		return "", nil
	}
	return c.Value.State, nil
}

// startMembers gives each member of moved.starts a record and a message, unless it has a record.
func (s *Service) startMembers(ctx context.Context, moved movedLane) (err error) {
	if len(moved.starts) == 0 || moved.lane.Stopped {
		return nil
	}
	plan := &moved.lane.Plan
	members := make([]storedTask, len(moved.starts))
	if moved.untouched {
		for i, index := range moved.starts {
			members[i].Key = memberKey(plan.ID, index)
		}
	} else if members, err = s.readMembers(ctx, plan, moved.starts); err != nil {
		return err
	}
	changes := make([]*committedTask, len(members))
	err = s.backend.Each(ctx, len(members), func(i int) error {
		c, err := s.startMember(ctx, plan, moved.starts[i], members[i])
		changes[i] = &c
		return err
	})
	return errors.Join(err, s.tasks.Follow(ctx, slices.DeleteFunc(changes, func(c *committedTask) bool { return c == nil })...))
}

func (s *Service) startMember(ctx context.Context, plan *fanout.Plan, index int, member storedTask) (committedTask, error) {
	if member.Value.StartedIn(plan) {
		return committedTask{}, nil
	}
	item, itemErr := s.item(ctx, plan, index)
	if itemErr != nil && !errors.Is(itemErr, errPayloadMissing) {
		return committedTask{}, itemErr
	}
	data, err := s.store(ctx, plan.Owner(), item)
	if err != nil {
		return committedTask{}, err
	}
	return s.tasks.Prepare(ctx, member, func(seen *rules.Task) (_ taskRule, err error) {
		if seen.StartedIn(plan) {
			return nil, nil
		}
		var log *steps.Log
		damage := itemErr
		if seen != nil && seen.Member.Generation >= plan.Fresh && damage == nil {
			if log, err = s.retriedSteps(ctx, seen, ""); errors.Is(err, errPayloadMissing) {
				damage, err = err, nil
			} else if err == nil {
				err = s.storeAllPages(ctx, seen.Owner(), log)
			}
		}
		return onlyFor(seen, func(t *rules.Task, _ bool) (record.Change, error) {
			renewMember(t, plan, index)
			m := s.backend.Moment()
			if damage == nil {
				return t.KeepSteps(log, nil).And(t.Start(m, data)), nil
			}
			// The sweeper reports this end to the lane. Doing it here would start the next member, which may fail too, and so on.
			t.Due = m.Now
			t.Fail(m, task.FailurePayloadMissing, damage.Error())
			return record.Write(), nil
		}), err
	})
}
