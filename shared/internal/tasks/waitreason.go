package tasks

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// feedDelay is how far behind a healthy change feed may be. An older change says nothing about today's workers.
const feedDelay = 2 * time.Minute

// trueWaitReason corrects the reason that a task's record gives. In a rolling deploy the old workers decline
// a task while the new ones, which have its program, are busy. The task then only waits for a free worker.
func (s *Service) trueWaitReason(ctx context.Context, t *rules.Task, reason task.WaitReason) task.WaitReason {
	if reason == task.WaitUnknownProgram && s.backend.SomebodyHas(ctx, programCode(&t.Spec)) {
		return task.WaitWorker
	}
	return reason
}

// NoteRunning records that a worker has the program of a running task. The change feed calls it, so that no claim pays for it.
func (s *Service) NoteRunning(ctx context.Context, t *rules.Task) {
	lease := t.Last.Lease
	busy := lease.TimeoutAt.Sub(s.now())
	if lease.WindowMS > 0 {
		busy = min(busy, time.Duration(lease.WindowMS)*time.Millisecond) // The task is written again while it runs, and is then noted again.
	}
	if busy > -feedDelay {
		s.backend.NoteProgram(ctx, programCode(&t.Spec), max(busy, 0))
	}
}
