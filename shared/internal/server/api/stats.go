package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// maxStep is the longest interval of statistics.
const maxStep = 7 * 24 * time.Hour

func (s *server) statsRoutes() []route {
	selecting := func(more ...string) []string {
		return append([]string{"since", "until", "tenant_id", "namespace", "queue", "program"}, more...)
	}
	return []route{
		{method: http.MethodGet, path: "/v1/stats", allow: readers, query: selecting("step", "group_by", "members"), handle: s.getStats},
		{method: http.MethodGet, path: "/v1/failures", allow: readers, query: selecting("limit", "cursor"), handle: s.listFailures},
		{method: http.MethodGet, path: "/v1/scopes", allow: readers, query: []string{"tenant_id", "limit", "cursor"}, handle: s.listScopes},
	}
}

// selection reads what a question about statistics is about. Its scope defaults to the caller's, and must be within it.
func (c *call) selection() (stats.Selection, error) {
	f, err := c.filterFields()
	if err != nil {
		return stats.Selection{}, err
	}
	scope := tasks.Scope{TenantID: cmp.Or(f.TenantID, c.grant.TenantID), Namespace: cmp.Or(f.Namespace, c.grant.Namespace)}
	switch {
	case scope.Namespace != "" && scope.TenantID == "":
		err = task.ErrInvalidInput.Problemf("a namespace needs its tenant: give both tenant_id and namespace")
	case strings.Contains(f.Program, "@"):
		err = task.ErrInvalidInput.Problemf("program: statistics are kept by a program's id, so leave out the version")
	default:
		err = c.requireScope(scope.TenantID, scope.Namespace)
	}
	return stats.Selection{Scope: scope, Queue: f.Queue, Program: f.Program, Since: f.Since, Until: f.Until}, err
}

func (s *server) getStats(c *call) (_ reply, err error) {
	q := stats.TrendQuery{GroupBy: task.GroupBy(c.query.Get("group_by")), Members: c.query.Get("members") == "true"}
	if q.Selection, err = c.selection(); err != nil {
		return reply{}, err
	}
	step := c.query.Get("step")
	q.Step, _ = time.ParseDuration(step) // A malformed one gives zero.
	switch groupings := []task.GroupBy{task.ByQueue, task.ByProgram, task.ByTenant}; {
	case c.query.Has("step") && (q.Step < time.Minute || q.Step > maxStep || q.Step%time.Minute != 0):
		return reply{}, task.ErrInvalidInput.Problemf(
			"step must be whole minutes from 1m to %dh, such as 5m or 1h, not %.64q", maxStep/time.Hour, step)
	case c.query.Has("group_by") && !slices.Contains(groupings, q.GroupBy):
		return reply{}, task.ErrInvalidInput.Problemf("group_by must be one of %v, not %.64q", groupings, q.GroupBy)
	case c.query.Has("members") && !q.Members && c.query.Get("members") != "false":
		return reply{}, task.ErrInvalidInput.Problemf("members must be true or false, not %.64q", c.query.Get("members"))
	}
	found, err := s.Stats.Trends(c.ctx, q)
	return reply{http.StatusOK, &found}, err
}

func (s *server) listFailures(c *call) (reply, error) {
	selection, err := c.selection()
	paging, pagingErr := c.paging()
	if err = cmp.Or(err, pagingErr); err != nil {
		return reply{}, err
	}
	page, err := s.Stats.Failures(c.ctx, selection, paging)
	return reply{http.StatusOK, &page}, err
}

func (s *server) listScopes(c *call) (reply, error) {
	selection, err := c.selection()
	paging, pagingErr := c.paging()
	if err = cmp.Or(err, pagingErr); err == nil {
		err = s.Stats.Require(c.ctx, "lists of scopes")
	}
	if err != nil {
		return reply{}, err
	}
	page, err := s.Stats.Scopes.List(c.ctx, selection.Scope, paging)
	return reply{http.StatusOK, &page}, err
}
