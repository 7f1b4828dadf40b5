package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// filterFields reads the query parameters that are fields of a filter.
func (c *call) filterFields() (filter task.Filter, err error) {
	for _, name := range request.FilterFields {
		if c.query.Has(name) {
			if err := request.SetFilterField(&filter, name, c.query.Get(name)); err != nil {
				return filter, inputError(name, err)
			}
		}
	}
	return filter, nil
}

// requireSearch refuses a search outside the caller's scope, and one across scopes where there is no directory of them.
func (s *server) requireSearch(c *call, filter tasks.Filter) error {
	if filter.TenantID == "" && c.grant.Role != task.RoleAdmin {
		return task.ErrForbidden.Problemf("only an admin may search all tenants: give tenant_id and namespace")
	}
	if err := c.requireScope(filter.TenantID, filter.Namespace); err != nil || !filter.NeedsScopes() {
		return err
	}
	return s.Stats.Require(c.ctx, "searches without both tenant_id and namespace")
}

func (s *server) listTasks(c *call) (reply, error) {
	fields, err := c.filterFields()
	paging, pagingErr := c.paging()
	if err = cmp.Or(err, request.CheckFilter(fields), pagingErr); err != nil {
		return reply{}, err
	}
	filter := tasks.FilterOf(fields)
	if err := s.requireSearch(c, filter); err != nil {
		return reply{}, err
	}
	list := s.Tasks.List
	if filter.NeedsScopes() {
		list = s.Stats.Scopes.Tasks
	}
	page, err := list(c.ctx, filter, paging)
	return reply{http.StatusOK, &page}, err
}

// findPipelines is the list of pipelines when it is given a state id.
func (s *server) findPipelines(c *call) (reply, error) {
	selection, err := c.selection()
	paging, pagingErr := c.paging()
	stateID := c.query.Get("pipeline_state_id")
	if err == nil && stateID == "" {
		err = task.ErrInvalidInput.Problemf("pipeline_state_id must not be empty")
	}
	if err = cmp.Or(err, pagingErr); err == nil && selection.Namespace == "" {
		err = s.Stats.Require(c.ctx, "searches without both tenant_id and namespace")
	}
	if err != nil {
		return reply{}, err
	}
	page, err := s.Stats.Scopes.Pipelines(c.ctx, selection.Scope, stateID, paging)
	return reply{http.StatusOK, &page}, err
}

// nextProgress gets a task when the request has after_progress.
func (s *server) nextProgress(c *call) (reply, error) {
	wait, err := c.wait()
	if err != nil {
		return reply{}, err
	}
	text := c.query.Get("after_progress")
	after, err := strconv.ParseInt(text, 10, 64)
	if err != nil || after < 0 {
		return reply{}, task.ErrInvalidInput.Problemf("after_progress must be the task's progress_sequence, or 0, not %.64q", text)
	}
	found, err := s.Tasks.NextProgress(c.ctx, c.scope(), c.id, after, wait)
	return reply{http.StatusOK, &found}, err
}
