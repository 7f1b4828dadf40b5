package tasks

import (
	"context"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Hooks is what tasks need of the deployment's hooks.
type Hooks interface {
	// OnTaskEnd returns a pure function that gives the effects of a task's end. It is nil if no hook is for a task's end.
	OnTaskEnd(ctx context.Context) (func(Ended) []record.Effect, error)
}

// Ended describes a task at the moment when it ends.
type Ended struct {
	// Task has no payloads.
	Task task.Task
	// Nonce tells the task from an expired one that had the same id.
	Nonce string
	// AfterEnd is that of work.Spec.
	AfterEnd bool
}

// withHooks wraps each rule for a task, so that the write which ends the task also stores its event.
// Members have no events, and neither do the deliveries of events.
func (s *Service) withHooks(ctx context.Context, seen *rules.Task, rule taskRule) (taskRule, error) {
	if s.Hooks == nil || seen == nil || seen.Member != nil || seen.TenantID == durable.BuiltInTenant {
		return rule, nil
	}
	effectsOf, err := s.Hooks.OnTaskEnd(ctx)
	if err != nil || effectsOf == nil {
		return rule, err
	}
	return func(t *rules.Task, exists bool) (record.Change, error) {
		hadEnded := t.State.Ended()
		change, err := rule(t, exists)
		if err == nil && !hadEnded && t.State.Ended() {
			change.Effects = append(change.Effects, effectsOf(Ended{Task: s.viewAlone(t), Nonce: t.Nonce, AfterEnd: t.AfterEnd})...)
		}
		return change, err
	}, nil
}

// StartAll is Start for many tasks. It writes them side by side, and sends their messages in batches.
func (s *Service) StartAll(ctx context.Context, starts []Start) error {
	changes := make([]*committedTask, len(starts))
	for i := range changes {
		changes[i] = &committedTask{}
	}
	err := s.backend.Each(ctx, len(starts), func(i int) (err error) {
		*changes[i], err = s.putStart(ctx, starts[i].event())
		return err
	})
	s.tasks.FollowUp(ctx, changes...)
	return err
}
