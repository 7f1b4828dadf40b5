package tasks

import (
	"cmp"
	"context"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// SubmitFanOut accepts a task that is only a fan-out, or finds the one that an equal
// request made. caller is the scope of the caller's token. An empty key is absent.
func (s *Service) SubmitFanOut(ctx context.Context, caller Scope, f *task.SubmitFanOut, key string) (_ task.Task, created bool, err error) {
	return s.SubmitFanOutWith(ctx, caller, f, Options{IdempotencyKey: key})
}

// SubmitFanOutWith is SubmitFanOut with a priority as well as a key. It ignores options.RunAt.
func (s *Service) SubmitFanOutWith(
	ctx context.Context, caller Scope, f *task.SubmitFanOut, options Options,
) (_ task.Task, created bool, err error) {
	scope := Scope{TenantID: f.TenantID, Namespace: f.Namespace}
	items, err := s.findItems(ctx, caller, scope, &f.FanOut)
	if err != nil {
		return task.Task{}, false, err
	}
	itemsSHA256, err := s.hashItems(ctx, items)
	if err != nil {
		return task.Task{}, false, err
	}
	draft := s.draft(ctx, identity.OfFanOut(f, itemsSHA256, options.IdempotencyKey), scope, f.CorrelationKey)
	draft.SetPriority(options.Priority)
	if problem := s.assign(&draft.Spec, f.Queue, f.Program, f.RetryPolicy, f.AttemptTimeoutMS); problem != nil {
		return task.Task{}, false, problem
	}
	c, created, err := s.create(ctx, draft, true, func() (plainRule, error) {
		plan, err := s.storePlan(ctx, draft.Spec, &f.FanOut, items)
		return func(t *rules.Task, m record.Moment) record.Change {
			t.CreatedAt = m.Now
			return t.StartFanOut(m, plan)
		}, err
	})
	if err != nil {
		return task.Task{}, false, err
	}
	if !c.Write {
		view, err := s.view(ctx, c.Value)
		return view, created, err
	}
	// The reply shows the task as it was accepted, however fast its members are.
	view := s.viewAlone(c.Value)
	s.tasks.FollowUp(ctx, &c)
	return view, created, nil
}

// planFor is storePlan for a fan-out that the handler of a running task asks for.
func (s *Service) planFor(ctx context.Context, parent work.Spec, f task.FanOut) (*fanout.Plan, error) {
	f.Queue = cmp.Or(f.Queue, parent.Queue)
	items, err := s.findItems(ctx, Scope{}, Scope{TenantID: parent.TenantID, Namespace: parent.Namespace}, &f)
	if err != nil {
		return nil, err
	}
	return s.storePlan(ctx, parent, &f, items)
}

// storePlan stores the items and the marker of a fan-out, and returns the plan with which the task can start it.
func (s *Service) storePlan(ctx context.Context, parent work.Spec, f *task.FanOut, items itemSource) (*fanout.Plan, error) {
	plan := &fanout.Plan{Spec: parent, ID: s.backend.NewNonce(), MaxConcurrency: f.MaxConcurrency, Mode: f.Mode, MaxFailures: f.MaxFailures}
	plan.Trace = "" // One trace cannot hold 100,000 members, and each would be billed.
	if problem := s.assign(&plan.Spec, f.Queue, f.Program, f.RetryPolicy, f.AttemptTimeoutMS); problem != nil {
		return nil, problem
	}
	sums, err := s.storeItems(ctx, plan, items)
	if err != nil {
		return nil, err
	}
	_, err = s.markers.Create(ctx, markerKey(plan), &marker{FanOutID: plan.ID, Members: plan.Count, Lanes: plan.Lanes(), Sums: sums})
	return plan, err
}

// liveStatus returns the counts of an open fan-out, with those of the lanes that are still running.
func (s *Service) liveStatus(ctx context.Context, f *fanout.Progress) (*task.FanOutStatus, error) {
	var keys []port.Key
	for _, number := range f.Unfinished(0) {
		keys = append(keys, laneKey(f.Plan.ID, number))
	}
	records, err := s.backend.Ports.Store.GetMany(ctx, keys)
	var lanes []*fanout.Lane
	for _, raw := range records {
		stored, err := s.lanes.Decode(raw)
		if err != nil {
			s.backend.Log.ErrorContext(ctx, "a fan-out's counts leave out a record", "error", err)
		}
		if stored.Value != nil && f.Runs(&stored.Value.Plan) {
			lanes = append(lanes, stored.Value)
		}
	}
	return f.Status(lanes...), err
}
