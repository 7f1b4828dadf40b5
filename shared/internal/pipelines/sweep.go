package pipelines

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/process"
)

// Sweepers returns what Backend.Sweep needs for pipelines' kinds of record.
func (s *Service) Sweepers() map[string]durable.Sweeper {
	return map[string]durable.Sweeper{kindHead: s.sweepHead, kindRemains: s.sweepRemains}
}

func (s *Service) sweepHead(ctx context.Context, record port.Record) (expired bool, err error) {
	stored, err := s.heads.Decode(record)
	if err != nil {
		return false, err
	}
	h, now := stored.Value, s.now()
	switch {
	case h.Due == 0 || h.Due > now:
	case h.Lease != nil:
		expired, err = s.checkLease(ctx, h.ID, h.Lease.ID)
	default:
		err = s.resend(ctx, h)
	}
	if h.TidyAt != 0 && h.TidyAt <= now {
		err = errors.Join(err, s.tidy(ctx, h))
	}
	return expired, err
}

// checkLease takes a silent lease away, and pushes the deadline of a live one on.
func (s *Service) checkLease(ctx context.Context, id, leaseID string) (expired bool, err error) {
	_, err = s.update(ctx, id, func(h *head) (change, error) {
		m := s.moment()
		if expired = false; !h.heldBy(leaseID) {
			return change{}, nil
		}
		if h.Due = h.Lease.ExpiresAt(); h.Due > m.Now {
			return change{head: h}, nil
		}
		expired = true
		return h.lose(m), nil
	})
	if expired = expired && err == nil; expired {
		s.backend.Log.WarnContext(ctx, "a lease expired", "pipeline_id", id)
	}
	return expired, err
}

// lose ends the lease of a runner that died or ran out of time. After maxLosses
// the next runner halts the pipeline, since it can name the activation. This
// halts it only if runners do not get even that far.
func (h *head) lose(m rules.Moment) change {
	if h.Losses++; h.Losses < 2*maxLosses {
		return h.release(m, 0)
	}
	return h.stop(m, &machine.Fault{
		Code:    process.HaltRunnerLost,
		Message: fmt.Sprintf("%d runners in a row were lost before they could load the state; they may need more memory or time", h.Losses),
	})
}

// resend sends before it writes, since the write says that a send succeeded.
func (s *Service) resend(ctx context.Context, seen *head) error {
	if err := s.announce(ctx, seen, 0); err != nil {
		return err
	}
	_, err := s.update(ctx, seen.ID, func(h *head) (change, error) {
		if !h.isRun(seen.RunID) || h.Lease != nil || h.Due != seen.Due {
			return change{}, nil
		}
		h.Due = s.now().Add(rules.ResendAfter)
		return change{head: h}, nil
	})
	return err
}
