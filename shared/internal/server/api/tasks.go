package api

import (
	"net/http"
	"strings"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func (s *server) taskRoutes() []route {
	return []route{
		{
			method: http.MethodPost, path: "/v1/tasks", allow: writers,
			query: []string{"run_at", "priority"}, body: true, idempotent: true, handle: s.submitTask,
		},
		{method: http.MethodPost, path: "/v1/tasks/batch", allow: writers, body: true, handle: s.submitTasks},
		{
			method: http.MethodGet, path: "/v1/tasks", allow: readers,
			query:  append([]string{"limit", "cursor"}, request.FilterFields...),
			handle: s.listTasks,
		},
		{method: http.MethodGet, path: "/v1/tasks/{id}", allow: readers, query: []string{"wait", "after_progress"}, handle: s.getTask},
		{
			method: http.MethodGet, path: "/v1/tasks/{id}/attempts", allow: readers,
			query: []string{"limit", "cursor"}, handle: s.listAttempts,
		},
		{method: http.MethodPost, path: "/v1/tasks/{id}/cancel", allow: writers, handle: s.cancelTask},
		{method: http.MethodPost, path: "/v1/tasks/{id}/retry", allow: writers, body: true, handle: s.retryTask},
	}
}

func (s *server) submitTask(c *call) (reply, error) {
	priority, err := c.priority()
	if err != nil {
		return reply{}, err
	}
	options := tasks.Options{IdempotencyKey: c.idempotencyKey, Priority: priority}
	if c.query.Has("run_at") {
		runAt, err := request.Time(c.query.Get("run_at"))
		if err != nil {
			return reply{}, inputError("run_at", err)
		}
		options.RunAt = runAt
	}
	var submission task.SubmitTask
	if err := submission.Decode(c.body); err != nil {
		return reply{}, err
	}
	if err := c.requireScope(submission.TenantID, submission.Namespace); err != nil {
		return reply{}, err
	}
	submitted, created, err := s.Tasks.Submit(c.ctx, &submission, options)
	if created && strings.Contains(c.request.Header.Get("Prefer"), "return=minimal") {
		submitted.Data = nil // The caller has it.
	}
	return reply{submitStatus(created), &submitted}, err
}

func submitStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (s *server) getTask(c *call) (reply, error) {
	if c.query.Has("after_progress") {
		return s.nextProgress(c)
	}
	wait, err := c.wait()
	if err != nil {
		return reply{}, err
	}
	found, err := s.Tasks.Get(c.ctx, c.scope(), c.id, wait)
	return reply{http.StatusOK, &found}, err
}

func (s *server) listAttempts(c *call) (reply, error) {
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	page, err := s.Tasks.Attempts(c.ctx, c.scope(), c.id, paging)
	return reply{http.StatusOK, &page}, err
}

func (s *server) cancelTask(c *call) (reply, error) {
	cancelled, err := s.Tasks.Cancel(c.ctx, c.scope(), c.id)
	return reply{http.StatusOK, &cancelled}, err
}

func (s *server) retryTask(c *call) (reply, error) {
	retry, err := request.Retry(c.body)
	if err != nil {
		return reply{}, err
	}
	retried, err := s.Tasks.Retry(c.ctx, c.scope(), c.id, retry)
	return reply{http.StatusOK, &retried}, err
}
