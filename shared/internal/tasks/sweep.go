package tasks

import (
	"context"
	"errors"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Sweepers returns what Backend.Sweep needs for the engine's kinds of record.
func (e *Service) Sweepers() map[string]durable.Sweeper {
	return map[string]durable.Sweeper{kindTask: e.sweepTask, kindMember: e.sweepTask, kindTrash: e.sweepTrash}
}

func (e *Service) sweepTask(ctx context.Context, record port.Record) (expired bool, err error) {
	stored, err := e.tasks.Decode(record)
	if err != nil {
		return false, err
	}
	if stored.Value.Expired(e.now()) {
		return false, e.remove(ctx, stored.Value)
	}
	if stored.Value.State == task.Queued {
		return false, e.resend(ctx, stored)
	}
	c, err := e.apply(ctx, stored, func(t *rules.Task) (rules.Effects, error) {
		wasRunning := t.State == task.Running
		effects := t.Sweep(e.moment())
		expired = wasRunning && t.State != task.Running
		return effects, nil
	})
	if err != nil {
		return false, err
	}
	if expired = expired && c.Write; expired {
		t := c.Value
		e.backend.Log.WarnContext(ctx, "a lease expired",
			"task_id", t.TaskID, "run_id", t.RunID, "ordinal", t.Ordinal, "attempt", t.Last.Number, "outcome", t.Last.Outcome)
	}
	return expired, unlessOutOfTime(e.follow(ctx, c, e.now().Add(sweepBudget)))
}

// resend sends before it writes, since the write says that a send succeeded.
func (e *Service) resend(ctx context.Context, stored storedTask) error {
	m := e.moment()
	effects := stored.Value.Sweep(m)
	if !effects.Send {
		return nil
	}
	if err := e.announce(ctx, change{stored, effects}); err != nil {
		return err
	}
	stored.Value.Sent(m)
	write, err := e.tasks.Replace(stored, stored.Value)
	if err != nil {
		return err
	}
	return unlessConflict(e.backend.Commit(ctx, write))
}

// unlessConflict is for a write that no longer matters if the record has changed.
func unlessConflict(err error) error {
	if _, conflict := errors.AsType[*port.ConflictError](err); conflict {
		return nil
	}
	return err
}

func unlessOutOfTime(err error) error {
	if errors.Is(err, errOutOfTime) {
		return nil
	}
	return err
}
