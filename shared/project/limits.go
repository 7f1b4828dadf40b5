package project

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxDeclared is how many limits a deployment may have, and how many hooks.
const maxDeclared = 100

type limits struct{}

func (limits) kind() string { return "limit" }

func (limits) most() int { return maxDeclared }

func (limits) read(name string, body []byte) (declaration, error) {
	limit, err := request.Limit(body)
	return declaredLimit{name, limit}, cmp.Or(request.CheckDeclarationName("limit", name), err, refuseOwnProject(limit.Project))
}

func refuseOwnProject(project string) error {
	if project == "" {
		return nil
	}
	return task.ErrInvalidInput.Problemf("project is given once, at the top of the file").At("/project")
}

func (limits) list(ctx context.Context, c *client.Client, _ string) (found []existing, err error) {
	for limit, err := range c.Limits(ctx) {
		if err != nil {
			return nil, err
		}
		e := existing{Ref: declaredLimit{name: limit.Name}.ref(), project: limit.Project}
		if limit.Paused {
			e.keep = "It is no longer in the file, but removing it would lift its pause. Resume it, and apply again."
		}
		found = append(found, e)
	}
	return found, nil
}

func (limits) remove(ctx context.Context, c *client.Client, ref Ref, project string) error {
	return c.DeleteLimit(ctx, ref.Name, client.DeleteLimitOptions{Project: project})
}

type declaredLimit struct {
	name  string
	limit task.Limit
}

func (d declaredLimit) ref() Ref { return Ref{Kind: limits{}.kind(), Name: d.name} }

func (d declaredLimit) compare(ctx context.Context, c *client.Client, project string) (result comparison, err error) {
	d.limit.Project = project
	want := d.limit
	have, err := c.Limit(ctx, d.name)
	if err == nil {
		result.have, result.project = fieldsOf(have.Limit), have.Project
	} else if !errors.Is(err, task.ErrNotFound) {
		return result, err
	}
	if have.Paused && !reflect.DeepEqual(have.Match, want.Match) {
		return result, task.ErrConflict.Problemf("the limit is paused, and another match would lift the pause for some tasks; resume it first").
			At("/match")
	}
	if have.Paused && !want.Paused {
		want.Paused, result.note = true, "It stays paused."
		d.limit.Paused = project == "" // With a project the service keeps the pause itself, if it is still there by then.
	}
	result.want = fieldsOf(want)
	result.check = func(ctx context.Context) error { return c.CheckLimit(ctx, d.name, d.limit) }
	result.put = func(ctx context.Context) (string, error) {
		_, err := c.PutLimit(ctx, d.name, d.limit)
		return "", err
	}
	return result, nil
}
