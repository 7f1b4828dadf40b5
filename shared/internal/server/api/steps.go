package api

import (
	"net/http"

	"github.com/errand/errand/shared/internal/wire/request"
)

func (s *server) stepRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/work/steps", allow: workers, body: true, handle: s.storeSteps},
		{method: http.MethodGet, path: "/v1/tasks/{id}/steps", allow: anyToken, query: []string{"limit", "cursor"}, handle: s.listSteps},
		{method: http.MethodPost, path: "/v1/tasks/{id}/signals", allow: writers, body: true, idempotent: true, handle: s.sendSignal},
		{method: http.MethodPost, path: "/v1/tasks/{id}/undo", allow: writers, handle: s.undoTask},
	}
}

func (s *server) storeSteps(c *call) (reply, error) {
	body, err := request.Steps(c.body)
	if err != nil {
		return reply{}, err
	}
	lease, err := c.lease(body.Lease)
	if err != nil {
		return reply{}, err
	}
	steps, err := s.Tasks.StoreSteps(c.ctx, lease, body.Steps)
	return reply{http.StatusOK, &request.StepsReply{Steps: steps}}, err
}

func (s *server) listSteps(c *call) (reply, error) {
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	lease, err := c.headerLease()
	if err != nil {
		return reply{}, err
	}
	if lease != nil {
		page, err := s.Tasks.LeaseSteps(c.ctx, *lease, c.id, paging)
		return reply{http.StatusOK, &page}, err
	}
	page, err := s.Tasks.Steps(c.ctx, c.scope(), c.id, paging)
	return reply{http.StatusOK, &page}, err
}

func (s *server) sendSignal(c *call) (reply, error) {
	signal, err := request.Signal(c.body)
	if err != nil {
		return reply{}, err
	}
	return reply{http.StatusAccepted, struct{}{}}, s.Tasks.Signal(c.ctx, c.scope(), c.id, signal, c.idempotencyKey)
}

func (s *server) undoTask(c *call) (reply, error) {
	undone, err := s.Tasks.Undo(c.ctx, c.scope(), c.id)
	return reply{http.StatusOK, &undone}, err
}
