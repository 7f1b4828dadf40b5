package project

import (
	"context"
	"errors"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

type schedules struct{}

func (schedules) kind() string { return "schedule" }

func (schedules) most() int { return 0 }

func (schedules) read(name string, body []byte) (declaration, error) {
	id, spec, err := request.DeclaredSchedule(name, body)
	return declaredSchedule{id, spec}, err
}

func (schedules) list(ctx context.Context, c *client.Client, project string) (found []existing, err error) {
	if project == "" {
		return nil, nil
	}
	for s, err := range c.Schedules(ctx, client.ScheduleFilter{Project: project}) {
		if err != nil {
			return nil, err
		}
		found = append(found, existing{Ref: declaredSchedule{id: s.ScheduleID}.ref(), project: s.Project})
	}
	return found, nil
}

func (schedules) remove(ctx context.Context, c *client.Client, ref Ref, _ string) error {
	return c.DeleteSchedule(ctx, task.ScheduleID{TenantID: ref.TenantID, Namespace: ref.Namespace, Name: ref.Name})
}

type declaredSchedule struct {
	id   task.ScheduleID
	spec task.ScheduleSpec
}

func (d declaredSchedule) ref() Ref {
	return Ref{Kind: schedules{}.kind(), Name: d.id.Name, TenantID: d.id.TenantID, Namespace: d.id.Namespace}
}

func (d declaredSchedule) compare(ctx context.Context, c *client.Client, project string) (comparison, error) {
	d.spec.Project = project
	result := comparison{
		want:  fieldsOf(d.spec),
		check: func(ctx context.Context) error { return c.CheckSchedule(ctx, d.id, d.spec) },
		put: func(ctx context.Context) (string, error) {
			_, _, err := c.PutSchedule(ctx, d.id, d.spec)
			return "", err
		},
	}
	have, err := c.Schedule(ctx, d.id)
	if errors.Is(err, task.ErrNotFound) {
		return result, nil
	}
	if result.have, result.project = fieldsOf(have.ScheduleSpec), have.Project; have.Paused {
		result.note = "It stays paused."
	}
	return result, err
}
