package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/process"
)

const pipelinesPath = "/v1/pipelines"

// CreatePipeline deploys a function. Repeating it is safe, and returns the same
// pipeline with created false. Another manifest under its state id is a conflict.
func (c *Client) CreatePipeline(ctx context.Context, pipeline process.CreatePipeline) (p process.Pipeline, created bool, err error) {
	p, r, err := fetch(ctx, c, post(pipelinesPath, pipeline), isPipeline)
	return p, err == nil && r.status == http.StatusCreated, err
}

// Pipelines yields the pipelines of a scope, without their manifests.
func (c *Client) Pipelines(ctx context.Context, tenantID, namespace string) iter.Seq2[process.Pipeline, error] {
	return each[process.Pipeline](ctx, c, get(pipelinesPath, url.Values{"tenant_id": {tenantID}, "namespace": {namespace}}))
}

// Pipeline returns a pipeline's status and manifest.
func (c *Client) Pipeline(ctx context.Context, id string) (process.Pipeline, error) {
	return c.fetchPipeline(ctx, id, get("", nil))
}

// WaitProcessed returns a pipeline once it has processed the batch of that
// sequence or has halted. Only ctx limits how long that takes.
func (c *Client) WaitProcessed(ctx context.Context, id string, sequence uint64) (process.Pipeline, error) {
	pauses := backoff.Policy{First: time.Millisecond, Max: time.Second}
	for polls := 1; ; polls++ {
		p, err := c.Pipeline(ctx, id)
		if err != nil || p.ProcessedSequence >= sequence || p.State == process.PipelineHalted {
			return p, err
		}
		if err := backoff.Sleep(ctx, pauses.Delay(polls)); err != nil {
			return process.Pipeline{}, err
		}
	}
}

// KeyState returns one key's state and timers. key is a JSON object of the key columns.
func (c *Client) KeyState(ctx context.Context, id string, key json.RawMessage) (process.KeyState, error) {
	state, _, err := fetch[process.KeyState](ctx, c, get("/state", url.Values{"key": {string(key)}}).under("pipeline", id), nil)
	return state, err
}

// ResumePipeline ends a halt by trying the same row or timer again.
func (c *Client) ResumePipeline(ctx context.Context, id string, halt process.Resolve) (process.Pipeline, error) {
	return c.fetchPipeline(ctx, id, post("/resume", halt))
}

// SkipPipeline ends a halt by passing over its row or timer, for good.
func (c *Client) SkipPipeline(ctx context.Context, id string, halt process.Resolve) (process.Pipeline, error) {
	return c.fetchPipeline(ctx, id, post("/skip", halt))
}

// UpgradePipeline replaces a pipeline's manifest and keeps its state. It also ends a halt.
func (c *Client) UpgradePipeline(ctx context.Context, id string, upgrade process.Upgrade) (process.Pipeline, error) {
	return c.fetchPipeline(ctx, id, post("/upgrade", upgrade))
}

// DeletePipeline removes a pipeline with its state, its output and the input that it has not processed.
func (c *Client) DeletePipeline(ctx context.Context, id string) error {
	_, err := c.send(ctx, call{method: http.MethodDelete}.under("pipeline", id))
	return err
}

func (c *Client) fetchPipeline(ctx context.Context, id string, target call) (process.Pipeline, error) {
	p, _, err := fetch(ctx, c, target.under("pipeline", id), isPipeline)
	return p, err
}

func isPipeline(p process.Pipeline) bool { return p.PipelineID != "" }
