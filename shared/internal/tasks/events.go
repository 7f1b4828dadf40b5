package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// Start describes a task that Errand itself starts, such as a schedule's.
type Start struct {
	// ID comes from identity.Derived. However often the task is started, there is one with this id.
	ID string
	// Submission must have come through Decode, and its queue must be declared.
	Submission *task.SubmitTask
	RunAt      time.Time
	// Labels are added to the task's frames.
	Labels map[string]string
	// Notify, if set, is the record that gets an empty event each time that the task ends.
	Notify port.Key
	// AfterEnd is set if the task starts because another ended. Its own end then starts no task, which prevents loops.
	AfterEnd bool
}

func (start Start) event() *rules.Start {
	s := start.Submission
	return &rules.Start{Labels: start.Labels, Notify: start.Notify.Partition, Call: steps.Call{
		Data: &work.Payload{Inline: jsontext.Value(s.Data)}, RunAt: record.At(start.RunAt), Spec: work.Spec{
			TaskID:         start.ID,
			TenantID:       s.TenantID,
			Namespace:      s.Namespace,
			CorrelationKey: s.CorrelationKey,
			Queue:          s.Queue,
			ProgramID:      s.Program.ID,
			Version:        s.Program.Version,
			MaxAttempts:    s.RetryPolicy.MaxAttempts,
			RetryDelayMS:   s.RetryPolicy.RetryDelayMS,
			TimeoutMS:      s.AttemptTimeoutMS,
			AfterEnd:       start.AfterEnd,
		},
	}}
}

// Start starts a task now, unless it exists.
func (s *Service) Start(ctx context.Context, start Start) error { return s.start(ctx, start.event()) }

func (s *Service) start(ctx context.Context, start *rules.Start) error {
	c, err := s.putStart(ctx, start)
	s.tasks.FollowUp(ctx, &c)
	return err
}

// putStart creates the task that an event describes, with its own copy of each payload, since it may
// outlive the sender. The caller must carry out the effects.
func (s *Service) putStart(ctx context.Context, start *rules.Start) (committedTask, error) {
	draft := rules.Task{Spec: start.Spec, RunAt: start.RunAt, Parent: start.Parent, Labels: start.Labels}
	draft.Nonce, draft.RunID, draft.Notify = s.backend.NewNonce(), s.backend.NewUUID(), start.Notify
	reverses := cmp.Or(start.Reverses, &rules.Reverses{})
	data, dataErr := s.load(ctx, work.Owner{}, start.Data)
	result, resultErr := s.load(ctx, work.Owner{}, reverses.Result)
	if err := cmp.Or(unlessMissing(dataErr), unlessMissing(resultErr)); err != nil {
		return committedTask{}, err
	}
	draft.SHA256 = identity.OfSubmission(&task.SubmitTask{
		TenantID:       draft.TenantID,
		Namespace:      draft.Namespace,
		Queue:          draft.Queue,
		Program:        draft.Program(),
		CorrelationKey: draft.CorrelationKey,
		RetryPolicy: task.RetryPolicy{
			MaxAttempts:  draft.MaxAttempts,
			RetryDelayMS: draft.RetryDelayMS,
		},
		AttemptTimeoutMS: draft.TimeoutMS,
		Data:             data,
	}, "", time.Time{}).CanonicalSHA256

	c, _, err := s.create(ctx, draft, needsBlob(data) || needsBlob(result), func() (plainRule, error) {
		// A payload that is lost stays where it was. The claim then fails the task by name.
		payload, copied := start.Data, *reverses
		if dataErr == nil {
			payload, dataErr = s.store(ctx, draft.Owner(), data)
		}
		if resultErr == nil {
			copied.Result, resultErr = s.store(ctx, draft.Owner(), result)
		}
		return func(t *rules.Task, m record.Moment) record.Change {
			if start.Reverses != nil {
				t.Reverses, t.Extras = &copied, t.Extras || copied.Result.BlobName() != ""
			}
			return t.Start(m, payload)
		}, cmp.Or(unlessMissing(dataErr), unlessMissing(resultErr))
	})
	if errors.Is(err, task.ErrIdempotencyConflict) {
		return c, nil // The task exists, and what it was started with has changed or been lost since.
	}
	return c, err
}

func unlessMissing(err error) error {
	if errors.Is(err, errPayloadMissing) {
		return nil
	}
	return err
}

// receive applies an event from another record to a task or a member.
func (s *Service) receive(ctx context.Context, key port.Key, body []byte) error {
	event, ok := record.Decode[rules.Event](body)
	if !ok {
		return fmt.Errorf("%w: an event for %s is damaged", durable.ErrUnreadable, key.Partition)
	}
	if event.Start != nil {
		return s.start(ctx, event.Start)
	}
	c, err := s.tasks.Hold(ctx, key, func(stored storedTask) (committedTask, error) {
		return s.tasks.Prepare(ctx, stored, func(seen *rules.Task) (taskRule, error) {
			switch {
			case seen == nil:
				return nil, nil
			case event.Cancel != nil:
				return s.rule(func(t *rules.Task, m record.Moment) record.Change { return t.CancelAsChild(m, event.Cancel.Round) }), nil
			case event.Retry != nil:
				return s.prepareChildRetry(ctx, seen, *event.Retry)
			case event.Ended != nil:
				return s.pageSteps(ctx, seen, s.rule(func(t *rules.Task, m record.Moment) record.Change { return t.ChildEnded(m, *event.Ended) }))
			default:
				return nil, fmt.Errorf("%w: this release does not know an event for %s", durable.ErrUnreadable, key.Partition)
			}
		})
	})
	if err == nil {
		s.tasks.FollowUp(ctx, &c)
	}
	return err
}

// outliveParent deals with a child whose retention is over: it is kept for as long as its parent is.
func (s *Service) outliveParent(ctx context.Context, child storedTask) error {
	parent, err := s.tasks.Get(ctx, taskKey(child.Value.Parent.TaskID))
	if err != nil {
		return err
	}
	c, err := s.tasks.Commit(ctx, child, s.rule(func(t *rules.Task, m record.Moment) record.Change {
		if !t.IsChild() || !t.RetentionOver(m.Now) {
			return record.Change{}
		}
		return t.OutliveParent(m, parent.Value)
	}))
	if err != nil || c.Value == nil || !c.Value.Expired(s.now()) {
		return err
	}
	return s.remove(ctx, c.Value)
}
