package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const pipelinesPath = "/v1/pipelines"

// CreatePipeline deploys a function. Repeating it is safe, and returns the same
// pipeline with created false. Another manifest under its state id is a conflict.
func (c *Client) CreatePipeline(ctx context.Context, pipeline process.CreatePipeline) (p process.Pipeline, created bool, err error) {
	create, err := post(pipelinesPath, pipeline)
	if err != nil {
		return p, false, err
	}
	r, err := c.send(ctx, create)
	if err != nil {
		return p, false, err
	}
	p, err = decodePipeline(r)
	return p, err == nil && r.status == http.StatusCreated, err
}

// Pipelines yields the pipelines of a scope, without their manifests.
func (c *Client) Pipelines(ctx context.Context, tenantID, namespace string) iter.Seq2[process.Pipeline, error] {
	query := url.Values{"tenant_id": {tenantID}, "namespace": {namespace}}
	return each[process.Pipeline](ctx, c, call{method: http.MethodGet, path: pipelinesPath, query: query})
}

// Pipeline returns a pipeline's status and manifest.
func (c *Client) Pipeline(ctx context.Context, id string) (process.Pipeline, error) {
	get, err := pipelineCall(http.MethodGet, id, "")
	if err != nil {
		return process.Pipeline{}, err
	}
	return c.fetchPipeline(ctx, get)
}

// WaitProcessed returns a pipeline once it has processed the batch of that
// sequence or has halted. Only ctx limits how long that takes.
func (c *Client) WaitProcessed(ctx context.Context, id string, sequence uint64) (process.Pipeline, error) {
	const firstPause, longestPause = 2 * time.Millisecond, time.Second
	for period := firstPause; ; period = min(period*3/2, longestPause) {
		p, err := c.Pipeline(ctx, id)
		if err != nil || p.ProcessedSequence >= sequence || p.State == process.PipelineHalted {
			return p, err
		}
		if err := pause(ctx, period); err != nil {
			return process.Pipeline{}, err
		}
	}
}

// KeyState returns one key's state and timers. key is a JSON object of the key columns.
func (c *Client) KeyState(ctx context.Context, id string, key json.RawMessage) (process.KeyState, error) {
	get, err := pipelineCall(http.MethodGet, id, "/state")
	if err != nil {
		return process.KeyState{}, err
	}
	get.query = url.Values{"key": {string(key)}}
	return fetch[process.KeyState](ctx, c, get)
}

// ResumePipeline ends a halt by trying the same row or timer again.
func (c *Client) ResumePipeline(ctx context.Context, id string, halt process.Resolve) (process.Pipeline, error) {
	return operate(ctx, c, id, "/resume", halt)
}

// SkipPipeline ends a halt by passing over its row or timer, for good.
func (c *Client) SkipPipeline(ctx context.Context, id string, halt process.Resolve) (process.Pipeline, error) {
	return operate(ctx, c, id, "/skip", halt)
}

// UpgradePipeline replaces a pipeline's manifest and keeps its state. It also ends a halt.
func (c *Client) UpgradePipeline(ctx context.Context, id string, upgrade process.Upgrade) (process.Pipeline, error) {
	return operate(ctx, c, id, "/upgrade", upgrade)
}

// DeletePipeline removes a pipeline with its state, its output and the input that it has not processed.
func (c *Client) DeletePipeline(ctx context.Context, id string) error {
	remove, err := pipelineCall(http.MethodDelete, id, "")
	if err == nil {
		_, err = c.send(ctx, remove)
	}
	return err
}

func operate[T any](ctx context.Context, c *Client, id, suffix string, body T) (process.Pipeline, error) {
	operation, err := pipelinePost(id, suffix, body)
	if err != nil {
		return process.Pipeline{}, err
	}
	return c.fetchPipeline(ctx, operation)
}

// pipelineCall checks the id first, since other text in a path could name another route.
func pipelineCall(method, id, suffix string) (call, error) {
	if !identity.IsID(id) {
		return call{}, task.ErrNotFound.Problemf("there is no pipeline %.64q: a pipeline's id is a UUID in lower case", id)
	}
	return call{method: method, path: pipelinesPath + "/" + id + suffix}, nil
}

func pipelinePost[T any](id, suffix string, body T) (call, error) {
	target, err := pipelineCall(http.MethodPost, id, suffix)
	if err != nil {
		return call{}, err
	}
	return post(target.path, body)
}

func (c *Client) fetchPipeline(ctx context.Context, target call) (process.Pipeline, error) {
	r, err := c.send(ctx, target)
	if err != nil {
		return process.Pipeline{}, err
	}
	return decodePipeline(r)
}

// decodePipeline does not take just any JSON object for a pipeline.
func decodePipeline(r reply) (process.Pipeline, error) {
	p, err := decode[process.Pipeline](r)
	if err == nil && p.PipelineID == "" {
		return process.Pipeline{}, r.unexpected()
	}
	return p, err
}
