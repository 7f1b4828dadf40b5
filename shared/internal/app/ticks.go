package app

import (
	"context"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// withTicks lets the built-in worker take the messages that wake schedules, which offer no task to claim.
type withTicks struct {
	executor.Tasks
	schedules *schedules.Service
}

func (w withTicks) Accept(
	ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool,
) (*tasks.Claimed, error) {
	if frame.ActivityType == schedules.TickActivity {
		return nil, w.schedules.Accept(ctx, frame)
	}
	return w.Tasks.Accept(ctx, queue, frame, has)
}
