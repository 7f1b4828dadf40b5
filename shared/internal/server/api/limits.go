package api

import (
	"net/http"
	"slices"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func (s *server) limitRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "/v1/limits", allow: admins, handle: s.listLimits},
		{method: http.MethodPut, path: "/v1/limits/{name}", allow: admins, query: []string{"dry_run"}, body: true, handle: s.putLimit},
		{method: http.MethodPost, path: "/v1/limits/{name}/resume", allow: admins, handle: s.resumeLimit},
		{method: http.MethodGet, path: "/v1/limits/{name}", allow: admins, handle: s.getLimit},
		{method: http.MethodDelete, path: "/v1/limits/{name}", allow: admins, query: []string{"project"}, handle: s.deleteLimit},
		{method: http.MethodGet, path: "/v1/limits/{name}/keys", allow: admins, query: []string{"limit", "cursor"}, handle: s.listLimitKeys},
		{method: http.MethodGet, path: "/v1/pauses", allow: readers, handle: s.listPauses},
	}
}

func (c *call) limitName() (string, error) {
	name := c.request.PathValue("name")
	return name, request.CheckDeclarationName("limit", name)
}

// priority reads the query parameter "priority". It is empty if left out.
func (c *call) priority() (task.Priority, error) {
	if !c.query.Has("priority") {
		return "", nil
	}
	priority := task.Priority(c.query.Get("priority"))
	return priority, request.CheckPriority(priority)
}

func (s *server) putLimit(c *call) (reply, error) {
	name, err := c.limitName()
	if err != nil {
		return reply{}, err
	}
	limit, err := request.Limit(c.body)
	if err != nil {
		return reply{}, err
	}
	dryRun, err := c.dryRun()
	if err != nil {
		return reply{}, err
	}
	if dryRun {
		return reply{status: http.StatusNoContent}, s.Limits.Check(c.ctx, name, limit)
	}
	declared, created, err := s.Limits.Put(c.ctx, name, limit)
	return reply{submitStatus(created), &declared}, err
}

func (s *server) getLimit(c *call) (reply, error) {
	name, err := c.limitName()
	if err != nil {
		return reply{}, err
	}
	limit, err := s.Limits.Get(c.ctx, name)
	return reply{http.StatusOK, &limit}, err
}

func (s *server) deleteLimit(c *call) (reply, error) {
	name, err := c.limitName()
	if err != nil {
		return reply{}, err
	}
	project, err := c.name("project")
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, s.Limits.Delete(c.ctx, name, project)
}

func (s *server) resumeLimit(c *call) (reply, error) {
	name, err := c.limitName()
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, s.Limits.Resume(c.ctx, name)
}

func (s *server) listLimits(c *call) (reply, error) {
	limits, err := s.Limits.List(c.ctx)
	return reply{http.StatusOK, &request.Page[task.NamedLimit]{Items: limits}}, err
}

// listPauses leaves out the pauses of other tenants, whose names the caller may not learn.
func (s *server) listPauses(c *call) (reply, error) {
	limits, err := s.Limits.List(c.ctx)
	limits = slices.DeleteFunc(limits, func(limit task.NamedLimit) bool {
		return !limit.Paused || (c.grant.TenantID != "" && limit.Match.TenantID != "" && limit.Match.TenantID != c.grant.TenantID)
	})
	return reply{http.StatusOK, &request.Page[task.NamedLimit]{Items: limits}}, err
}

func (s *server) listLimitKeys(c *call) (reply, error) {
	name, err := c.limitName()
	if err != nil {
		return reply{}, err
	}
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	page, err := s.Limits.Keys(c.ctx, name, paging)
	return reply{http.StatusOK, &page}, err
}
