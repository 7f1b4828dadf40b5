package api

import (
	"cmp"
	"net/http"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func (s *server) operationRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/operations", allow: writers, body: true, idempotent: true, handle: s.startOperation},
		{
			method: http.MethodGet, path: "/v1/operations", allow: readers,
			query: []string{"tenant_id", "namespace", "limit", "cursor"}, handle: s.listOperations,
		},
	}
}

func (s *server) startOperation(c *call) (reply, error) {
	body, err := request.Operation(c.body)
	if err == nil {
		err = s.requireSearch(c, tasks.FilterOf(body.Filter))
	}
	if err != nil {
		return reply{}, err
	}
	if body.DryRun {
		count, err := s.Operations.Count(c.ctx, body.Operation)
		return reply{http.StatusOK, &count}, err
	}
	started, created, err := s.Operations.Start(c.ctx, body.Operation, c.idempotencyKey)
	return reply{submitStatus(created), &started}, err
}

func (s *server) listOperations(c *call) (reply, error) {
	selection, err := c.selection()
	paging, pagingErr := c.paging()
	if err = cmp.Or(err, pagingErr); err == nil && selection.Namespace == "" {
		err = s.Stats.Require(c.ctx, "lists of operations without both tenant_id and namespace")
	}
	if err != nil {
		return reply{}, err
	}
	page, err := s.Operations.List(c.ctx, selection.Scope, selection.TenantID == "" && c.grant.Role == task.RoleAdmin, paging)
	return reply{http.StatusOK, &page}, err
}
