package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// minWaitPeriod keeps Wait from spinning if replies are not held, as when the
// service is stopping.
const minWaitPeriod = 250 * time.Millisecond

// Get returns a task with its payloads.
func (c *Client) Get(ctx context.Context, id string) (task.Task, error) {
	get, err := taskCall(http.MethodGet, id, "")
	if err != nil {
		return task.Task{}, err
	}
	return c.fetchTask(ctx, get)
}

// Wait returns a task once it has ended, in whatever state. Only ctx limits how
// long that takes.
func (c *Client) Wait(ctx context.Context, id string) (task.Task, error) {
	get, err := taskCall(http.MethodGet, id, "")
	if err != nil {
		return task.Task{}, err
	}
	get.query = url.Values{"wait": {request.MaxWait.String()}}
	for {
		asked := time.Now()
		t, err := c.fetchTask(ctx, get)
		if err != nil || t.State.Ended() {
			return t, err
		}
		if err := pause(ctx, minWaitPeriod-time.Since(asked)); err != nil {
			return task.Task{}, err
		}
	}
}

// Result waits for a task and decodes its result with encoding/json. A number
// that lands in an interface becomes a json.Number, so no digit is lost. If the
// task failed or was cancelled, the error wraps its *task.Failure.
func Result[T any](ctx context.Context, c *Client, id string) (T, error) {
	var result, zero T
	t, err := c.Wait(ctx, id)
	if err != nil {
		return zero, err
	}
	if t.State != task.Succeeded {
		if t.Error == nil {
			t.Error = &task.Failure{Code: task.FailureCode(t.State), Message: "no reason was recorded"}
		}
		return zero, fmt.Errorf("task %s did not succeed: %w", id, t.Error)
	}
	if len(t.Result) == 0 { // a task that is only a fan-out may have none
		return zero, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(t.Result))
	decoder.UseNumber()
	if err := decoder.Decode(&result); err != nil {
		return zero, fmt.Errorf("the result of task %s does not fit %T: %w", id, zero, err)
	}
	return result, nil
}

// Cancel ends a task at once, and returns it.
func (c *Client) Cancel(ctx context.Context, id string) (task.Task, error) {
	cancel, err := taskCall(http.MethodPost, id, "/cancel")
	if err != nil {
		return task.Task{}, err
	}
	return c.fetchTask(ctx, cancel)
}

// Retry replaces the run that retry.RunID names with a new one, and returns the task.
func (c *Client) Retry(ctx context.Context, id string, retry task.Retry) (task.Task, error) {
	target, err := taskCall(http.MethodPost, id, "/retry")
	if err != nil {
		return task.Task{}, err
	}
	if target, err = post(target.path, retry); err != nil {
		return task.Task{}, err
	}
	return c.fetchTask(ctx, target)
}

// Filter selects tasks. The scope is required, except that an admin may leave it
// out when State is task.Failed. Other fields that are zero match every task.
type Filter struct {
	TenantID  string
	Namespace string
	Queue     string
	State     task.State
	// CorrelationKey is a pointer because the empty key is a key.
	CorrelationKey *string
}

// List yields the tasks that match, newest first and without their payloads.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[task.Task, error] {
	query := url.Values{}
	setQuery(query, "tenant_id", filter.TenantID)
	setQuery(query, "namespace", filter.Namespace)
	setQuery(query, "queue", filter.Queue)
	setQuery(query, "state", string(filter.State))
	if filter.CorrelationKey != nil {
		query.Set("correlation_key", *filter.CorrelationKey)
	}
	return each[task.Task](ctx, c, call{method: http.MethodGet, path: "/v1/tasks", query: query})
}

// Attempts yields a task's attempts, newest first.
func (c *Client) Attempts(ctx context.Context, id string) iter.Seq2[task.Attempt, error] {
	list, err := taskCall(http.MethodGet, id, "/attempts")
	if err != nil {
		return failed[task.Attempt](err)
	}
	return each[task.Attempt](ctx, c, list)
}

// Queues returns the queues that the token may see, with their backlogs.
func (c *Client) Queues(ctx context.Context) ([]task.QueueStats, error) {
	var queues []task.QueueStats
	for queue, err := range each[task.QueueStats](ctx, c, call{method: http.MethodGet, path: "/v1/queues"}) {
		if err != nil {
			return nil, err
		}
		queues = append(queues, queue)
	}
	return queues, nil
}

// taskCall checks the id first, since other text in a path could name another route.
func taskCall(method, id, suffix string) (call, error) {
	if !identity.IsID(id) {
		return call{}, task.ErrNotFound.Problemf("there is no task %.64q: a task's id is a UUID in lower case", id)
	}
	return call{method: method, path: "/v1/tasks/" + id + suffix}, nil
}

func (c *Client) fetchTask(ctx context.Context, target call) (task.Task, error) {
	r, err := c.send(ctx, target)
	if err != nil {
		return task.Task{}, err
	}
	return decodeTask(r)
}

// decodeTask does not take just any JSON object for a task.
func decodeTask(r reply) (task.Task, error) {
	t, err := decode[task.Task](r)
	if err == nil && t.TaskID == "" {
		return task.Task{}, r.unexpected()
	}
	return t, err
}
