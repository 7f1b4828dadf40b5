package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

const (
	// attemptFor is how long an attempt works before it snoozes, because on AWS it holds a function that schedules' ticks also use.
	attemptFor = 15 * time.Second
	// A page's ids go into a checkpoint, and a crash repeats a page. So it holds ten seconds of work, within these bounds.
	minPage, maxPage = 50, 1000
	// maxCatchUp is how much lateness the pace makes up for. Timers always fire a little late.
	maxCatchUp = 10 * time.Millisecond
)

// checkpoint is how far an operation has come. It first counts its tasks, and then goes through them again to act.
type checkpoint struct {
	task.OperationResult
	Total   int64 `json:"total"`
	Counted bool  `json:"counted,omitzero"`
	// Cursor leads to the next page, unless AtEnd is set.
	Cursor string `json:"cursor,omitzero"`
	AtEnd  bool   `json:"at_end,omitzero"`
	// Pending holds the tasks of the page in hand. They are stored before any is touched, since a task
	// that has been retried leaves the list, and would otherwise go uncounted after a crash.
	Pending []string `json:"pending,omitempty"`
}

// run is one attempt of an operation.
type run struct {
	selection
	attempt *executor.Attempt
	stopAt  time.Time
	// nextAt is the earliest time for the next action.
	nextAt time.Time

	// mu guards the counts of at while tasks are touched.
	mu sync.Mutex
	at checkpoint
}

// Handle is the handler of Program.
func (s *Service) Handle(ctx context.Context, a *executor.Attempt) task.Outcome {
	var op task.Operation
	r := &run{attempt: a, stopAt: time.Now().Add(attemptFor), nextAt: time.Now()}
	err := json.Unmarshal(a.Claim.Data, &op)
	if saved := a.Checkpoint(); err == nil && saved != nil {
		err = json.Unmarshal(saved, &r.at)
	}
	if err != nil {
		return executor.PermanentFailure(fmt.Errorf("the operation cannot be read: %w", err))
	}
	own, err := s.tasks.Get(ctx, tasks.Scope{}, a.Claim.Dispatch.WorkflowID, 0)
	if err != nil {
		return executor.Failure(err)
	}
	r.selection = s.choose(op, record.At(own.CreatedAt))
	for err == nil && !r.finished() && time.Now().Before(r.stopAt) {
		err = r.advance(ctx)
	}
	outcome := task.Outcome{Kind: task.OutcomeSnoozed}
	switch {
	case err != nil:
	case r.finished():
		// Tasks that moved on by themselves meanwhile are no part of the total.
		r.at.Total, outcome.Kind = r.at.Done, task.OutcomeSucceeded
		r.report()
		outcome.Result, err = json.Marshal(r.at.OperationResult)
	default:
		outcome.Checkpoint, err = json.Marshal(r.at)
	}
	if err != nil {
		return executor.Failure(err)
	}
	return outcome
}

func (r *run) finished() bool { return r.at.AtEnd && len(r.at.Pending) == 0 }

// advance counts a page, takes up a page, or works through the one in hand.
func (r *run) advance(ctx context.Context) error {
	if len(r.at.Pending) > 0 {
		return r.touchPending(ctx)
	}
	limit := min(max(10*r.op.PerSecond, minPage), maxPage)
	if !r.at.Counted {
		limit = tasks.MaxPageLimit
	}
	found, err := r.page(ctx, r.at.Cursor, limit)
	if err != nil {
		return err
	}
	if r.at.Cursor = found.next; !r.at.Counted {
		r.at.Total, r.at.Counted = r.at.Total+int64(len(found.ids)), found.next == ""
		r.report()
		return nil
	}
	r.at.Pending, r.at.AtEnd, r.at.Skipped = found.ids, found.next == "", r.at.Skipped+found.skipped
	if len(found.ids) == 0 {
		return nil
	}
	saved, err := json.Marshal(r.at)
	if err != nil {
		return err
	}
	return r.attempt.SaveCheckpoint(saved)
}

func (r *run) report() {
	progress := task.Progress{Done: r.at.Done, Total: r.at.Total}
	if !r.at.Counted {
		progress = task.Progress{Message: fmt.Sprintf("counting: %d so far", r.at.Total)}
	}
	r.attempt.SetProgress(progress)
}

// touchPending acts on the pending tasks at the operation's pace, until the attempt's time is up.
// Calls overlap, so that slow ones keep the pace.
func (r *run) touchPending(ctx context.Context) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(r.backend.Parallelism)
	var err error
	for len(r.at.Pending) > 0 && time.Now().Before(r.stopAt) {
		if late := time.Now().Add(-maxCatchUp); r.nextAt.Before(late) {
			r.nextAt = late
		}
		r.nextAt = r.nextAt.Add(time.Second / time.Duration(r.op.PerSecond))
		if err = cmp.Or(backoff.Sleep(stopped, time.Until(r.nextAt)), stopped.Err()); err != nil {
			break
		}
		id := r.at.Pending[0]
		r.at.Pending = r.at.Pending[1:]
		group.Go(func() error { return r.touch(ctx, id) })
	}
	return cmp.Or(group.Wait(), err)
}

// touch acts on one task, and counts it. It is safe to repeat, and then counts the task as it did the first time.
func (r *run) touch(ctx context.Context, id string) error {
	var after *rules.Task
	var err error
	var done bool
	if r.op.Action == task.ActionCancel {
		after, err = r.tasks.CancelIf(ctx, id, r.filter, r.matchedAtStart)
		done = after != nil && after.State == task.Cancelled
	} else {
		// The new run's id says that this operation began it, whatever the clocks say.
		runID := identity.Derived("operation-retry", r.attempt.Claim.Dispatch.WorkflowID, id)
		isOurs := func(t *rules.Task) bool { return t != nil && (t.RunID == runID || t.RetriedRun == runID) }
		retry := rules.Retry{Retry: task.Retry{ProgramVersion: r.op.ProgramVersion, Fresh: r.op.Fresh}, NewRunID: runID}
		after, err = r.tasks.RetryIf(ctx, id, r.filter, func(t *rules.Task) bool { return !isOurs(t) && r.matchedAtStart(t) }, retry)
		done = isOurs(after)
	}
	if _, refused := errors.AsType[*task.Problem](err); err != nil && !refused && !errors.Is(err, durable.ErrUnreadable) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if done {
		r.at.Done++
	} else {
		r.at.Skipped++
	}
	r.report()
	return nil
}
