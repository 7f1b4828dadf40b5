package app

import (
	"errors"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/stats/bulk"
	"github.com/errand/errand/shared/internal/stats/scopes"
	"github.com/errand/errand/shared/internal/store/durable"
)

// builtInConcurrency is high because most built-in work only waits for a reply, and must not hold back a schedule's tick.
const builtInConcurrency = 256

// BuiltInWorker returns a new worker for durable.BuiltInQueue, with the handlers of Errand's own programs.
func (a *App) BuiltInWorker() (*executor.Worker, error) {
	w := executor.NewWorker(executor.Settings{Queue: durable.BuiltInQueue, Concurrency: builtInConcurrency})
	w.NeverSlow = true // Failures of one kind of built-in work must not slow the others.
	operations := bulk.New(a.Backend, a.Tasks, scopes.New(a.Backend, a.Tasks, a.Pipelines))
	return w, errors.Join(w.Handle(bulk.Program, operations.Handle), w.Handle(hooks.DeliveryProgram, a.Deliver))
}

// BuiltInFeed connects a BuiltInWorker to its queue and the table.
func (a *App) BuiltInFeed() (*executor.Direct, error) {
	w, err := a.BuiltInWorker()
	if err != nil {
		return nil, err
	}
	return a.Feed(w)
}
