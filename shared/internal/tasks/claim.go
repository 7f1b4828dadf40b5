package tasks

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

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
}

// Accept deals with a task's frame that arrived on queue, for a worker that has
// the programs for which has is true. It returns nil if there is nothing to run.
// Unless it fails, the message has done its job and may be deleted.
func (e *Service) Accept(ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool) (*Claimed, error) {
	settings, err := e.backend.Queue(queue)
	if err != nil {
		return nil, err
	}
	stored, err := e.addressee(ctx, frame)
	if err != nil {
		return nil, err
	}
	claimed := &Claimed{Held: Lease{Queue: queue, key: stored.Key}}
	c, err := e.apply(ctx, stored, func(t *rules.Task) (rules.Effects, error) {
		if t.Queue != queue {
			return rules.Effects{}, nil
		}
		if ready, early := t.Admit(e.moment(), frame.RunID, frame.Ordinal); !ready {
			return early, nil
		}
		if !has(t.Program()) {
			return e.decline(ctx, t)
		}
		return e.begin(ctx, t, claimed, settings.HeartbeatWindow)
	})
	switch {
	case err != nil:
		return nil, err
	case claimed.Held.holds(c.Value):
		claimed.describe(c.Value)
		e.leased.Add(claimed.Lease, c.storedTask)
		return claimed, nil
	case c.Write:
		e.followUp(ctx, c)
		return nil, nil
	default:
		// An early message may be the only one for hours, so it stays unless it was sent on.
		return nil, e.announce(ctx, c)
	}
}

// begin does all that can fail before the claim's write, so that a fault spends no attempt.
func (e *Service) begin(ctx context.Context, t *rules.Task, claimed *Claimed, window time.Duration) (_ rules.Effects, err error) {
	if claimed.Data, err = e.load(ctx, t, t.Data); err == nil {
		claimed.Checkpoint, err = e.load(ctx, t, t.Checkpoint)
	}
	if errors.Is(err, errPayloadMissing) {
		return t.Fail(e.moment(), task.FailurePayloadMissing, err.Error()), nil
	}
	if err == nil {
		err = e.archive(ctx, t)
	}
	if err != nil {
		return rules.Effects{}, err
	}
	if t.Declined != nil {
		e.noteSighting(ctx, t)
	}
	// An earlier round's claim may have landed unseen and expired since, so each has its own id.
	claimed.Held.id = e.backend.NewNonce()
	return t.Claim(e.moment(), claimed.Held.id, window), nil
}

// describe fills in a claim from the record that it wrote.
func (claimed *Claimed) describe(t *rules.Task) {
	claimed.Lease, claimed.Trace, claimed.AttemptTimeoutMS = claimed.Held.String(), t.Trace, t.TimeoutMS
	// A handler may write to its data, which must not reach the cached record.
	claimed.Data, claimed.Checkpoint = slices.Clone(claimed.Data), slices.Clone(claimed.Checkpoint)
	claimed.Dispatch = frameOf(t, claimed.Data)
	claimed.Dispatch.Attempt, claimed.Dispatch.HeartbeatWindowMS = t.Last.Number, t.Last.Lease.WindowMS
	claimed.FanOut, claimed.MaxAttempts = statusOf(t.FanOut), t.MaxAttempts
}

// addressee reads the task or member that a frame is for, which may not exist.
func (e *Service) addressee(ctx context.Context, frame task.DispatchRequest) (storedTask, error) {
	fanOutID := frame.Labels[task.LabelFanOut]
	if index, err := strconv.Atoi(frame.Labels[task.LabelIndex]); err == nil && frame.RunID != "" && nonceText.MatchString(fanOutID) {
		return e.tasks.Get(ctx, memberKey(fanOutID, index))
	}
	if !identity.IsID(frame.WorkflowID) {
		return storedTask{}, task.ErrInvalidInput.Problemf("the frame's workflow_id is no task's id").At("/workflow_id")
	}
	stored, err := e.tasks.Get(ctx, taskKey(frame.WorkflowID))
	if err != nil || stored.Value == nil || !stored.Value.FanOut.Open() {
		return stored, err
	}
	// The labels only save this read: the ordinal alone names a member.
	plan := &stored.Value.FanOut.Plan
	if frame.Ordinal >= plan.Base && frame.Ordinal-plan.Base < uint64(plan.Count) {
		return e.tasks.Get(ctx, memberKey(plan.ID, int(frame.Ordinal-plan.Base)))
	}
	return stored, nil
}
