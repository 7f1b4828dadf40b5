package tasks

import (
	"context"
	"encoding/json"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Heartbeat keeps a lease alive and stores the checkpoint, unless that is nil.
func (s *Service) Heartbeat(ctx context.Context, lease Lease, checkpoint json.RawMessage) error {
	if checkpoint == nil {
		if alive, err := s.beats.beat(ctx, lease.id); alive || err != nil {
			return err
		}
	}
	stored, err := s.leasedTask(ctx, lease, needsBlob(checkpoint))
	if err != nil {
		return err
	}
	if !lease.holds(stored.Value) {
		return lease.lost(stored.Value)
	}
	payload, err := s.storeUnshared(ctx, stored.Value.Owner(), checkpoint)
	if err != nil {
		return err
	}
	c, err := s.tasks.Commit(ctx, stored, s.rule(func(t *rules.Task, m record.Moment) record.Change { return t.Beat(m, lease.id, payload) }))
	if err != nil {
		return err
	}
	return s.keepLease(ctx, lease, &c)
}

// keepLease carries out the effects of a write by a lease's holder, and caches the record. It fails if the lease is over.
func (s *Service) keepLease(ctx context.Context, lease Lease, c *committedTask) error {
	if s.tasks.FollowUp(ctx, c); !lease.holds(c.Value) {
		return lease.lost(c.Value)
	}
	s.leased.Add(lease.String(), c.Stored)
	return nil
}

// Settle records an attempt's outcome. A repeat succeeds until the next claim.
func (s *Service) Settle(ctx context.Context, lease Lease, outcome task.Outcome) error {
	if outcome.Kind == task.OutcomeSuspended {
		if err := s.backend.RequireFormat(ctx, 2, "steps"); err != nil {
			return err
		}
	}
	hasBlobs := outcome.Kind == task.OutcomeFanOut || entriesNeedBlobs(outcome.Store) ||
		needsBlob(outcome.Result) || needsBlob(outcome.Data) || needsBlob(outcome.Checkpoint)
	stored, err := s.leasedTask(ctx, lease, hasBlobs)
	if err != nil {
		return err
	}
	var prepared rules.Outcome
	if lease.holds(stored.Value) {
		if prepared, err = s.storeOutcome(ctx, stored.Value, outcome); err != nil {
			return err
		}
	}
	entries := s.newEntries(outcome.Store, "/outcome/store")
	c, err := s.prepareLeased(ctx, stored, func(seen *rules.Task) (_ taskRule, err error) {
		if seen == nil || seen.Queue != lease.Queue {
			return nil, nil
		}
		settle := func(t *rules.Task, _ bool) (record.Change, error) {
			return t.Settle(s.backend.Moment(), lease.id, prepared)
		}
		if outcome.Kind != task.OutcomeSuspended || !lease.holds(seen) {
			return onlyFor(seen, settle), nil
		}
		if prepared.Batch, err = entries.batchFor(ctx, seen, outcome.Steps); err != nil {
			return nil, err
		}
		return s.pageSteps(ctx, seen, withinRecordSize(settle))
	})
	if err != nil {
		return err
	}
	s.beats.forget(lease.id) // Not after an error, since the worker will settle again and needs its lease until then.
	if !lease.settled(c.Value) {
		err = lease.lost(c.Value)
	}
	s.tasks.FollowUp(ctx, &c)
	return err
}

// storeOutcome stores the blobs and the fan-out that an outcome names.
func (s *Service) storeOutcome(ctx context.Context, t *rules.Task, outcome task.Outcome) (stored rules.Outcome, err error) {
	if t.Member != nil && (outcome.Kind == task.OutcomeFanOut || outcome.Kind == task.OutcomeContinued) {
		return stored, task.ErrInvalidInput.Problemf("a member of a fan-out cannot fan out or continue itself").At("/outcome/kind")
	}
	switch stored.Outcome = outcome; outcome.Kind {
	case task.OutcomeSucceeded:
		stored.Payload, err = s.store(ctx, t.Owner(), outcome.Result)
	case task.OutcomeSnoozed:
		err = s.holdLimit(ctx, t, outcome)
	case task.OutcomeContinued:
		stored.NewRunID = s.backend.NewUUID()
		stored.Payload, err = s.storeUnshared(ctx, t.Owner(), outcome.Data)
	case task.OutcomeFanOut:
		stored.Plan, err = s.planFor(ctx, t.Spec, *outcome.FanOut)
		err = problemAt("/outcome/fan_out", err)
	}
	if err == nil {
		stored.NewCheckpoint, err = s.storeUnshared(ctx, t.Owner(), outcome.Checkpoint)
	}
	return stored, err
}
