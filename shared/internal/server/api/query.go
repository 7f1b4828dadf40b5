package api

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// inputError names the parameter or header whose check failed. Nil stays nil.
func inputError(subject string, err error) error {
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		return task.ErrInvalidInput.Problemf("%s: %s", subject, problem.Detail)
	}
	return task.ErrInvalidInput.Problemf("%s: %v", subject, err)
}

// paging reads limit and cursor.
func (c *call) paging() (tasks.Paging, error) {
	paging := tasks.Paging{Cursor: c.query.Get("cursor")}
	if !c.query.Has("limit") {
		return paging, nil
	}
	text := c.query.Get("limit")
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > tasks.MaxPageLimit {
		return paging, task.ErrInvalidInput.Problemf("limit must be a whole number from 1 to %d, not %q", tasks.MaxPageLimit, text)
	}
	paging.Limit = limit
	return paging, nil
}

// wait reads how long the reply may be delayed for a change. It is 0 if left out.
func (c *call) wait() (time.Duration, error) {
	if !c.query.Has("wait") {
		return 0, nil
	}
	text := c.query.Get("wait")
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > request.MaxWait {
		return 0, task.ErrInvalidInput.Problemf("wait must be a duration of at most %s, such as 5s or 500ms, not %q", request.MaxWait, text)
	}
	return wait, nil
}

// state reads the query parameter "state". It is empty if left out.
func (c *call) state() (task.State, error) {
	state := task.State(c.query.Get("state"))
	if c.query.Has("state") && !slices.Contains(request.States, state) {
		return "", task.ErrInvalidInput.Problemf("state must be one of %v, not %q", request.States, state)
	}
	return state, nil
}

// name reads a query parameter that names a tenant, a namespace or a queue. It is empty if left out.
func (c *call) name(parameter string) (string, error) {
	if !c.query.Has(parameter) {
		return "", nil
	}
	name := c.query.Get(parameter)
	return name, inputError(parameter, request.CheckName(name))
}

// listScope reads the scope that a list names, and checks that it is within the caller's.
func (c *call) listScope() (scope tasks.Scope, err error) {
	if scope.TenantID, err = c.name("tenant_id"); err != nil {
		return scope, err
	}
	if scope.Namespace, err = c.name("namespace"); err != nil {
		return scope, err
	}
	if scope.TenantID == "" || scope.Namespace == "" {
		return scope, task.ErrInvalidInput.Problemf("this list needs the query parameters tenant_id and namespace")
	}
	return scope, c.requireScope(scope.TenantID, scope.Namespace)
}
