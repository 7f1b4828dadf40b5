package api

import (
	"net/http"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
)

func (s *server) fanOutRoutes() []route {
	return []route{
		{
			method: http.MethodPost, path: "/v1/fanouts", allow: writers,
			query: []string{"priority"}, body: true, idempotent: true, handle: s.submitFanOut,
		},
		{method: http.MethodPost, path: "/v1/fanouts/pages", allow: uploaders, body: true, handle: s.uploadItems},
		{
			method: http.MethodGet, path: "/v1/tasks/{id}/members", allow: anyToken,
			query: []string{"state", "step", "limit", "cursor"}, handle: s.listMembers,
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
	priority, err := c.priority()
	if err != nil {
		return reply{}, err
	}
	options := tasks.Options{IdempotencyKey: c.idempotencyKey, Priority: priority}
	submitted, created, err := s.Tasks.SubmitFanOutWith(c.ctx, c.scope(), fanOut, options)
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
	step, err := c.name("step")
	if err != nil {
		return reply{}, err
	}
	filter := tasks.MemberFilter{State: state, Step: step}
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	lease, err := c.headerLease()
	if err != nil {
		return reply{}, err
	}
	if lease != nil {
		page, err := s.Tasks.LeaseMembers(c.ctx, *lease, c.id, filter, paging)
		return reply{http.StatusOK, &page}, err
	}
	page, err := s.Tasks.Members(c.ctx, c.scope(), c.id, filter, paging)
	return reply{http.StatusOK, &page}, err
}
