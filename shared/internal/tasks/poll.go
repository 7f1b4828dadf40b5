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

// maxOvertime bounds the stale messages that a poll clears after its wait is over.
const maxOvertime = 64

// Poll claims one attempt for a remote worker, waiting up to wait for it, or
// returns nil. With no programs it claims any.
func (s *Service) Poll(ctx context.Context, queue string, wait time.Duration, programs []task.Program) (*task.Claim, error) {
	if _, err := s.backend.Queue(queue); err != nil {
		return nil, err
	}
	has := func(program task.Program) bool { return len(programs) == 0 || slices.Contains(programs, program) }
	end := time.Now().Add(wait)
	for overtime := 0; overtime < maxOvertime; {
		left := max(time.Until(end), 0)
		if left == 0 {
			overtime++
		}
		deliveries, err := s.backend.Ports.Queues.Receive(ctx, queue, 1, left)
		if len(deliveries) == 0 {
			if ctx.Err() != nil {
				err = nil // The caller has left, or the service is stopping.
			}
			return nil, err
		}
		if claim, err := s.take(ctx, queue, deliveries[0], has); claim != nil || err != nil {
			return claim, err
		}
	}
	return nil, nil
}

// take deals with one message, and finishes doing so even if the caller leaves.
func (s *Service) take(caller context.Context, queue string, delivery port.Delivery, has func(task.Program) bool) (*task.Claim, error) {
	ctx, cancel := durable.Detach(caller)
	defer cancel()
	var frame task.DispatchRequest
	var claimed *Claimed
	err := frame.UnmarshalJSON(delivery.Body)
	switch {
	case err != nil:
	case frame.Labels[task.LabelPipeline] != "":
		err = s.OtherFrame(ctx, queue, frame)
	default:
		claimed, err = s.accept(ctx, queue, frame, has, false)
	}
	if isBadMessage(err) {
		// It stays for the dead-letter queue, and is no concern of this worker's.
		s.backend.Log.ErrorContext(ctx, "a message cannot be used", "queue", queue, "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := s.backend.Ports.Queues.Delete(ctx, queue, delivery.Receipt); err != nil {
		s.backend.Log.WarnContext(ctx, "a message was not deleted, and will be dropped when it comes back", "queue", queue, "error", err)
	}
	if claimed == nil {
		return nil, nil
	}
	if caller.Err() != nil {
		// Nobody will read the reply, so the attempt is given back.
		return nil, s.Settle(ctx, claimed.Held, task.Outcome{Kind: task.OutcomeSnoozed})
	}
	return &claimed.Claim, nil
}

func isBadMessage(err error) bool {
	return problemOf(err) != nil || errors.Is(err, durable.ErrUnreadable)
}
