package tasks

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Heartbeat keeps a lease alive and stores the checkpoint, unless that is nil.
func (e *Service) Heartbeat(ctx context.Context, lease Lease, checkpoint json.RawMessage) error {
	stored, err := e.stagedTask(ctx, lease, needsBlob(checkpoint))
	if err != nil {
		return err
	}
	if !lease.holds(stored.Value) {
		return lease.lost(stored.Value)
	}
	payload, err := e.store(ctx, ownerOf(&stored.Value.Spec), checkpoint)
	if err != nil {
		return err
	}
	c, err := e.apply(ctx, stored, func(t *rules.Task) (rules.Effects, error) { return t.Beat(e.moment(), lease.id, payload), nil })
	if err != nil {
		return err
	}
	if lease.holds(c.Value) {
		e.leased.Add(lease.String(), c.storedTask)
		return nil
	}
	lost := lease.lost(c.Value)
	e.followUp(ctx, c)
	return lost
}

// Settle records an attempt's outcome. A repeat succeeds until the next claim.
func (e *Service) Settle(ctx context.Context, lease Lease, outcome task.Outcome) error {
	hasBlobs := outcome.Kind == task.OutcomeFanOut || needsBlob(outcome.Result) || needsBlob(outcome.Data) || needsBlob(outcome.Checkpoint)
	stored, err := e.stagedTask(ctx, lease, hasBlobs)
	if err != nil {
		return err
	}
	c := change{storedTask: stored}
	if lease.holds(stored.Value) {
		prepared, err := e.prepare(ctx, stored.Value, outcome)
		if err != nil {
			return err
		}
		c, err = e.apply(ctx, stored, func(t *rules.Task) (rules.Effects, error) { return t.Settle(e.moment(), lease.id, prepared), nil })
		if err != nil {
			return err
		}
	}
	if !lease.settled(c.Value) {
		err = lease.lost(c.Value)
	}
	e.followUp(ctx, c)
	return err
}

// stagedTask is leasedTask for a caller that may go on to store blobs.
func (e *Service) stagedTask(ctx context.Context, lease Lease, hasBlobs bool) (storedTask, error) {
	stored, err := e.leasedTask(ctx, lease)
	if err != nil || !hasBlobs || !lease.holds(stored.Value) {
		return stored, err
	}
	c, err := e.apply(ctx, stored, func(t *rules.Task) (rules.Effects, error) { return t.Stage(lease.id), nil })
	return c.storedTask, err
}

// prepare makes durable all that the outcome will name.
func (e *Service) prepare(ctx context.Context, t *rules.Task, outcome task.Outcome) (prepared rules.Outcome, err error) {
	if t.Member != nil && (outcome.Kind == task.OutcomeFanOut || outcome.Kind == task.OutcomeContinued) {
		return prepared, task.ErrInvalidInput.Problemf("a member of a fan-out cannot fan out or continue itself").At("/outcome/kind")
	}
	prepared = rules.Outcome{Kind: outcome.Kind}
	payload := outcome.Result
	switch outcome.Kind {
	case task.OutcomeFailed:
		prepared.Error, prepared.DelayMS = outcome.Error, outcome.RetryAfterMS
		prepared.Permanent = outcome.Retryable != nil && !*outcome.Retryable
	case task.OutcomeSnoozed:
		prepared.DelayMS = &outcome.DelayMS
	case task.OutcomeContinued:
		payload, prepared.NewRunID = outcome.Data, e.backend.NewUUID()
	case task.OutcomeFanOut:
		fanOut := *outcome.FanOut
		fanOut.Queue = cmp.Or(fanOut.Queue, t.Queue)
		if prepared.Plan, err = e.planFor(ctx, t.Spec, &fanOut); problemOf(err) != nil {
			err = problemOf(err).At("/outcome/fan_out")
		}
	}
	if err == nil {
		prepared.Payload, err = e.store(ctx, ownerOf(&t.Spec), payload)
	}
	if err == nil {
		prepared.Checkpoint, err = e.store(ctx, ownerOf(&t.Spec), outcome.Checkpoint)
	}
	return prepared, err
}
