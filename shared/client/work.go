package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// Claim takes an attempt from a queue, waiting for one for up to wait, or 20
// seconds if that is less. It returns nil if none came. With programs, only
// their work is claimed. Package worker does this, the beats and the settling for you.
func (c *Client) Claim(ctx context.Context, queue string, wait time.Duration, programs ...task.Program) (*task.Claim, error) {
	waitMS := min(max(wait, 0), request.MaxWait).Milliseconds()
	claim := post("/v1/work/claim", request.ClaimBody{Queue: queue, WaitMS: waitMS, Programs: programs})
	claim.once = true // a repeat would claim a second task, and the first would lose an attempt
	r, err := c.send(ctx, claim)
	if err != nil || r.status == http.StatusNoContent {
		return nil, err
	}
	claimed, err := decode(r, func(c task.Claim) bool { return c.Lease != "" })
	if err != nil {
		return nil, err
	}
	return &claimed, nil
}

// Heartbeat keeps a lease alive and saves a checkpoint; nil keeps the last one.
// After task.ErrLeaseLost the attempt should stop.
func (c *Client) Heartbeat(ctx context.Context, lease string, checkpoint json.RawMessage) error {
	checkpoint, err := request.Checkpoint(checkpoint)
	if err == nil {
		_, _, err = fetch[struct{}](ctx, c, post("/v1/work/heartbeat", request.HeartbeatBody{Lease: lease, Checkpoint: checkpoint}), nil)
	}
	return err
}

// Settle ends an attempt. An error's text is made valid UTF-8 and cut to 2 KiB,
// and the items of a large fan-out are uploaded in pages. Repeating it is safe.
func (c *Client) Settle(ctx context.Context, lease string, outcome task.Outcome) error {
	_, err := c.settle(ctx, lease, outcome, nil)
	return err
}

// SettleAndClaim is Settle and then a Claim on the same queue that does not wait, in one request. It returns nil if
// nothing was ready. A service whose claims have no EffectKey is too old for it, and refuses the whole request.
func (c *Client) SettleAndClaim(ctx context.Context, lease string, outcome task.Outcome, programs ...task.Program) (*task.Claim, error) {
	return c.settle(ctx, lease, outcome, &request.NextClaim{Programs: programs})
}

func (c *Client) settle(ctx context.Context, lease string, outcome task.Outcome, next *request.NextClaim) (*task.Claim, error) {
	var items itemSeq
	entries := outcome.Store
	outcome.Store = withoutStepItems(entries)
	if outcome.FanOut != nil {
		items = itemsOf(outcome.FanOut.Items)
		outcome.FanOut = new(withoutItems(*outcome.FanOut, len(outcome.FanOut.Items) > 0))
	}
	if err := request.CheckOutcome(&outcome); err != nil {
		return nil, at("/outcome", err)
	}
	if outcome.FanOut != nil {
		if err := c.attachItems(ctx, outcome.FanOut, items, "/outcome/fan_out"); err != nil {
			return nil, err
		}
	}
	if err := c.attachStepItems(ctx, outcome.Store, entries, "/outcome/store"); err != nil {
		return nil, err
	}
	settle := post("/v1/work/settle", request.SettleBody{Lease: lease, Outcome: outcome, Next: next})
	settle.once = next != nil // as for Claim
	settled, _, err := fetch[request.SettleReply](ctx, c, settle, nil)
	return settled.Next, err
}
