package tasks

import (
	"context"

	"github.com/errand/errand/shared/internal/tasks/rules"
)

// RetryIf retries a task if it matches the filter and wanted is true of it, both at the moment of the write.
// It returns the task's record as it is afterwards, or nil if there is none. retry.RunID is not used.
func (s *Service) RetryIf(
	ctx context.Context, id string, filter Filter, wanted func(*rules.Task) bool, retry rules.Retry,
) (*rules.Task, error) {
	return s.changeIf(ctx, id, filter, wanted, func(seen *rules.Task) (taskRule, error) { return s.prepareRetry(ctx, seen, retry) })
}

// CancelIf is RetryIf for a cancel.
func (s *Service) CancelIf(ctx context.Context, id string, filter Filter, wanted func(*rules.Task) bool) (*rules.Task, error) {
	return s.changeIf(ctx, id, filter, wanted, func(*rules.Task) (taskRule, error) { return s.rule((*rules.Task).Cancel), nil })
}

func (s *Service) changeIf(
	ctx context.Context, id string, filter Filter, wanted func(*rules.Task) bool, prepare func(seen *rules.Task) (taskRule, error),
) (*rules.Task, error) {
	stored, err := s.tasks.Get(ctx, taskKey(id))
	if err != nil {
		return nil, err
	}
	c, err := s.tasks.Prepare(ctx, stored, func(seen *rules.Task) (taskRule, error) {
		if !s.matches(filter, seen) || !wanted(seen) {
			return nil, nil
		}
		rule, err := prepare(seen)
		return onlyFor(seen, rule), err
	})
	if err != nil {
		return nil, err
	}
	s.tasks.FollowUp(ctx, &c)
	return c.Value, nil
}
