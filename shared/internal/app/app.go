// Package app is the one place where the parts of Errand are wired together. Every process,
// whether a Lambda function, a worker, "errand dev" or a test, gets its services from New.
package app

import (
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/limits"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
)

// App is a backend with every kind of record registered on it.
type App struct {
	Backend   *durable.Backend
	Tasks     *tasks.Service
	Pipelines *pipelines.Service
	Schedules *schedules.Service
	Limits    *limits.Service
	Hooks     *hooks.Service
	// Deliver is the handler of hooks' deliveries, from package delivery. Only a process that serves
	// the built-in queue sets it, so that users' workers do not link that package.
	Deliver executor.Handler
}

// New does no I/O.
func New(config durable.Config) *App {
	a := &App{Backend: durable.New(config)}
	a.Pipelines = pipelines.New(a.Backend)
	a.Tasks = tasks.New(a.Backend)
	a.Tasks.OtherFrame = a.Pipelines.Decline
	a.Hooks = hooks.New(a.Backend, a.Tasks)
	a.Tasks.Hooks, a.Pipelines.Hooks = a.Hooks, a.Hooks
	a.Schedules = schedules.New(a.Backend, a.Tasks)
	a.Limits = limits.New(a.Backend, a.Tasks, config.Now == nil)
	return a
}

// Feed connects a worker straight to the queues and the table, with no HTTP in between.
func (a *App) Feed(w *executor.Worker) (*executor.Direct, error) {
	if w.Settings().Queue == durable.BuiltInQueue {
		return executor.NewDirect(w, a.Backend, withTicks{a.Tasks, a.Schedules}, a.Pipelines)
	}
	return executor.NewDirect(w, a.Backend, a.Tasks, a.Pipelines)
}
