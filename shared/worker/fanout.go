package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/errand/errand/shared/task"
)

// FanOutOptions configures a fan-out. The zero value runs up to 1,000 members at
// once on the task's own queue, and fails with the first member that fails.
type FanOutOptions struct {
	// Checkpoint is saved in the same write as the fan-out. Nil keeps the last one. A fan-out that is a step takes none.
	Checkpoint any
	// Queue defaults to the task's.
	Queue string
	// RetryPolicy and AttemptTimeout apply to each member, with the defaults of a submission.
	RetryPolicy    task.RetryPolicy
	AttemptTimeout time.Duration
	// MaxConcurrency defaults to 1,000 and is at most 10,000.
	MaxConcurrency int
	// Mode defaults to task.All, the only mode that takes MaxFailures.
	Mode        task.Mode
	MaxFailures int
}

// FanOut returns the error with which a handler runs program once for each of up to 100,000
// items. When the fan-out has ended, successfully or not, the handler is called again with
// Job.FanOut set and all its attempts. A task has one fan-out at a time, and a member has none.
func FanOut[T any](program task.Program, items []T, options FanOutOptions) error {
	fanOut, err := newFanOut(program, items, options)
	if err != nil {
		return Permanent(err)
	}
	outcome := task.Outcome{Kind: task.OutcomeFanOut, FanOut: fanOut}
	if options.Checkpoint != nil {
		if outcome.Checkpoint, err = encode(options.Checkpoint); err != nil {
			return Permanent(fmt.Errorf("the checkpoint cannot be written as JSON: %w", err))
		}
	}
	return &steeringError{name: "FanOut", outcome: outcome}
}

func newFanOut[T any](program task.Program, items []T, options FanOutOptions) (_ *task.FanOut, err error) {
	fanOut := &task.FanOut{
		Program:          program,
		Items:            make([]json.RawMessage, len(items)),
		Queue:            options.Queue,
		RetryPolicy:      options.RetryPolicy,
		AttemptTimeoutMS: options.AttemptTimeout.Milliseconds(),
		MaxConcurrency:   options.MaxConcurrency,
		Mode:             options.Mode,
		MaxFailures:      options.MaxFailures,
	}
	for i, item := range items {
		if fanOut.Items[i], err = encode(item); err != nil {
			return nil, fmt.Errorf("item %d cannot be written as JSON: %w", i, err)
		}
	}
	return fanOut, nil
}

// Member is the state and the result of one item of a fan-out.
type Member[Out any] struct {
	task.Member
	// Value is the decoded Result, if State is task.Succeeded.
	Value Out
}

// Members yields the members of the job's latest fan-out in the order of its
// items, reading them a page at a time. It ends after an error.
func Members[Out, In any](ctx context.Context, job *Job[In]) iter.Seq2[Member[Out], error] {
	return func(yield func(Member[Out], error) bool) {
		if job.attempt == nil {
			yield(Member[Out]{}, errNoAttempt)
			return
		}
		if job.FanOut == nil {
			return
		}
		yieldMembers(job.attempt.Line.Members(ctx, ""), yield)
	}
}

// yieldMembers passes members on with their results decoded.
func yieldMembers[Out any](members iter.Seq2[task.Member, error], yield func(Member[Out], error) bool) {
	for raw, err := range members {
		member := Member[Out]{Member: raw}
		if err == nil && raw.State == task.Succeeded {
			if err = decode(raw.Result, &member.Value); err != nil {
				err = Permanent(fmt.Errorf("the result of member %d does not fit: %w", raw.Index, err))
			}
		}
		if !yield(member, err) || err != nil {
			return
		}
	}
}
