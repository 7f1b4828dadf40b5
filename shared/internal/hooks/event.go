package hooks

// This file turns an event into one task for each of its hooks.

import (
	"context"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// kindEvent is the address to which a task or a pipeline delivers an event. It is part of the stored format.
const kindEvent = "hook-event"

var errDamagedEvent = fmt.Errorf("%w: the event of a hook is damaged", durable.ErrUnreadable)

// event is something that has happened. It waits in the outbox of its task or pipeline until each target has its task.
type event struct {
	// Cause is different for each thing that happens, and the same each time that thing is dealt with.
	Cause     string `json:"cause"`
	TenantID  string `json:"tenant"`
	Namespace string `json:"ns"`
	// AfterEnd is set for the end of a task. See work.Spec.
	AfterEnd bool `json:"after_end,omitzero"`
	// Body is a task.Event. It is stored once, however many targets there are.
	Body    jsontext.Value `json:"body"`
	Targets []target       `json:"targets"`
}

// target is what an event needs to know of a hook, as it was when the event happened.
type target struct {
	Reference
	// Task is nil for a hook with a URL or a bus. Their deliveries look those up, so that correcting a URL also helps their retries.
	Task *task.HookTask `json:"task,omitzero"`
}

func targetOf(d *declaredHook, version int64) target {
	return target{Reference: Reference{Name: d.Name, ID: d.Value.ID, Version: version}, Task: d.Value.To.Task}
}

func mustEncode[T any](value T) jsontext.Value {
	body, err := record.Encode(value)
	if err != nil {
		panic(err) // These are our own structs, and the text and the payloads in them have been checked.
	}
	return body
}

// effects returns the stored effect that takes the event to its targets.
func (e event) effects(targets []target) []record.Effect {
	e.Targets = targets
	return []record.Effect{record.Deliver(durable.KeyOf(kindEvent, durable.Digest(e.Cause)), e)}
}

// receive carries out such an effect.
func (s *Service) receive(ctx context.Context, _ port.Key, body []byte) (err error) {
	e, ok := record.Decode[event](body)
	if !ok {
		return errDamagedEvent
	}
	starts := make([]tasks.Start, len(e.Targets))
	for i := range e.Targets {
		if starts[i], err = e.start(&e.Targets[i]); err != nil {
			return err
		}
	}
	return s.tasks.StartAll(ctx, starts)
}

// SendRows implements pipelines.Hooks.
func (s *Service) SendRows(ctx context.Context, p pipelines.Source, at record.Time, rows []pipelines.HookedRow) (err error) {
	starts, targets := make([]tasks.Start, len(rows)), map[string]*target{}
	for i, row := range rows {
		to, ok := targets[string(row.Target)]
		if !ok {
			if to, ok = record.Decode[target](row.Target); !ok {
				return errDamagedEvent
			}
			targets[string(row.Target)] = to
		}
		e := event{Cause: "row/" + p.RunID + "/" + row.Cursor, TenantID: p.TenantID, Namespace: p.Namespace}
		e.Body, err = record.Encode(task.Event[process.RowEvent[jsontext.Value]]{
			Type: task.EventPipelineRow, Timestamp: at.UTC(), Data: process.RowEvent[jsontext.Value]{PipelineID: p.ID, Row: row.JSON},
		})
		if err != nil {
			return errDamagedEvent
		}
		if starts[i], err = e.start(to); err != nil {
			return err
		}
	}
	return s.tasks.StartAll(ctx, starts)
}

// start describes the event's task for one target. The task's id is the id of the event for that hook.
func (e *event) start(to *target) (start tasks.Start, err error) {
	start = tasks.Start{ID: identity.Derived("hook", to.Name, e.Cause), Labels: map[string]string{task.LabelHook: to.Name}}
	if t := to.Task; t != nil {
		start.AfterEnd, start.Submission = e.AfterEnd, &task.SubmitTask{
			TenantID: e.TenantID, Namespace: e.Namespace, Queue: t.Queue, Program: t.Program,
			RetryPolicy: t.RetryPolicy, AttemptTimeoutMS: t.AttemptTimeoutMS, Data: []byte(e.Body),
		}
	} else {
		start.Submission = deliveryOf(to.Reference, e.Body)
	}
	// A row may be larger than the data of a submission may be, and must start its task all the same.
	if start.Submission.Data, err = canon.Value(start.Submission.Data, math.MaxInt32); err != nil {
		return start, errDamagedEvent // The cause may quote a payload, which must not reach a log.
	}
	return start, nil
}
