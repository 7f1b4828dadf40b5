package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// ErrStopping is the context.Cause of a handler's context in a graceful stop.
// After a cancel or an expired lease, the cause matches task.ErrLeaseLost.
var ErrStopping = executor.ErrStopping

// HandleOption changes how one program is handled.
type HandleOption func(*handling)

type handling struct{ retries backoff.Policy }

// WithBackoff spaces out a program's retries, after errors and panics alike, in place of the
// task's retry_delay_ms. The delay starts at first and doubles up to most, which is at
// most a day; each is then cut by up to half, at random.
func WithBackoff(first, most time.Duration) HandleOption {
	if first <= 0 || most < first || most > maxRetryDelay {
		panic(fmt.Sprintf("worker: WithBackoff(%v, %v) needs 0 < first <= most <= %v", first, most, maxRetryDelay))
	}
	return func(h *handling) { h.retries = backoff.Policy{First: first, Max: most} }
}

// Handle serves one version of a program. Data and results pass through
// encoding/json; data that does not fit In fails the task for good.
//
// An error or a panic is retried while attempts remain. For another outcome, return
// the error of [Permanent], [Final], [RetryAfter], [Snooze], [FanOut] or [Continue].
// It may be wrapped. Two of them that conflict, as in errors.Join, fail the task.
// The context ends with a cancel, the attempt's timeout, a lost lease or a stop.
// A handler can divide its work into steps, and wait between them: see [Step].
//
// Handle panics if the program is not valid, or has a handler already.
func Handle[In, Out any](w *Worker, id, version string, handler func(context.Context, *Job[In]) (Out, error), options ...HandleOption) {
	program := task.Program{ID: id, Version: version}
	err := field.Execution{Program: field.Program(program)}.WithDefaults().Check()
	if err == nil {
		err = w.runtime().Handle(program, adapt(handler, options))
	}
	if err != nil {
		panic(fmt.Sprintf("worker: Handle %q version %q: %v", id, version, err))
	}
}

// HandleAny serves every program that has no handler of its own, so the worker
// declines no task. An empty result is null.
func (w *Worker) HandleAny(handler func(context.Context, *Job[json.RawMessage]) (json.RawMessage, error), options ...HandleOption) {
	w.runtime().HandleAny(adapt(handler, options))
}

// adapt turns a typed handler into one that the executor can call.
func adapt[In, Out any](handler func(context.Context, *Job[In]) (Out, error), options []HandleOption) executor.Handler {
	var h handling
	for _, option := range options {
		option(&h)
	}
	return func(ctx context.Context, a *executor.Attempt) task.Outcome {
		if h.retries.First > 0 {
			a.SetRetryDelay(h.retries.Jittered(a.Claim.Dispatch.Attempt))
		}
		job := newJob[In](a)
		if err := decode(a.Claim.Data, &job.Data); err != nil {
			return executor.PermanentFailure(fmt.Errorf("the data does not fit the handler of %s: %w", job.Program, err))
		}
		job.flow = newWorkflow(ctx, a, h.retries)
		return job.flow.run(ctx, func() (json.RawMessage, error) {
			value, err := handler(ctx, job)
			if err != nil {
				return nil, err
			}
			result, err := encode(value)
			if err != nil {
				return nil, Permanent(fmt.Errorf("the result cannot be written as JSON: %w", err))
			}
			return result, nil
		})
	}
}
