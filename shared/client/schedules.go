package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"net/url"

	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const schedulesPath = "/v1/schedules"

// PutSchedule creates a schedule or replaces its definition. The same definition again changes nothing, and a pause stays.
func (c *Client) PutSchedule(ctx context.Context, id task.ScheduleID, spec task.ScheduleSpec) (s task.Schedule, created bool, err error) {
	s, r, err := fetch(ctx, c, putSchedule(id, spec), isSchedule)
	return s, err == nil && r.status == http.StatusCreated, err
}

// CheckSchedule returns the error that PutSchedule would be refused with, or nil. It stores nothing.
func (c *Client) CheckSchedule(ctx context.Context, id task.ScheduleID, spec task.ScheduleSpec) error {
	check := putSchedule(id, spec)
	check.query.Set("dry_run", "true")
	_, err := c.send(ctx, check)
	return err
}

func putSchedule(id task.ScheduleID, spec task.ScheduleSpec) call {
	put := post("", spec)
	put.method = http.MethodPut
	return put.ofSchedule(id)
}

// Schedule returns a schedule with its next times and its latest tasks.
func (c *Client) Schedule(ctx context.Context, id task.ScheduleID) (task.Schedule, error) {
	return c.fetchSchedule(ctx, id, get("", nil))
}

// ScheduleFilter selects schedules. Fields that are empty match all that the token may see.
type ScheduleFilter struct {
	TenantID, Namespace string
	// ProgramID is the id of the program that the schedule starts, at any version.
	ProgramID string
	// Project is the name of the project file that made the schedule.
	Project string
}

// Schedules yields the schedules that match, newest first and without their tasks' data.
func (c *Client) Schedules(ctx context.Context, filter ScheduleFilter) iter.Seq2[task.Schedule, error] {
	query := url.Values{}
	setQuery(query, "tenant_id", filter.TenantID)
	setQuery(query, "namespace", filter.Namespace)
	setQuery(query, "program", filter.ProgramID)
	setQuery(query, "project", filter.Project)
	return each[task.Schedule](ctx, c, get(schedulesPath, query))
}

// DeleteSchedule removes a schedule. The tasks that it has started go on. Repeating it is safe.
func (c *Client) DeleteSchedule(ctx context.Context, id task.ScheduleID) error {
	_, err := c.send(ctx, call{method: http.MethodDelete}.ofSchedule(id))
	return err
}

// PauseSchedule stops a schedule's ticks. Those that fall in the pause never run, unless they are backfilled.
func (c *Client) PauseSchedule(ctx context.Context, id task.ScheduleID) (task.Schedule, error) {
	return c.fetchSchedule(ctx, id, call{method: http.MethodPost, path: "/pause"})
}

// ResumeSchedule ends a pause. The schedule goes on from its next tick.
func (c *Client) ResumeSchedule(ctx context.Context, id task.ScheduleID) (task.Schedule, error) {
	return c.fetchSchedule(ctx, id, call{method: http.MethodPost, path: "/resume"})
}

// RunSchedule starts the schedule's task now, even during a pause and whatever its overlap policy, and returns
// the task. Calls with the same idempotencyKey start one task. If it is empty, each call starts a new one.
func (c *Client) RunSchedule(ctx context.Context, id task.ScheduleID, idempotencyKey string) (task.Task, error) {
	run := call{method: http.MethodPost, path: "/run"}.withKey(cmp.Or(idempotencyKey, rand.Text()))
	t, _, err := fetch(ctx, c, run.ofSchedule(id), isTask)
	return t, err
}

// BackfillSchedule starts the tasks of up to 1,000 past ticks. A tick that has a task already gets no second one.
func (c *Client) BackfillSchedule(ctx context.Context, id task.ScheduleID, span task.Backfill) (task.Backfilled, error) {
	result, _, err := fetch[task.Backfilled](ctx, c, post("/backfill", span).ofSchedule(id), nil)
	return result, err
}

// UpgradeSchedule moves a schedule to another version of its program, and changes nothing
// else. It is a conflict if the schedule starts a program with another id.
func (c *Client) UpgradeSchedule(ctx context.Context, id task.ScheduleID, program task.Program) (task.Schedule, error) {
	return c.fetchSchedule(ctx, id, post("/upgrade", program))
}

// ofSchedule puts the call's path under that of one schedule. It checks the name, since other text in a path could name another route.
func (c call) ofSchedule(id task.ScheduleID) call {
	if err := field.ScheduleName(id.Name); err != nil {
		c.err = task.ErrInvalidInput.Problemf("%v", err)
	}
	c.path, c.query = schedulesPath+"/"+id.Name+c.path, url.Values{"tenant_id": {id.TenantID}, "namespace": {id.Namespace}}
	return c
}

func (c *Client) fetchSchedule(ctx context.Context, id task.ScheduleID, target call) (task.Schedule, error) {
	s, _, err := fetch(ctx, c, target.ofSchedule(id), isSchedule)
	return s, err
}

func isSchedule(s task.Schedule) bool { return s.Name != "" }
