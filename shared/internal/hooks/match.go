package hooks

// This file decides which hooks are for a task's end, a halt or a row. It implements tasks.Hooks and pipelines.Hooks.

import (
	"context"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// taskEnds gives the trigger and the type of event for each state in which a task can end.
var taskEnds = map[task.State]struct {
	trigger task.Trigger
	event   task.EventType
}{
	task.Succeeded: {task.OnSucceeded, task.EventTaskSucceeded},
	task.Failed:    {task.OnFailed, task.EventTaskFailed},
	task.Cancelled: {task.OnCancelled, task.EventTaskCancelled},
}

func (h *hook) isForTask(ended *tasks.Ended) bool {
	t, m := &ended.Task, &h.Match
	if ended.AfterEnd && h.To.Task != nil {
		return false // Hooks could otherwise start tasks for ever.
	}
	return slices.Contains(h.On, taskEnds[t.State].trigger) && (m.Namespace == "" || m.Namespace == t.Namespace) &&
		task.Match{Queue: m.Queue, Programs: m.Programs, TenantID: m.TenantID}.Selects(t.Queue, t.Program.ID, t.TenantID)
}

func (h *hook) isForPipeline(trigger task.Trigger, p pipelines.Source) bool {
	m := &h.Match
	return slices.Contains(h.On, trigger) && (m.Namespace == "" || m.Namespace == p.Namespace) &&
		task.Match{Queue: m.Queue, TenantID: m.TenantID}.Selects(p.Queue, "", p.TenantID) &&
		(m.Pipeline == "" || identity.OfPipeline(p.TenantID, p.Namespace, m.Pipeline) == p.ID)
}

// targetsOf returns the targets of the hooks for which matches is true.
func targetsOf(set *durable.DeclaredSet[hook], matches func(*hook) bool) (targets []target) {
	for _, d := range set.Items {
		if matches(&d.Value) {
			targets = append(targets, targetOf(d, set.Version))
		}
	}
	return targets
}

// OnTaskEnd implements tasks.Hooks.
func (s *Service) OnTaskEnd(ctx context.Context) (func(tasks.Ended) []record.Effect, error) {
	set, err := s.declared.Cached(ctx)
	if err != nil || len(set.Items) == 0 {
		return nil, err
	}
	return func(ended tasks.Ended) []record.Effect {
		t := &ended.Task
		targets := targetsOf(set, func(h *hook) bool { return h.isForTask(&ended) })
		if len(targets) == 0 {
			return nil
		}
		// A run ends once, and an operator's retry begins a new one.
		e := event{Cause: "task/" + ended.Nonce + "/" + t.RunID, TenantID: t.TenantID, Namespace: t.Namespace, AfterEnd: true}
		e.Body = mustEncode(task.Event[*task.Task]{Type: taskEnds[t.State].event, Timestamp: t.EndedAt, Data: t})
		return e.effects(targets)
	}, nil
}

// OnHalt implements pipelines.Hooks.
func (s *Service) OnHalt(ctx context.Context, p pipelines.Source) (func(process.Pipeline) []record.Effect, error) {
	set, err := s.declared.Cached(ctx)
	if err != nil {
		return nil, err
	}
	targets := targetsOf(set, func(h *hook) bool { return h.isForPipeline(task.OnPipelineHalted, p) })
	if len(targets) == 0 {
		return nil, nil
	}
	return func(halted process.Pipeline) []record.Effect {
		e := event{Cause: "halt/" + p.RunID + "/" + strconv.FormatUint(halted.Error.HaltID, 10), TenantID: p.TenantID, Namespace: p.Namespace}
		e.Body = mustEncode(task.Event[process.Pipeline]{Type: task.EventPipelineHalted, Timestamp: halted.Error.HaltedAt, Data: halted})
		return e.effects(targets)
	}, nil
}

// RowHooks implements pipelines.Hooks.
func (s *Service) RowHooks(ctx context.Context, p pipelines.Source) (found []pipelines.RowHook, err error) {
	set, err := s.declared.Cached(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range set.Items {
		if d.Value.isForPipeline(task.OnPipelineRow, p) {
			found = append(found, pipelines.RowHook{Row: d.Value.Match.Row, Target: mustEncode(targetOf(d, set.Version))})
		}
	}
	return found, nil
}
