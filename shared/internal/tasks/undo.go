package tasks

import (
	"context"
	"slices"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/task"
)

// Undo runs the undos that a failed task holds.
func (s *Service) Undo(ctx context.Context, scope Scope, id string) (task.Task, error) {
	return s.operate(ctx, scope, id, func(*rules.Task) (taskRule, error) {
		return func(t *rules.Task, _ bool) (record.Change, error) { return t.RunUndos(s.backend.Moment()) }, nil
	})
}

// beginUndo starts the task's next undo, if one should begin now.
func (s *Service) beginUndo(ctx context.Context, stored storedTask) error {
	c, err := s.tasks.Prepare(ctx, stored, func(seen *rules.Task) (taskRule, error) {
		if seen == nil {
			return nil, nil
		}
		number, due := seen.NextUndo()
		if !due {
			return nil, nil
		}
		paged, err := s.allPaged(ctx, seen)
		if unlessMissing(err) != nil {
			return nil, err
		}
		all := slices.Concat(paged, seen.Steps.Recent, seen.Steps.Pending)
		var undo *steps.Step
		var reverses *rules.Reverses
		// With a page lost, an undo that reverses a step cannot be told that step's key and result, so it must not run either.
		if i := slices.IndexFunc(
			all,
			func(step *steps.Step) bool { return step.Number == number },
		); i >= 0 &&
			(err == nil || all[i].Target == "") {
			undo, reverses = all[i], reversedBy(seen, all[i], all)
		} else {
			s.backend.Log.ErrorContext(ctx, "an undo cannot run, and counts as failed", "task_id", seen.TaskID, "error", err)
		}
		return onlyFor(seen, s.rule(func(t *rules.Task, m record.Moment) record.Change { return t.BeginUndo(m, undo, reverses) })), nil
	})
	if err != nil {
		return err
	}
	return s.tasks.Follow(ctx, &c)
}

// reversedBy describes the step that an undo takes back, which may never have been stored. It is nil if the undo names none.
func reversedBy(t *rules.Task, undo *steps.Step, all []*steps.Step) *rules.Reverses {
	if undo.Target == "" {
		return nil
	}
	reverses, epoch := &rules.Reverses{Step: undo.Target}, t.Steps.Epoch
	if i := slices.IndexFunc(all, func(step *steps.Step) bool { return step.Name == undo.Target }); i >= 0 {
		reverses.Result, epoch = all[i].Result.In(t.Owner()), all[i].Epoch
	}
	reverses.EffectKey = task.StepEffectKey(steps.Key(taskEffectKey(t), epoch), undo.Target)
	return reverses
}
