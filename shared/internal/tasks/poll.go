package tasks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

const (
	// maxOvertime bounds the stale messages that a poll clears after its wait is over.
	maxOvertime = 64
	// passOnDelay is how long a pipeline's frame waits for a worker that can run it.
	passOnDelay = time.Second
)

// Poll claims one attempt for a remote worker, waiting up to wait for it, or
// returns nil. With no programs it claims any.
func (e *Service) Poll(ctx context.Context, queue string, wait time.Duration, programs []task.Program) (*task.Claim, error) {
	if _, err := e.backend.Queue(queue); err != nil {
		return nil, err
	}
	has := func(program task.Program) bool { return len(programs) == 0 || slices.Contains(programs, program) }
	end := time.Now().Add(wait)
	for overtime := 0; overtime < maxOvertime; {
		left := max(time.Until(end), 0)
		if left == 0 {
			overtime++
		}
		deliveries, err := e.backend.Ports.Queues.Receive(ctx, queue, 1, left)
		if len(deliveries) == 0 {
			if ctx.Err() != nil {
				err = nil // The caller has left, or the service is stopping.
			}
			return nil, err
		}
		if claim, err := e.take(ctx, queue, deliveries[0], has); claim != nil || err != nil {
			return claim, err
		}
	}
	return nil, nil
}

// take deals with one message, and finishes doing so even if the caller leaves.
func (e *Service) take(caller context.Context, queue string, delivery port.Delivery, has func(task.Program) bool) (*task.Claim, error) {
	ctx, cancel := detach(caller)
	defer cancel()
	var frame task.DispatchRequest
	var claimed *Claimed
	err := frame.UnmarshalJSON(delivery.Body)
	switch {
	case err != nil:
	case frame.Labels[task.LabelPipeline] != "":
		err = e.backend.Announce(ctx, frame, passOnDelay, delivery.Trace)
	default:
		claimed, err = e.Accept(ctx, queue, frame, has)
	}
	if isBadMessage(err) {
		// It stays for the dead-letter queue, and is no concern of this worker's.
		e.backend.Log.ErrorContext(ctx, "a message cannot be used", "queue", queue, "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := e.backend.Ports.Queues.Delete(ctx, queue, delivery.Receipt); err != nil {
		e.backend.Log.WarnContext(ctx, "a message was not deleted, and will be dropped when it comes back", "queue", queue, "error", err)
	}
	if claimed == nil {
		return nil, nil
	}
	if caller.Err() != nil {
		// Nobody will read the reply, so the attempt is given back.
		return nil, e.Settle(ctx, claimed.Held, task.Outcome{Kind: task.OutcomeSnoozed})
	}
	return &claimed.Claim, nil
}

func isBadMessage(err error) bool {
	return problemOf(err) != nil || errors.Is(err, durable.ErrUnreadable)
}
