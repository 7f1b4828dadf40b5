package api

import (
	"cmp"
	"net/http"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func (s *server) hookRoutes() []route {
	const one = "/v1/hooks/{name}"
	return []route{
		{method: http.MethodGet, path: "/v1/hooks", allow: admins, query: []string{"limit", "cursor"}, handle: s.listHooks},
		{method: http.MethodPut, path: one, allow: admins, query: []string{"dry_run"}, body: true, handle: onHook(s.putHook)},
		{method: http.MethodGet, path: one, allow: admins, handle: onHook(s.getHook)},
		{method: http.MethodDelete, path: one, allow: admins, handle: onHook(s.deleteHook)},
		{method: http.MethodPost, path: one + "/rotate", allow: admins, handle: onHook(s.rotateHook)},
		{method: http.MethodPost, path: one + "/test", allow: admins, handle: onHook(s.testHook)},
		{
			method: http.MethodGet, path: one + "/deliveries", allow: admins,
			query: []string{"state", "limit", "cursor"}, handle: onHook(s.listDeliveries),
		},
	}
}

// onHook returns a handler that checks the name in the path, and passes it on.
func onHook(handle func(c *call, name string) (reply, error)) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		name := c.request.PathValue("name")
		if err := request.CheckDeclarationName("hook", name); err != nil {
			return reply{}, err
		}
		return handle(c, name)
	}
}

func (s *server) listHooks(c *call) (reply, error) {
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	page, err := s.Hooks.List(c.ctx, paging)
	return reply{http.StatusOK, &page}, err
}

func (s *server) putHook(c *call, name string) (reply, error) {
	spec, specErr := request.Hook(c.body)
	dryRun, queryErr := c.dryRun()
	if err := cmp.Or(specErr, queryErr); err != nil {
		return reply{}, err
	}
	if dryRun {
		return reply{status: http.StatusNoContent}, s.Hooks.Check(c.ctx, spec)
	}
	hook, created, err := s.Hooks.Put(c.ctx, name, spec)
	return reply{submitStatus(created), &hook}, err
}

func (c *call) dryRun() (bool, error) {
	text := c.query.Get("dry_run")
	if c.query.Has("dry_run") && text != "true" && text != "false" {
		return false, task.ErrInvalidInput.Problemf("dry_run must be true or false, not %q", text)
	}
	return text == "true", nil
}

func (s *server) getHook(c *call, name string) (reply, error) {
	hook, err := s.Hooks.Get(c.ctx, name)
	return reply{http.StatusOK, &hook}, err
}

func (s *server) deleteHook(c *call, name string) (reply, error) {
	return reply{status: http.StatusNoContent}, s.Hooks.Delete(c.ctx, name)
}

func (s *server) rotateHook(c *call, name string) (reply, error) {
	hook, err := s.Hooks.Rotate(c.ctx, name)
	return reply{http.StatusOK, &hook}, err
}

func (s *server) testHook(c *call, name string) (reply, error) {
	delivery, err := s.Hooks.Test(c.ctx, name)
	return reply{http.StatusAccepted, &delivery}, err
}

func (s *server) listDeliveries(c *call, name string) (reply, error) {
	state, stateErr := c.state()
	paging, pagingErr := c.paging()
	if err := cmp.Or(stateErr, pagingErr); err != nil {
		return reply{}, err
	}
	page, err := s.Hooks.Deliveries(c.ctx, name, state, paging)
	return reply{http.StatusOK, &page}, err
}
