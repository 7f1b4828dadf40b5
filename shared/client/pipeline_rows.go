package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
)

// SendOptions configures one SendBatch.
type SendOptions struct {
	// IdempotencyKey defaults to a random one, which makes only the client's own
	// retries safe. Give one to make it safe to call SendBatch again.
	IdempotencyKey string
	// DropLate accepts a batch without its late rows, which the receipt lists.
	// Otherwise one late row refuses the batch with task.ErrLateRow.
	DropLate bool
}

// SendBatch stores a batch durably as the pipeline's next input. It does not wait for it to be processed.
func (c *Client) SendBatch(ctx context.Context, id string, batch process.Batch, options SendOptions) (process.Receipt, error) {
	send := post("/batches", batch).under("pipeline", id).withKey(cmp.Or(options.IdempotencyKey, rand.Text()))
	if options.DropLate {
		send.query = url.Values{"late": {"drop"}}
	}
	receipt, r, err := fetch(ctx, c, send, func(r process.Receipt) bool { return r.Sequence != 0 })
	receipt.Repeated = err == nil && r.header.Get("Idempotent-Replayed") == "true"
	return receipt, err
}

// Output returns the page of output rows after cursor, or the oldest if cursor is
// empty. If there are none yet it waits for some, for up to wait or 20 seconds.
func (c *Client) Output(ctx context.Context, id, cursor string, wait time.Duration) (process.Output, error) {
	query, release := c.longPoll(ctx, wait, min(wait, minWaitPeriod))
	setQuery(query, "cursor", cursor)
	asked := time.Now()
	page, _, err := fetch[process.Output](ctx, c, get("/output", query).under("pipeline", id), nil)
	release()
	if err == nil && len(page.Items) == 0 {
		err = backoff.Sleep(ctx, min(wait, minWaitPeriod)-time.Since(asked))
	}
	return page, err
}

// NewestOutput yields a pipeline's output rows backwards, from the newest to the oldest that is kept.
func (c *Client) NewestOutput(ctx context.Context, id string) iter.Seq2[json.RawMessage, error] {
	return each[json.RawMessage](ctx, c, get("/output", url.Values{"order": {"newest"}}).under("pipeline", id))
}

// RowChecker checks input rows as the service does, so that a sender can find
// every bad row before it sends any. It is safe for concurrent use.
type RowChecker struct{ codec *row.Codec }

// NewRowChecker returns the checker of a valid descriptor's input.
func NewRowChecker(descriptor process.ProcessFunctionDescriptor) (*RowChecker, error) {
	if err := descriptor.Validate(); err != nil {
		return nil, err
	}
	return &RowChecker{row.Compile(&descriptor)}, nil
}

// CheckedRow is an input row as its handler will see it.
type CheckedRow struct {
	// Row is in canonical form, and Key is an object of its key columns.
	Row, Key    json.RawMessage
	EventTimeUS int64
}

// Check refuses a row with a *task.Problem that points into it.
func (c *RowChecker) Check(input json.RawMessage) (CheckedRow, error) {
	checked, err := c.codec.Input(input)
	if err != nil {
		return CheckedRow{}, err
	}
	key, err := c.codec.AppendKeyJSON(make([]byte, 0, len(checked.JSON)), checked.Key)
	return CheckedRow{Row: checked.JSON, Key: key, EventTimeUS: checked.TimeUS}, err
}
