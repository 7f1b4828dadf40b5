// Package executor is the worker runtime. It gets work from the queues (Direct) or over HTTP
// (PollRemote), runs the handler, keeps the lease alive and records the outcome.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const defaultConcurrency = 32

// Handler runs one attempt. Its outcome need not be valid or canonical.
type Handler func(ctx context.Context, a *Attempt) task.Outcome

// Settings is how a worker was configured. Only Queue is required.
type Settings struct {
	Queue       string
	Concurrency int
	URL, Token  string
	Log         *slog.Logger
}

// Worker is a set of handlers. It must not change once it has started.
type Worker struct {
	// OnBusy is called with 1 when the worker takes up a queue message, and with -1 when the message's work is over.
	OnBusy func(delta int)
	// NeverSlow keeps claims at full speed however attempts fail. It suits tests whose clock stands still.
	NeverSlow bool
	// WrapLine, if set, returns the Line that an attempt is to use in place of its own.
	WrapLine func(*task.Claim, Line) Line

	settings  Settings
	handlers  map[task.Program]Handler
	fallback  Handler
	functions []process.Function
	slowdown  *slowdown
	// abandoned counts the handlers that still run though their attempts are over.
	abandoned *atomic.Int64
}

// NewWorker returns a worker with no handlers.
func NewWorker(settings Settings) *Worker {
	settings.Concurrency = cmp.Or(settings.Concurrency, defaultConcurrency)
	return &Worker{OnBusy: func(int) {}, settings: settings, handlers: map[task.Program]Handler{}, slowdown: newSlowdown(),
		abandoned: new(atomic.Int64)}
}

// Settings returns the worker's settings, with its concurrency filled in.
func (w *Worker) Settings() Settings { return w.settings }

// Handle registers the handler of one program.
func (w *Worker) Handle(program task.Program, handler Handler) error {
	if w.handlers[program] != nil {
		return fmt.Errorf("the program %s already has a handler", program)
	}
	w.handlers[program] = handler
	return nil
}

// Without returns a copy of the worker that has no handler of its own for program.
func (w *Worker) Without(program task.Program) *Worker {
	clone := *w
	clone.handlers, clone.functions = maps.Clone(w.handlers), slices.Clone(w.functions)
	delete(clone.handlers, program)
	return &clone
}

// HandleAny registers the handler of every program that has none of its own.
func (w *Worker) HandleAny(handler Handler) { w.fallback = handler }

// Process registers a process function.
func (w *Worker) Process(function process.Function) { w.functions = append(w.functions, function) }

// Programs returns the programs that the worker can run, or nil if it can run any.
func (w *Worker) Programs() []task.Program {
	if w.fallback != nil {
		return nil
	}
	return slices.SortedFunc(maps.Keys(w.handlers), func(a, b task.Program) int { return cmp.Compare(a.String(), b.String()) })
}

// Check reports a worker that could do nothing.
func (w *Worker) Check() error {
	switch {
	case w.settings.Concurrency < 0:
		return fmt.Errorf("the worker's Concurrency is %d, and must be at least 1", w.settings.Concurrency)
	case len(w.handlers) == 0 && w.fallback == nil && len(w.functions) == 0:
		return errors.New("the worker has no handler; register one with Handle before it starts")
	default:
		return nil
	}
}

func (w *Worker) handler(program task.Program) Handler {
	if handler := w.handlers[program]; handler != nil {
		return handler
	}
	return w.fallback
}

func (w *Worker) has(program task.Program) bool { return w.handler(program) != nil }
