package tasks

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// maxRunAhead is a year, even a leap one.
const maxRunAhead = 366 * 24 * time.Hour

// Options is what a submission may have outside its body. Zero values are absent.
type Options struct {
	IdempotencyKey string
	RunAt          time.Time
}

// Submitted is the answer to one item of a batch. Its Task has no payloads.
type Submitted struct {
	Task    task.Task
	Created bool
	Err     error
}

// Submit accepts a task, or finds the one that an equal request made.
func (e *Service) Submit(ctx context.Context, submission *task.SubmitTask, options Options) (_ task.Task, created bool, err error) {
	id := identity.OfSubmission(submission, options.IdempotencyKey, options.RunAt)
	c, created, err := e.put(ctx, submission, id, options.RunAt)
	if err != nil {
		return task.Task{}, false, err
	}
	e.followUp(ctx, c)
	if !c.Write {
		view, err := e.viewWhole(ctx, c.Value)
		return view, created, err
	}
	view := e.viewAlone(c.Value)
	view.Data = submission.Data
	return view, created, nil
}

// SubmitBatch answers each item as Submit would, were they sent in order.
func (e *Service) SubmitBatch(ctx context.Context, items []task.BatchItem) []Submitted {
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
	changes := make([]change, len(items))
	// Each must reach every item, so that each has an answer; the calls inside do end with ctx.
	_ = e.backend.Each(context.WithoutCancel(ctx), len(groups), func(group int) error {
		for _, i := range groups[group] {
			result := &results[i]
			if changes[i], result.Created, result.Err = e.put(ctx, &items[i].Task, ids[i], items[i].RunAt); result.Err == nil {
				result.Task, result.Err = e.view(ctx, changes[i].Value)
			}
		}
		return nil
	})
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := e.announce(ctx, changes...); err != nil {
		e.backend.Log.WarnContext(ctx, "the messages of a batch are left to the sweeper", "error", err)
	}
	return results
}

// put stores a submission without announcing it.
func (e *Service) put(ctx context.Context, s *task.SubmitTask, id identity.Identity, runAt time.Time) (_ change, created bool, err error) {
	if runAt.Sub(e.backend.Now()) > maxRunAhead {
		return change{}, false, task.ErrInvalidInput.Problemf("run_at is more than a year ahead")
	}
	draft := e.draft(ctx, id, Scope{s.TenantID, s.Namespace}, s.CorrelationKey)
	draft.RunAt = rules.At(runAt)
	if problem := e.assign(&draft.Spec, s.Queue, s.Program, s.RetryPolicy, s.AttemptTimeoutMS); problem != nil {
		return change{}, false, problem
	}
	return e.create(ctx, draft, needsBlob(s.Data), func(t *rules.Task) (_ rules.Effects, err error) {
		if t.Data, err = e.store(ctx, ownerOf(&t.Spec), s.Data); err != nil {
			return rules.Effects{}, err
		}
		return t.Start(e.moment()), nil
	})
}

func (e *Service) draft(ctx context.Context, id identity.Identity, scope Scope, correlationKey *string) rules.Task {
	return rules.Task{SHA256: id.CanonicalSHA256, Spec: rules.Spec{
		TaskID:         id.TaskID,
		Nonce:          e.backend.NewNonce(),
		RunID:          e.backend.NewUUID(),
		TenantID:       scope.TenantID,
		Namespace:      scope.Namespace,
		CorrelationKey: correlationKey,
		Trace:          e.backend.Tracer.Header(ctx),
	}}
}

// assign fills in what a spec runs, if the queue can run it.
func (e *Service) assign(spec *rules.Spec, name string, program task.Program, policy task.RetryPolicy, timeoutMS int64) *task.Problem {
	queue, err := e.backend.Queue(name)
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

// create writes a new task, which start completes, unless its id is taken. A
// task with no blobs is written blind, so a new one and a repeat are one call each.
func (e *Service) create(
	ctx context.Context, draft rules.Task, hasBlobs bool, start func(*rules.Task) (rules.Effects, error),
) (c change, created bool, err error) {
	c.Key = taskKey(draft.TaskID)
	if hasBlobs {
		if c.storedTask, err = e.tasks.Get(ctx, c.Key); err != nil {
			return change{}, false, err
		}
	}
	stored, err := e.tasks.Apply(ctx, c.storedTask, func(current *rules.Task) (_ *rules.Task, err error) {
		if c.Effects = (rules.Effects{}); current != nil && !current.Expired(e.now()) {
			return nil, nil
		}
		if err := e.coverCreation(ctx, &draft, hasBlobs, current); err != nil {
			return nil, err
		}
		next := draft
		c.Effects, err = start(&next)
		return &next, err
	})
	if err != nil {
		return change{}, false, err
	}
	c.storedTask = stored
	if c.Value.SHA256 != draft.SHA256 || c.Value.RunAt != draft.RunAt {
		return change{}, false, task.ErrIdempotencyConflict.Problemf(
			"this Idempotency-Key already made the task %s from a different request or run_at", draft.TaskID)
	}
	return c, c.Value.Nonce == draft.Nonce, nil
}
