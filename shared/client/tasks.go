package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/errand/errand/shared/task"
)

// Get returns a task with its payloads.
func (c *Client) Get(ctx context.Context, id string) (task.Task, error) {
	return c.fetchTask(ctx, id, get("", nil))
}

// Cancel ends a task at once, and returns it.
func (c *Client) Cancel(ctx context.Context, id string) (task.Task, error) {
	return c.fetchTask(ctx, id, call{method: http.MethodPost, path: "/cancel"})
}

// Retry replaces the run that retry.RunID names with a new one, and returns the task.
func (c *Client) Retry(ctx context.Context, id string, retry task.Retry) (task.Task, error) {
	return c.fetchTask(ctx, id, post("/retry", retry))
}

// Filter selects tasks, with the fields of task.Filter. If it has some other condition, it may
// leave out the Namespace to search a whole tenant, and an admin's may leave out the TenantID too.
type Filter task.Filter

// List yields the tasks that match, newest first and without their payloads.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[task.Task, error] {
	return each[task.Task](ctx, c, get("/v1/tasks", filter.query()))
}

// Attempts yields a task's attempts, newest first.
func (c *Client) Attempts(ctx context.Context, id string) iter.Seq2[task.Attempt, error] {
	return each[task.Attempt](ctx, c, get("/attempts", nil).under("task", id))
}

// Queues returns the queues that the token may see, with their backlogs.
func (c *Client) Queues(ctx context.Context) ([]task.QueueStats, error) {
	var queues []task.QueueStats
	for queue, err := range each[task.QueueStats](ctx, c, get("/v1/queues", nil)) {
		if err != nil {
			return nil, err
		}
		queues = append(queues, queue)
	}
	return queues, nil
}

func (c *Client) fetchTask(ctx context.Context, id string, target call) (task.Task, error) {
	t, _, err := fetch(ctx, c, target.under("task", id), isTask)
	return t, err
}

func isTask(t task.Task) bool { return t.TaskID != "" }
