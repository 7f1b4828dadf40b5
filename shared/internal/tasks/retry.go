package tasks

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

// Retry starts a new run of an ended task, in place of the run that the request names. A repeat changes nothing.
func (s *Service) Retry(ctx context.Context, scope Scope, id string, retry task.Retry) (task.Task, error) {
	return s.operate(ctx, scope, id, func(seen *rules.Task) (taskRule, error) {
		switch retry.RunID {
		case seen.RetriedRun:
			return durable.IfExists(func(*rules.Task) record.Change { return record.Change{} }), nil
		case seen.RunID:
			return s.prepareRetry(ctx, seen, rules.Retry{Retry: retry})
		default:
			return nil, task.ErrConflict.Problemf("the task's current run is %s", seen.RunID).At("/run_id")
		}
	})
}

// prepareChildRetry is for a parent's retry. The parent has checked that the child would accept it, but that may have changed.
func (s *Service) prepareChildRetry(ctx context.Context, seen *rules.Task, event rules.ChildRetry) (taskRule, error) {
	if seen.Parent == nil || seen.Parent.Round >= event.Round {
		return nil, nil
	}
	if seen.State != task.Succeeded {
		rule, err := s.prepareRetry(ctx, seen, rules.Retry{Retry: task.Retry{Versions: event.Versions}, Round: event.Round})
		if problem := problemOf(err); problem == nil || problem.Code == task.ErrUnavailable {
			return onlyFor(seen, rule), err
		}
	}
	return onlyFor(seen, s.rule(func(t *rules.Task, m record.Moment) record.Change { return t.NextRound(m, event.Round) })), nil
}

func (s *Service) prepareRetry(ctx context.Context, seen *rules.Task, retry rules.Retry) (taskRule, error) {
	retry, err := s.checkRetry(ctx, seen, retry)
	if err != nil {
		return nil, err
	}
	retry.NewRunID = cmp.Or(retry.NewRunID, s.backend.NewUUID())
	return func(t *rules.Task, _ bool) (record.Change, error) { return t.Retry(s.backend.Moment(), retry) },
		s.storeAllPages(ctx, seen.Owner(), retry.Steps)
}

// checkRetry refuses a retry that the task would refuse, or a child that is retried with it. It fills in Steps and Programs.
func (s *Service) checkRetry(ctx context.Context, t *rules.Task, retry rules.Retry) (_ rules.Retry, err error) {
	if refusal := t.RetryRefusal(retry.Fresh, retry.Round > 0); refusal != nil {
		return retry, refusal
	}
	if retry.Fresh {
		return retry, nil
	}
	if retry.Steps, err = s.retriedSteps(ctx, t, retry.FromStep); errors.Is(err, errPayloadMissing) {
		return retry, task.ErrConflict.Problemf("%v, so only a fresh retry is accepted", err)
	} else if err != nil || retry.Steps == nil {
		return retry, err
	}
	calls := slices.DeleteFunc(slices.Clone(retry.Steps.Pending), func(step *steps.Step) bool { return step.Kind != task.StepCall })
	keys := make([]port.Key, len(calls))
	for i, call := range calls {
		keys[i] = taskKey(call.Child.TaskID)
	}
	children, err := s.tasks.GetMany(ctx, keys)
	for i := 0; err == nil && i < len(children); i++ {
		var below rules.Retry
		if child := children[i].Value; child == nil {
			err = task.ErrConflict.Problemf("its record is gone")
		} else if child.State != task.Succeeded {
			below, err = s.checkRetry(ctx, child, rules.Retry{Round: 1})
			retry.Programs = append(append(retry.Programs, child.ProgramID), below.Programs...)
		}
		if problem := problemOf(err); problem != nil {
			err = problem.Code.Problemf("the child %s of the step %q refuses a retry: %s", calls[i].Child.TaskID, calls[i].Name, problem.Detail)
		}
	}
	return retry, err
}

// retriedSteps returns the log with which a plain retry of a task or a member goes on, or nil if it has none.
func (s *Service) retriedSteps(ctx context.Context, t *rules.Task, fromStep string) (*steps.Log, error) {
	if t.Steps == nil && fromStep == "" {
		return nil, nil
	}
	paged, err := s.allPaged(ctx, t)
	if err != nil {
		return nil, err
	}
	return cmp.Or(t.Steps, &steps.Log{}).Retried(s.backend.NewNonce()[:8], paged, fromStep, cmp.Or(t.FanOut, &fanout.Progress{}).Step)
}
