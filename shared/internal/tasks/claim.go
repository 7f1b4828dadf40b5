package tasks

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// nonceText matches what Backend.NewNonce returns.
var nonceText = regexp.MustCompile(`^[\w-]{16}$`)

// Claimed is an attempt that has begun.
type Claimed struct {
	task.Claim
	// Held is Claim.Lease, parsed.
	Held Lease
	// Trace is the header of the task's trace; it may be empty.
	Trace string
	// worker is the id of this process's shared heartbeat record. It is empty if the attempt beats into its task's record.
	worker string
}

// Accept deals with a task's frame that arrived on queue, for a worker that has
// the programs for which has is true. It returns nil if there is nothing to run.
// Unless it fails, the message has done its job and may be deleted.
func (s *Service) Accept(ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool) (*Claimed, error) {
	return s.accept(ctx, queue, frame, has, s.backend.SavesWrites())
}

// accept is Accept. shareBeats may be set only if the attempt will beat through this Service.
func (s *Service) accept(
	ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool, shareBeats bool,
) (*Claimed, error) {
	settings, err := s.backend.Queue(queue)
	if err != nil {
		return nil, err
	}
	if alarm := frame.Labels[task.LabelLimitAlarm]; alarm != "" && s.gate() != nil {
		return nil, s.gate().Alarm(ctx, alarm)
	}
	stored, err := s.taskOfFrame(ctx, frame)
	if err != nil {
		return nil, err
	}
	claimed := &Claimed{Held: Lease{Queue: queue, key: stored.Key}}
	if shareBeats && settings.HeartbeatWindow > 0 {
		claimed.worker = s.beats.worker()
	}
	label := frame.Labels[task.LabelMessage]
	var counted countedPass
	c, err := s.tasks.Prepare(ctx, stored, func(seen *rules.Task) (_ taskRule, err error) {
		var rule plainRule
		switch {
		case seen == nil || seen.Queue != queue || !seen.Awaits(&frame):
			return nil, nil
		case seen.NotBefore > s.now():
			rule = func(t *rules.Task, m record.Moment) record.Change { return t.Postpone(m, label, t.NotBefore) }
		case seen.StillWaits(s.now()):
			rule = (*rules.Task).EndTimers
		case !has(seen.Program()):
			var nobodyHasIt bool
			nobodyHasIt, err = s.backend.NobodyHas(ctx, programCode(&seen.Spec), &seen.Dispatch)
			rule = func(t *rules.Task, m record.Moment) record.Change { return t.Decline(m, label, nobodyHasIt) }
		default:
			if rule, err = s.prepareClaim(ctx, seen, claimed, settings.HeartbeatWindow); err == nil {
				rule, err = s.passGate(ctx, seen, claimed, &counted, rule)
			}
		}
		return onlyFor(seen, s.rule(rule)), err
	})
	if err != nil {
		return nil, err
	}
	if !claimed.Held.holds(c.Value) {
		s.tasks.FollowUp(ctx, &c)
		return nil, nil
	}
	claimed.describe(c.Value)
	if err := s.addSteps(ctx, claimed, c.Value); err != nil {
		return nil, s.abandonClaim(ctx, claimed.Held, err)
	}
	s.beats.add(c.Stored)
	s.leased.Add(claimed.Lease, c.Stored)
	return claimed, nil
}

// onlyFor limits a rule to the very version of the record that it was prepared for. After a conflict it is prepared again.
func onlyFor(seen *rules.Task, rule taskRule) taskRule {
	return func(t *rules.Task, exists bool) (record.Change, error) {
		if exists != (seen != nil) || (exists && t != seen) {
			return record.Change{}, durable.ErrStale
		}
		return rule(t, exists)
	}
}

// prepareClaim does all that can fail before the claim is written, so that a fault spends no attempt.
func (s *Service) prepareClaim(
	ctx context.Context, seen *rules.Task, claimed *Claimed, window time.Duration,
) (rule plainRule, err error) {
	if claimed.Data, err = s.load(ctx, seen.Owner(), seen.Data); err == nil {
		claimed.Checkpoint, err = s.load(ctx, seen.Owner(), seen.Checkpoint)
	}
	if r := seen.Reverses; err == nil && r != nil {
		claimed.Reverses = &task.Reversed{Step: r.Step, EffectKey: r.EffectKey}
		claimed.Reverses.Result, err = s.load(ctx, seen.Owner(), r.Result)
	}
	if errors.Is(err, errPayloadMissing) {
		why := err.Error()
		return func(t *rules.Task, m record.Moment) record.Change { return t.Fail(m, task.FailurePayloadMissing, why) }, nil
	}
	if err == nil {
		claimed.EffectKey, err = s.effectKey(ctx, seen)
	}
	if err == nil {
		err = s.archive(ctx, seen)
	}
	if err == nil && seen.Declined != nil {
		s.backend.NoteProgram(ctx, programCode(&seen.Spec), time.Duration(seen.TimeoutMS)*time.Millisecond)
	}
	// An earlier try's claim may have been written without our knowing, and have expired since. So each try has its own id.
	claimed.Held.id = s.backend.NewNonce()
	return func(t *rules.Task, m record.Moment) record.Change {
		return t.Claim(m, claimed.Held.id, claimed.worker, window)
	}, err
}

// effectKey returns the idempotency key that the handler passes to other systems.
func (s *Service) effectKey(ctx context.Context, t *rules.Task) (string, error) {
	if t.Member == nil {
		return taskEffectKey(t), nil
	}
	fresh := 0
	if t.Member.Generation > 0 {
		// The member's record cannot say when the last fresh retry was, because a format 1 worker may have written it.
		lane, err := s.lanes.Get(ctx, laneKey(t.Member.FanOutID, t.Member.Lane))
		if err != nil || lane.Value == nil {
			return "", cmp.Or(err, durable.ErrUnreadable)
		}
		fresh = lane.Value.Plan.Fresh
	}
	return durable.Digest(t.Member.FanOutID, strconv.Itoa(t.Member.Index), strconv.Itoa(fresh)), nil
}

func taskEffectKey(t *rules.Task) string { return durable.Digest(t.TaskID, t.KeyRun()) }

// describe fills in a claim from the record that it wrote.
func (claimed *Claimed) describe(t *rules.Task) {
	claimed.Lease, claimed.Trace = claimed.Held.String(), t.Trace
	claimed.AttemptTimeoutMS, claimed.MaxAttempts, claimed.FanOut = t.TimeoutMS, t.MaxAttempts, t.OutcomeFanOut().Status()
	// A handler may write to its data, which must not reach the cached record.
	claimed.Data, claimed.Checkpoint = slices.Clone(claimed.Data), slices.Clone(claimed.Checkpoint)
	claimed.Dispatch = frameOf(t, claimed.Data)
	claimed.Dispatch.Attempt, claimed.Dispatch.HeartbeatWindowMS = t.Last.Number, t.Last.Lease.WindowMS
}

// taskOfFrame reads the task or member that a frame is for, which may not exist.
func (s *Service) taskOfFrame(ctx context.Context, frame task.DispatchRequest) (storedTask, error) {
	fanOutID := frame.Labels[task.LabelFanOut]
	if index, err := strconv.Atoi(frame.Labels[task.LabelIndex]); err == nil && frame.RunID != "" && nonceText.MatchString(fanOutID) {
		return s.tasks.Get(ctx, memberKey(fanOutID, index))
	}
	if !identity.IsID(frame.WorkflowID) {
		return storedTask{}, task.ErrInvalidInput.Problemf("the frame's workflow_id is no task's id").At("/workflow_id")
	}
	stored, err := s.tasks.Get(ctx, taskKey(frame.WorkflowID))
	if err != nil || stored.Value == nil || !stored.Value.FanOut.Open() {
		return stored, err
	}
	// The labels only save this read: the ordinal alone names a member.
	plan := &stored.Value.FanOut.Plan
	if frame.Ordinal >= plan.Base && frame.Ordinal-plan.Base < uint64(plan.Count) {
		return s.tasks.Get(ctx, memberKey(plan.ID, int(frame.Ordinal-plan.Base)))
	}
	return stored, nil
}
