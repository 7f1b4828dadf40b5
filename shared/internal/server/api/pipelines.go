package api

import (
	"context"
	"net/http"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func (s *server) pipelineRoutes() []route {
	const one = "/v1/pipelines/{id}"
	return []route{
		{method: http.MethodPost, path: "/v1/pipelines", allow: writers, body: true, handle: s.createPipeline},
		{
			method: http.MethodGet, path: "/v1/pipelines", allow: readers,
			query: []string{"tenant_id", "namespace", "pipeline_state_id", "limit", "cursor"}, handle: s.listPipelines,
		},
		{method: http.MethodGet, path: one, allow: readers, handle: s.getPipeline},
		{method: http.MethodDelete, path: one, allow: writers, handle: s.deletePipeline},
		{
			method: http.MethodPost, path: one + "/batches", allow: writers,
			query: []string{"late"}, body: true, idempotent: true, handle: s.ingestBatch,
		},
		{
			method: http.MethodGet, path: one + "/output", allow: readers,
			query: []string{"limit", "cursor", "wait", "order"}, handle: s.readOutput,
		},
		{method: http.MethodGet, path: one + "/state", allow: readers, query: []string{"key"}, handle: s.readKeyState},
		{method: http.MethodPost, path: one + "/resume", allow: writers, body: true, handle: operation(request.Resolve, s.Pipelines.Resume)},
		{method: http.MethodPost, path: one + "/skip", allow: writers, body: true, handle: operation(request.Resolve, s.Pipelines.Skip)},
		{method: http.MethodPost, path: one + "/upgrade", allow: writers, body: true, handle: operation(request.Upgrade, s.Pipelines.Upgrade)},
	}
}

func (c *call) pipelineScope() pipelines.Scope {
	return pipelines.Scope{TenantID: c.grant.TenantID, Namespace: c.grant.Namespace}
}

func (s *server) createPipeline(c *call) (reply, error) {
	create, err := request.CreatePipeline(c.body)
	if err != nil {
		return reply{}, err
	}
	if err := c.requireScope(create.TenantID, create.Namespace); err != nil {
		return reply{}, err
	}
	status, created, err := s.Pipelines.Create(c.ctx, create)
	return reply{submitStatus(created), &status}, err
}

func (s *server) listPipelines(c *call) (reply, error) {
	if c.query.Has("pipeline_state_id") {
		return s.findPipelines(c)
	}
	scope, err := c.listScope()
	if err != nil {
		return reply{}, err
	}
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	page, err := s.Pipelines.List(c.ctx, pipelines.Scope{TenantID: scope.TenantID, Namespace: scope.Namespace}, paging.Limit, paging.Cursor)
	return reply{http.StatusOK, &page}, err
}

func (s *server) getPipeline(c *call) (reply, error) {
	status, err := s.Pipelines.Get(c.ctx, c.pipelineScope(), c.id)
	return reply{http.StatusOK, &status}, err
}

func (s *server) deletePipeline(c *call) (reply, error) {
	return reply{status: http.StatusNoContent}, s.Pipelines.Delete(c.ctx, c.pipelineScope(), c.id)
}

func (s *server) ingestBatch(c *call) (reply, error) {
	late := c.query.Get("late")
	if c.query.Has("late") && late != "drop" && late != "reject" {
		return reply{}, task.ErrInvalidInput.Problemf("late must be drop or reject, not %q", late)
	}
	batch, err := request.PipelineBatch(c.body)
	if err != nil {
		return reply{}, err
	}
	options := pipelines.IngestOptions{IdempotencyKey: c.idempotencyKey, DropLate: late == "drop"}
	receipt, err := s.Pipelines.Ingest(c.ctx, c.pipelineScope(), c.id, batch, options)
	if receipt.Repeated {
		return reply{value: replayed{http.StatusAccepted, &receipt}}, err
	}
	return reply{http.StatusAccepted, &receipt}, err
}

func (s *server) readOutput(c *call) (reply, error) {
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	wait, err := c.wait()
	if err != nil {
		return reply{}, err
	}
	switch order := c.query.Get("order"); {
	case order == "newest" && c.query.Has("wait"):
		return reply{}, task.ErrInvalidInput.Problemf("wait is for rows to come, so it does not go with order=newest")
	case order == "newest":
		page, err := s.Pipelines.NewestOutput(c.ctx, c.pipelineScope(), c.id, paging.Cursor, paging.Limit)
		return reply{http.StatusOK, &page}, err
	case order != "oldest" && c.query.Has("order"):
		return reply{}, task.ErrInvalidInput.Problemf("order must be oldest or newest, not %q", order)
	}
	query := pipelines.OutputQuery{Cursor: paging.Cursor, Limit: paging.Limit, Wait: wait}
	page, err := s.Pipelines.Output(c.ctx, c.pipelineScope(), c.id, query)
	return reply{http.StatusOK, &page}, err
}

func (s *server) readKeyState(c *call) (reply, error) {
	if !c.query.Has("key") {
		return reply{}, task.ErrInvalidInput.Problemf("this route needs the query parameter key, a JSON object of the key columns")
	}
	state, err := s.Pipelines.KeyState(c.ctx, c.pipelineScope(), c.id, []byte(c.query.Get("key")))
	return reply{http.StatusOK, &state}, err
}

// operation is the handler of an operator's request, which replies with the pipeline's status.
func operation[T any](
	read func(body []byte) (T, error), apply func(context.Context, pipelines.Scope, string, T) (process.Pipeline, error),
) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		body, err := read(c.body)
		if err != nil {
			return reply{}, err
		}
		status, err := apply(c.ctx, c.pipelineScope(), c.id, body)
		return reply{http.StatusOK, &status}, err
	}
}
