package api

import (
	"net/http"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// leaseHeader lets the worker that holds a task read its members.
const leaseHeader = "Errand-Lease"

func (s *server) fanOutRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/fanouts", allow: writers, body: true, idempotent: true, handle: s.submitFanOut},
		{method: http.MethodPost, path: "/v1/fanouts/pages", allow: uploaders, body: true, handle: s.uploadItems},
		{
			method: http.MethodGet, path: "/v1/tasks/{id}/members", allow: anyToken,
			query: []string{"state", "limit", "cursor"}, handle: s.listMembers,
		},
	}
}

func (s *server) submitFanOut(c *call) (reply, error) {
	fanOut, err := request.FanOut(c.body)
	if err != nil {
		return reply{}, err
	}
	if err := c.requireScope(fanOut.TenantID, fanOut.Namespace); err != nil {
		return reply{}, err
	}
	submitted, created, err := s.Tasks.SubmitFanOut(c.ctx, c.scope(), fanOut, c.idempotencyKey)
	return reply{submitStatus(created), &submitted}, err
}

func (s *server) uploadItems(c *call) (reply, error) {
	items, err := request.Items(c.body)
	if err != nil {
		return reply{}, err
	}
	page, err := s.Tasks.UploadItems(c.ctx, c.scope(), items)
	return reply{http.StatusCreated, &page}, err
}

func (s *server) listMembers(c *call) (reply, error) {
	state, err := c.state()
	if err != nil {
		return reply{}, err
	}
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	if text := c.request.Header.Get(leaseHeader); text != "" {
		lease, err := c.lease(text)
		if err != nil {
			return reply{}, err
		}
		page, err := s.Tasks.LeaseMembers(c.ctx, lease, c.id, state, paging)
		return reply{http.StatusOK, &page}, err
	}
	if c.grant.Role == task.RoleWorker {
		return reply{}, task.ErrForbidden.Problemf("a worker reads members with the task's lease in the header %s", leaseHeader)
	}
	page, err := s.Tasks.Members(c.ctx, c.scope(), c.id, state, paging)
	return reply{http.StatusOK, &page}, err
}
