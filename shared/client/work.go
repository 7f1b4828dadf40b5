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
	claim, err := post("/v1/work/claim", request.ClaimBody{Queue: queue, WaitMS: waitMS, Programs: programs})
	if err != nil {
		return nil, err
	}
	claim.once = true // each claim whose reply is lost spends an attempt of another task
	r, err := c.send(ctx, claim)
	if err != nil || r.status == http.StatusNoContent {
		return nil, err
	}
	claimed, err := decode[task.Claim](r)
	if err != nil {
		return nil, err
	}
	if claimed.Lease == "" {
		return nil, r.unexpected()
	}
	return &claimed, nil
}

// Heartbeat keeps a lease alive and saves a checkpoint; nil keeps the last one.
// After task.ErrLeaseLost the attempt should stop.
func (c *Client) Heartbeat(ctx context.Context, lease string, checkpoint json.RawMessage) error {
	checkpoint, err := request.Checkpoint(checkpoint)
	if err != nil {
		return err
	}
	beat, err := post("/v1/work/heartbeat", request.HeartbeatBody{Lease: lease, Checkpoint: checkpoint})
	if err != nil {
		return err
	}
	_, err = fetch[struct{}](ctx, c, beat)
	return err
}

// Settle ends an attempt. An error's text is made valid UTF-8 and cut to 2 KiB,
// and the items of a large fan-out are uploaded in pages. Repeating it is safe.
func (c *Client) Settle(ctx context.Context, lease string, outcome task.Outcome) error {
	if err := request.CheckOutcome(&outcome); err != nil {
		return at("/outcome", err)
	}
	if outcome.FanOut != nil {
		if err := c.pageIfLarge(ctx, outcome.FanOut); err != nil {
			return err
		}
	}
	settle, err := post("/v1/work/settle", request.SettleBody{Lease: lease, Outcome: outcome})
	if err != nil {
		return err
	}
	_, err = fetch[struct{}](ctx, c, settle)
	return err
}
