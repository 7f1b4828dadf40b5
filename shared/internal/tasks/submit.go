package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// maxRunAhead is a year, even a leap one.
const maxRunAhead = 366 * 24 * time.Hour

// Options is what a submission may have outside its body. Zero values are absent.
type Options struct {
	IdempotencyKey string
	RunAt          time.Time
	Priority       task.Priority
}

// Submitted is the answer to one item of a batch. Its Task has no payloads.
type Submitted struct {
	Task    task.Task
	Created bool
	Err     error
}

// Submit accepts a task, or finds the one that an equal request made.
func (s *Service) Submit(ctx context.Context, submission *task.SubmitTask, options Options) (_ task.Task, created bool, err error) {
	id := identity.OfSubmission(submission, options.IdempotencyKey, options.RunAt)
	c, created, err := s.put(ctx, submission, id, options.RunAt, options.Priority)
	if err != nil {
		return task.Task{}, false, err
	}
	s.tasks.FollowUp(ctx, &c)
	if !c.Write {
		view, err := s.viewWhole(ctx, c.Stored)
		if errors.Is(err, task.ErrNotFound) {
			return s.Submit(ctx, submission, options) // The task that was found has expired since, so its id is free.
		}
		return view, created, err
	}
	view := s.viewAlone(c.Value)
	view.Data = submission.Data
	return view, created, nil
}

// SubmitBatch answers each item as Submit would, were they sent in order.
func (s *Service) SubmitBatch(ctx context.Context, items []task.BatchItem) []Submitted {
	ids := make([]identity.Identity, len(items))
	var groups [][]int // The items that share an id, which must not race each other.
	groupOf := map[string]int{}
	for i := range items {
		ids[i] = identity.OfSubmission(&items[i].Task, items[i].IdempotencyKey, items[i].RunAt)
		if _, seen := groupOf[ids[i].TaskID]; !seen {
			groupOf[ids[i].TaskID] = len(groups)
			groups = append(groups, nil)
		}
		group := groupOf[ids[i].TaskID]
		groups[group] = append(groups[group], i)
	}
	results := make([]Submitted, len(items))
	changes := make([]committedTask, len(items))
	// Each must reach every item, so that each has an answer; the calls inside do end with ctx.
	_ = s.backend.Each(context.WithoutCancel(ctx), len(groups), func(group int) error {
		for _, i := range groups[group] {
			result := &results[i]
			changes[i], result.Created, result.Err = s.put(ctx, &items[i].Task, ids[i], items[i].RunAt, items[i].Priority)
			if result.Err == nil {
				result.Task, result.Err = s.view(ctx, changes[i].Value)
			}
		}
		return nil
	})
	follow := make([]*committedTask, len(changes))
	for i := range changes {
		follow[i] = &changes[i]
	}
	s.tasks.FollowUp(ctx, follow...)
	for i, c := range changes {
		if c.Write && c.Value.Parked() {
			results[i].Task = s.viewAlone(c.Value)
		}
	}
	return results
}

// put stores a submission. The caller must carry out the effects.
func (s *Service) put(
	ctx context.Context, submission *task.SubmitTask, id identity.Identity, runAt time.Time, priority task.Priority,
) (_ committedTask, created bool, err error) {
	if runAt.Sub(s.backend.Now()) > maxRunAhead {
		return committedTask{}, false, task.ErrInvalidInput.Problemf("run_at is more than a year ahead")
	}
	draft := s.draft(ctx, id, Scope{TenantID: submission.TenantID, Namespace: submission.Namespace}, submission.CorrelationKey)
	draft.RunAt = record.At(runAt)
	draft.SetPriority(priority)
	problem := s.assign(&draft.Spec, submission.Queue, submission.Program, submission.RetryPolicy, submission.AttemptTimeoutMS)
	if problem != nil {
		return committedTask{}, false, problem
	}
	inline := s.inlineBytes(submission.Data)
	return s.create(ctx, draft, len(submission.Data) > inline, func() (plainRule, error) {
		data, err := s.storeWithin(ctx, draft.Owner(), submission.Data, inline)
		return func(t *rules.Task, m record.Moment) record.Change { return t.Start(m, data) }, err
	})
}

// draft returns the record of a new task, still without its program and data.
func (s *Service) draft(ctx context.Context, id identity.Identity, scope Scope, correlationKey *string) rules.Task {
	return rules.Task{SHA256: id.CanonicalSHA256, Spec: work.Spec{
		TaskID:         id.TaskID,
		Nonce:          s.backend.NewNonce(),
		RunID:          s.backend.NewUUID(),
		TenantID:       scope.TenantID,
		Namespace:      scope.Namespace,
		CorrelationKey: correlationKey,
		Trace:          s.backend.Tracer.Header(ctx),
		Traceparent:    traceparentOf(ctx),
	}}
}

// assign fills in what a spec runs, if the queue can run it.
func (s *Service) assign(spec *work.Spec, name string, program task.Program, policy task.RetryPolicy, timeoutMS int64) *task.Problem {
	queue, err := s.backend.Queue(name)
	if err != nil {
		return problemOf(err)
	}
	if limit := queue.MaxAttemptTimeout.Milliseconds(); limit > 0 && timeoutMS > limit {
		return task.ErrTimeoutTooLong.Problemf("attempt_timeout_ms is %d, and the Lambda worker of the queue %q can run for at most %d",
			timeoutMS, name, limit).At("/attempt_timeout_ms")
	}
	spec.Queue, spec.ProgramID, spec.Version = name, program.ID, program.Version
	spec.MaxAttempts, spec.RetryDelayMS, spec.TimeoutMS = policy.MaxAttempts, policy.RetryDelayMS, timeoutMS
	return nil
}

// create writes a new task unless its id is taken. prepare stores the task's blobs, and returns the rule that
// starts it. A task with no blobs is written without a read, so a new one and a repeat are one call each.
func (s *Service) create(
	ctx context.Context, draft rules.Task, hasBlobs bool, prepare func() (plainRule, error),
) (c committedTask, created bool, err error) {
	stored := storedTask{Key: taskKey(draft.TaskID)}
	if hasBlobs {
		if stored, err = s.tasks.Get(ctx, stored.Key); err != nil {
			return committedTask{}, false, err
		}
	}
	c, err = s.tasks.Prepare(ctx, stored, func(seen *rules.Task) (taskRule, error) {
		if seen != nil && !seen.Expired(s.now()) {
			return nil, nil
		}
		if err := s.coverCreation(ctx, &draft, hasBlobs, seen); err != nil {
			return nil, err
		}
		start, err := prepare()
		return func(t *rules.Task, exists bool) (record.Change, error) {
			if exists && t != seen {
				return record.Change{}, durable.ErrStale
			}
			outbox := t.Outbox // The effects of an expired task are still owed.
			*t = draft
			t.Outbox = outbox
			return start(t, s.backend.Moment()), nil
		}, err
	})
	if err != nil {
		return committedTask{}, false, err
	}
	if c.Value.SHA256 != draft.SHA256 || c.Value.RunAt != draft.RunAt {
		return committedTask{}, false, task.ErrIdempotencyConflict.Problemf(
			"this Idempotency-Key already made the task %s from a different request or run_at", draft.TaskID)
	}
	return c, c.Value.Nonce == draft.Nonce, nil
}
