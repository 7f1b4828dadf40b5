package executor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/task"
)

const (
	// remoteWait is short because a stop waits for it: a claim that is cut off
	// may have landed, and would spend an attempt.
	remoteWait    = 3 * time.Second
	remoteTimeout = 30 * time.Second
)

// Claimer claims one attempt from a remote service, or returns a nil claim after wait.
type Claimer func(ctx context.Context, wait time.Duration) (*task.Claim, RemoteLine, error)

// RemoteLine is the Line of a worker that uses HTTP.
type RemoteLine interface {
	Line
	// SettleAndClaim is Settle that also claims the next attempt, if one is ready.
	SettleAndClaim(ctx context.Context, outcome task.Outcome) (*task.Claim, RemoteLine, error)
}

// continuing is a Line whose Settle brings the next attempt, which saves a request.
type continuing struct {
	RemoteLine
	// wanted is asked at the moment of settling.
	wanted func() bool
	// asked is set once a settle has carried a claim. It is not done twice, since the first may have claimed a task unseen.
	asked    bool
	next     *task.Claim
	nextLine RemoteLine
}

func (c *continuing) Settle(ctx context.Context, outcome task.Outcome) (err error) {
	// After a failure the worker may have to slow down first.
	if c.asked || outcome.Kind == task.OutcomeFailed || outcome.Kind == task.OutcomeSnoozed || !c.wanted() {
		return c.RemoteLine.Settle(ctx, outcome)
	}
	c.asked = true
	c.next, c.nextLine, err = c.SettleAndClaim(ctx, outcome)
	return err
}

// PollRemote claims and runs attempts until ctx ends or the service refuses the
// worker, and then stops gracefully.
func (w *Worker) PollRemote(ctx context.Context, claim Claimer) error {
	if err := w.Check(); err != nil {
		return err
	}
	if len(w.functions) > 0 {
		return errors.New("process functions cannot run over HTTP: run this worker on Lambda, with ERRAND_TABLE set, or inside local.Start")
	}
	ctx, release := withoutDeadline(ctx)
	defer release()
	r := remote{worker: w, claim: claim, log: cmp.Or(w.settings.Log, slog.Default()), waiting: make(chan struct{}, 1)}
	group, ctx := errgroup.WithContext(ctx)
	for range w.settings.Concurrency {
		group.Go(func() error { return r.serveSlot(ctx) })
	}
	return group.Wait()
}

type remote struct {
	worker *Worker
	claim  Claimer
	log    *slog.Logger
	// waiting lets one idle slot at a time hold a request, because on AWS each open request occupies a Lambda function.
	waiting chan struct{}
}

func (r *remote) serveSlot(ctx context.Context) error {
	for {
		claim, line, err := r.awaitClaim(ctx)
		if claim == nil {
			return err
		}
		for claim != nil {
			// A service that sends no effect key is also too old to take a claim with an outcome.
			c := &continuing{RemoteLine: line, wanted: func() bool { return ctx.Err() == nil && claim.EffectKey != "" }}
			r.worker.run(ctx, &Attempt{Claim: claim, Line: c, Log: r.log, Now: time.Now})
			if claim, line = c.next, c.nextLine; claim != nil || c.asked {
				continue // If the worker is stopping, run gives the attempt back.
			}
			if r.worker.awaitUsefulClaim(ctx); ctx.Err() != nil {
				return nil
			}
			// If this fails, awaitClaim meets the same fault and reports it.
			claim, line, _ = r.claimOnce(ctx, 0)
		}
	}
}

// awaitClaim returns a nil claim once ctx has ended or the service has refused.
func (r *remote) awaitClaim(ctx context.Context) (*task.Claim, RemoteLine, error) {
	select {
	case r.waiting <- struct{}{}:
		defer func() { <-r.waiting }()
	case <-ctx.Done():
	}
	for failures := 0; ; {
		if r.worker.awaitUsefulClaim(ctx); ctx.Err() != nil {
			return nil, nil, nil
		}
		claim, line, err := r.claimOnce(ctx, remoteWait)
		switch {
		case claim != nil || isRefusal(err):
			return claim, line, err
		case err != nil && ctx.Err() == nil:
			r.log.WarnContext(ctx, "claiming failed, and will be tried again", "error", err)
			failures++
			_ = backoff.Sleep(ctx, retryBackoff.Jittered(failures))
		default:
			failures = 0
		}
	}
}

func (r *remote) claimOnce(ctx context.Context, wait time.Duration) (*task.Claim, RemoteLine, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), remoteTimeout)
	defer cancel()
	return r.claim(ctx, wait)
}
