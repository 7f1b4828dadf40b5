package tasks

import (
	"context"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// SubmitFanOut accepts a task that is only a fan-out, or finds the one that an
// equal request made. An empty key is absent.
func (e *Service) SubmitFanOut(ctx context.Context, s *task.SubmitFanOut, key string) (_ task.Task, created bool, err error) {
	itemsSHA256, err := e.hashItems(ctx, &s.FanOut)
	if err != nil {
		return task.Task{}, false, err
	}
	draft := e.draft(ctx, identity.OfFanOut(s, itemsSHA256, key), Scope{s.TenantID, s.Namespace}, s.CorrelationKey)
	if problem := e.assign(&draft.Spec, s.Queue, s.Program, s.RetryPolicy, s.AttemptTimeoutMS); problem != nil {
		return task.Task{}, false, problem
	}
	c, created, err := e.create(ctx, draft, true, func(t *rules.Task) (rules.Effects, error) {
		plan, err := e.planFor(ctx, t.Spec, &s.FanOut)
		if err != nil {
			return rules.Effects{}, err
		}
		t.CreatedAt = e.now()
		return t.Await(e.moment(), plan), nil
	})
	if err != nil {
		return task.Task{}, false, err
	}
	if !c.Drive {
		view, err := e.view(ctx, c.Value)
		return view, created, err
	}
	// The reply shows the task as it was accepted, however fast its members are.
	view := e.viewAlone(c.Value)
	e.followUp(ctx, c)
	return view, created, nil
}

// planFor makes a fan-out of the task with this spec ready to be pinned.
func (e *Service) planFor(ctx context.Context, parent rules.Spec, f *task.FanOut) (*rules.Plan, error) {
	plan := &rules.Plan{Spec: parent, ID: e.backend.NewNonce(), MaxConcurrency: f.MaxConcurrency, Mode: f.Mode, MaxFailures: f.MaxFailures}
	if problem := e.assign(&plan.Spec, f.Queue, f.Program, f.RetryPolicy, f.AttemptTimeoutMS); problem != nil {
		return nil, problem
	}
	if err := e.storeItems(ctx, plan, f); err != nil {
		return nil, err
	}
	mark := &marker{FanOutID: plan.ID, Members: plan.Count, Lanes: plan.Lanes()}
	_, err := e.markers.Create(ctx, ownerOf(&parent).markerKey(plan.ID), mark)
	return plan, err
}

// statusOf is a fan-out's progress as far as its parent has heard. None stays none.
func statusOf(f *rules.FanOut) *task.FanOutStatus {
	if f == nil {
		return nil
	}
	status := &task.FanOutStatus{
		State: task.Running, Mode: f.Plan.Mode, Program: f.Plan.Program(), Total: f.Plan.Count, Pending: f.Plan.Count, Winner: f.Winner,
	}
	if f.Joined {
		status.State = f.Verdict
	}
	tally(status, f.Counts, 0)
	return status
}

func tally(status *task.FanOutStatus, ended rules.Counts, active int) {
	status.Succeeded += ended.Succeeded
	status.Failed += ended.Failed
	status.Cancelled += ended.Cancelled
	status.Active += active
	status.Pending -= ended.Succeeded + ended.Failed + ended.Cancelled + active
}

// addLanes brings a status up to date with the lanes that are still running.
func (e *Service) addLanes(ctx context.Context, status *task.FanOutStatus, f *rules.FanOut) error {
	var keys []port.Key
	for _, number := range f.Unfinished(0) {
		keys = append(keys, laneKey(f.Plan.ID, number))
	}
	records, err := e.backend.Ports.Store.GetMany(ctx, keys)
	if err != nil {
		return err
	}
	for _, record := range records {
		stored, err := e.lanes.Decode(record)
		if err != nil {
			e.backend.Log.ErrorContext(ctx, "a fan-out's counts leave out a record", "error", err)
		}
		if lane := stored.Value; lane != nil && f.Runs(&lane.Plan) {
			tally(status, lane.Counts, len(lane.Slots))
		}
	}
	return nil
}
