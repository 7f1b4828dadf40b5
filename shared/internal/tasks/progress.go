package tasks

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// ReportProgress keeps a lease alive and stores the handler's progress.
func (s *Service) ReportProgress(ctx context.Context, lease Lease, progress task.Progress) error {
	stored, err := s.leasedTask(ctx, lease, false)
	if err != nil {
		return err
	}
	if !lease.holds(stored.Value) {
		return lease.lost(stored.Value)
	}
	c, err := s.tasks.Commit(ctx, stored, s.rule(func(t *rules.Task, m record.Moment) record.Change {
		return t.ReportProgress(m, lease.id, progress)
	}))
	if err != nil {
		return err
	}
	s.backend.Notify(progressKey(c.Key))
	return s.keepLease(ctx, lease, &c)
}

// NextProgress is Get, but also stops waiting once the task's progress_sequence is past after.
func (s *Service) NextProgress(ctx context.Context, scope Scope, id string, after int64, wait time.Duration) (task.Task, error) {
	var stored storedTask
	err := s.backend.Await(ctx, progressKey(taskKey(id)), wait, func() (done bool, err error) {
		if stored, err = s.find(ctx, scope, id); err != nil {
			return false, err
		}
		_, sequence := stored.Value.CurrentProgress()
		return sequence > after || stored.Value.State.Ended(), nil
	})
	if err != nil {
		return task.Task{}, err
	}
	return s.viewWhole(ctx, stored)
}

// progressKey is what those who wait for a task's progress watch. It is not the task's own key, whose
// watchers include its worker, which would answer each report with a heartbeat. No record has it.
func progressKey(key port.Key) port.Key { return port.Key{Partition: key.Partition, Sort: "progress"} }
