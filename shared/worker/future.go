package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/shared/task"
)

var (
	// ErrTimedOut is matched by the error of a wait for a signal that did not come in time.
	ErrTimedOut = errors.New("the signal did not come in time")
	// ErrWithdrawn is matched by the error of a step that [Withdraw] ended, and of a wait for a signal that lost a [First].
	ErrWithdrawn = errors.New("the step was withdrawn")
)

// Future is a step that has been started. It is valid during one call of the handler.
type Future[T any] struct{ started }

// AnyFuture is a *Future of any type of result.
type AnyFuture interface {
	// Name returns the step's name.
	Name() string
	start() *started
}

// started is the part of a Future that does not depend on its type.
type started struct {
	flow *workflow
	name string
	// done is set if this call of the handler runs the step's function. It is closed when the step is stored or the attempt has halted.
	done chan struct{}
	// awaited is set once the handler waits for the step. The workflow's mu guards it.
	awaited bool
	// endsAtOnce is set for a new step that will probably end as it is stored. To store it and look is then cheaper than to suspend.
	endsAtOnce bool
}

// Name returns the step's name.
func (f *Future[T]) Name() string { return f.name }

func (f *Future[T]) start() *started { return &f.started }

// Wait returns the step's outcome. If it has none yet, the error matches [ErrSuspended].
//
// The error of a step that failed wraps a *task.Failure, and is the same on every call
// of the handler. A handler that returns it fails its task, as with [Permanent].
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	var value, zero T
	if err := All(ctx, f); err != nil {
		return zero, err
	}
	f.flow.mu.Lock()
	defer f.flow.mu.Unlock()
	step := f.flow.stored[f.name]
	switch err := decode(step.Result, &value); {
	case err == nil:
		return value, nil
	case step.Kind == task.StepSignal: // That is the sender's fault, so the handler may catch it and wait for another.
		return zero, Permanent(fmt.Errorf("the data of the signal %q, which the step %q took, does not fit %T: %w",
			step.Signal, f.name, zero, err))
	default:
		return zero, f.flow.mistake("the stored result of the step %q does not fit %T; "+
			"use a type that can read it, or give the step a new name so that it runs again: %w", f.name, zero, err)
	}
}

// All waits until all the steps have ended, and suspends the task at most once for that. It returns
// the errors of those that failed, joined. Afterwards each Future's Wait returns at once.
func All(ctx context.Context, futures ...AnyFuture) error {
	steps := make([]*started, len(futures))
	for i, future := range futures {
		if steps[i] = future.start(); steps[i].flow == nil {
			return errNoAttempt
		}
	}
	if len(steps) == 0 {
		return nil
	}
	return steps[0].flow.await(ctx, steps)
}

// Results is [All] for steps of one type, and returns their results in order.
func Results[T any](ctx context.Context, futures []*Future[T]) (results []T, err error) {
	all := make([]AnyFuture, len(futures))
	for i, future := range futures {
		all[i] = future
	}
	if err := All(ctx, all...); err != nil {
		return nil, err
	}
	results = make([]T, len(futures))
	for i, future := range futures {
		if results[i], err = future.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// First waits until one of the steps has ended, successfully or not, and returns that step's name. It is a step itself,
// so the same one wins on every call of the handler. The others' waits for signals are withdrawn at that moment, and take
// no signal. Children and fan-outs go on, until [Withdraw] or the task's end stops them. It takes no Future of [StartStep].
func First(ctx context.Context, job AnyJob, name string, futures ...AnyFuture) (winner string, err error) {
	w, names, endsAtOnce := job.workflow(), []string{}, false
	race := startEntry[string](ctx, job, name, task.StepAny, func() (task.StepEntry, error) {
		for _, future := range futures {
			step := future.start()
			if step.done != nil {
				return task.StepEntry{}, fmt.Errorf("%q runs in this worker, where it cannot be raced; make it a child with StartCall", step.name)
			}
			names, endsAtOnce = append(names, step.name), endsAtOnce || step.endsAtOnce || w.hasEnded(step.name)
		}
		return task.StepEntry{Any: names}, nil
	})
	race.endsAtOnce = endsAtOnce
	return race.Wait(ctx)
}

// startEntry starts a step that the service carries out. build is called with mu held, and only if the step is not stored yet.
// Any error halts the attempt, so the Future's Wait returns it.
func startEntry[T any](ctx context.Context, job AnyJob, name string, kind task.StepKind, build func() (task.StepEntry, error)) *Future[T] {
	w := job.workflow()
	future := &Future[T]{started{flow: w, name: name}}
	if w == nil {
		return future
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.begin(ctx, name, kind) {
		return future
	}
	entry, err := build()
	if err != nil {
		_ = w.mistake("the step %q: %w", name, err)
		return future
	}
	entry.Name = name
	_ = w.enqueue(entry)
	switch kind {
	case task.StepSleep:
		future.endsAtOnce = *entry.SleepMS == 0
	case task.StepSignal:
		future.endsAtOnce = w.signalWasReady || (entry.TimeoutMS != nil && *entry.TimeoutMS == 0)
	case task.StepWork, task.StepDetached, task.StepUndo, task.StepWithdraw:
		future.endsAtOnce = true
	default:
	}
	return future
}

// await returns the errors of steps that have all ended, or else the error that ends the attempt.
func (w *workflow) await(ctx context.Context, steps []*started) error {
	w.mu.Lock()
	err := w.usable(ctx)
	pending := slices.DeleteFunc(slices.Clone(steps), func(s *started) bool { return w.hasEnded(s.name) })
	for _, step := range pending {
		step.awaited = true
	}
	w.mu.Unlock()
	if w.storeErrors(); err != nil {
		return err
	}
	runsHere := slices.ContainsFunc(pending, func(s *started) bool { return s.done != nil })
	mustSuspend := slices.ContainsFunc(pending, func(s *started) bool { return s.done == nil && !s.endsAtOnce })
	if runsHere || (len(pending) > 0 && !mustSuspend) {
		if err := w.flush(); err != nil {
			return err
		}
	}
	for _, step := range pending {
		if step.done != nil {
			<-step.done
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.outcomeOfSteps(steps)
}

// outcomeOfSteps suspends the task if some of the steps have not ended, and otherwise returns their errors. The caller holds mu.
func (w *workflow) outcomeOfSteps(steps []*started) error {
	if w.halt != nil {
		return w.halt
	}
	var pending []string
	var failures []error
	for _, s := range steps {
		if !w.hasEnded(s.name) {
			pending = append(pending, s.name)
		} else if step := w.stored[s.name]; step.Error != nil {
			failures = append(failures, stepError{step.Name, step.Kind, new(*step.Error)})
		}
	}
	if pending == nil {
		return Permanent(errors.Join(failures...))
	}
	return w.haltWith(&steeringError{
		name: "a wait", outcome: task.Outcome{Kind: task.OutcomeSuspended, Steps: pending},
		cause: fmt.Errorf("%w until the step %q has ended; return this error from the handler", ErrSuspended, pending[0]),
	})
}

// stepError is the stored failure of a step.
type stepError struct {
	name    string
	kind    task.StepKind
	failure *task.Failure
}

func (e stepError) Error() string {
	return fmt.Sprintf("the step %q failed: %s", e.name, e.failure.Message)
}

func (e stepError) Unwrap() []error {
	switch {
	case e.failure.Code == task.FailureWithdrawn:
		return []error{e.failure, ErrWithdrawn}
	case e.failure.Code == task.FailureTimedOut && e.kind == task.StepSignal:
		return []error{e.failure, ErrTimedOut}
	default:
		return []error{e.failure}
	}
}
