// Package tasks carries tasks through their lives: it reads a record, applies a
// rule, writes conditionally, and then does what the rule asked for. Whatever
// follows a write is also covered by a deadline, so it may fail or be repeated.
//
// Requests must have come through task's Decode or package request. A refusal is
// a *task.Problem; any other error is a fault, after which the call may be repeated.
package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

const (
	// requestBudget and sweepBudget are how long one call goes on starting,
	// stopping or removing members before it leaves the rest to a deadline.
	requestBudget = 2 * time.Second
	sweepBudget   = 10 * time.Second
	// detachedTimeout bounds work that goes on after its caller has left.
	detachedTimeout = 15 * time.Second

	cachedLeases    = 4096
	cachedPages     = 16
	cachedSightings = 256
)

// errOutOfTime ends work that has used its budget. It is no fault.
var errOutOfTime = errors.New("the rest is left to the sweeper")

type storedTask = durable.Stored[rules.Task]

// Service is one process's access to the tasks of a deployment. It is safe for
// concurrent use, and holds nothing that a crash would lose.
type Service struct {
	backend   *durable.Backend
	tasks     durable.Table[rules.Task]
	history   durable.Table[rules.Attempt]
	lanes     durable.Table[rules.Lane]
	markers   durable.Table[marker]
	trash     durable.Table[trash]
	sightings durable.Table[sighting]

	// leased holds, by lease, the record as this process last wrote it. It saves
	// a read for each beat and settle; the write's condition still decides.
	leased *lru.Cache[string, storedTask]
	// pages holds pages of items, which never change, by blob key.
	pages *lru.Cache[string, []json.RawMessage]
	// sighted holds the Until of sightings, which only rises.
	sighted *lru.Cache[port.Key, rules.Time]
}

// New does no I/O.
func New(b *durable.Backend) *Service {
	// lru.New fails only for a size below one.
	leased, _ := lru.New[string, storedTask](cachedLeases)
	pages, _ := lru.New[string, []json.RawMessage](cachedPages)
	sighted, _ := lru.New[port.Key, rules.Time](cachedSightings)
	e := &Service{
		backend:   b,
		tasks:     durable.NewTable(b, placeTask),
		history:   durable.NewTable[rules.Attempt](b, nil),
		lanes:     durable.NewTable[rules.Lane](b, nil),
		markers:   durable.NewTable[marker](b, nil),
		trash:     durable.NewTable(b, placeTrash),
		sightings: durable.NewTable(b, placeSighting),
		leased:    leased,
		pages:     pages,
		sighted:   sighted,
	}
	b.AddSweepers(e.Sweepers())
	return e
}

func (e *Service) now() rules.Time { return rules.At(e.backend.Now()) }

func (e *Service) moment() rules.Moment {
	return rules.Moment{Now: e.now(), Grace: e.backend.Grace, Retention: e.backend.Retention}
}

// change is a task as a rule left it, with what must still follow.
type change struct {
	storedTask
	rules.Effects
}

// apply applies rule to a task or a member, again after each conflict. The rule
// is not called for a missing record, and the change's Value is then nil.
func (e *Service) apply(ctx context.Context, current storedTask, rule func(*rules.Task) (rules.Effects, error)) (change, error) {
	var effects rules.Effects
	stored, err := e.tasks.Apply(ctx, current, func(t *rules.Task) (_ *rules.Task, err error) {
		if effects = (rules.Effects{}); t == nil {
			return nil, nil
		}
		if effects, err = rule(t); err != nil || !effects.Write {
			return nil, err
		}
		return t, nil
	})
	if err != nil {
		return change{}, err
	}
	if effects.Write && stored.Value.State != task.Running {
		e.backend.Notify(stored.Key)
	}
	return change{stored, effects}, nil
}

// follow does what a rule asked for, once its write is durable.
func (e *Service) follow(ctx context.Context, c change, until rules.Time) error {
	switch {
	case c.Send:
		return e.announce(ctx, c)
	case c.Drive:
		return e.drive(ctx, c.storedTask, until)
	case c.Report:
		return e.report(ctx, c.storedTask, until)
	default:
		return nil
	}
}

// followUp is follow for a request, which has succeeded whatever happens here.
func (e *Service) followUp(ctx context.Context, c change) {
	if !c.Send && !c.Drive && !c.Report {
		return
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	taskID := c.Value.TaskID
	if err := unlessOutOfTime(e.follow(ctx, c, e.now().Add(requestBudget))); err != nil {
		e.backend.Log.WarnContext(ctx, "a step is left to the sweeper", "task_id", taskID, "error", err)
	}
}

// detach outlives a caller that hangs up, but not its deadline, which on Lambda is the function's.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := detachedTimeout
	if deadline, set := ctx.Deadline(); set {
		timeout = min(timeout, time.Until(deadline))
	}
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}
