package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// minWaitPeriod keeps a waiting loop from spinning if the service answers long
// polls at once, as it does while it stops.
const minWaitPeriod = 250 * time.Millisecond

// pollBackoff spaces the requests of a Wait that gets no slot for a long poll.
var pollBackoff = backoff.Policy{First: 10 * time.Millisecond, Max: 5 * time.Second}

// longPoll returns the query that asks the service to keep a request open for wait. If none of
// Options.MaxWaits slots comes free within patience, the query is empty and the service answers
// at once. Call release after the request.
func (c *Client) longPoll(ctx context.Context, wait, patience time.Duration) (query url.Values, release func()) {
	if wait > 0 {
		select {
		case c.waitSlots <- struct{}{}:
			return url.Values{"wait": {min(wait, request.MaxWait).String()}}, func() { <-c.waitSlots }
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	return url.Values{}, func() {}
}

// Wait returns a task once it has ended, in whatever state. Only ctx limits how
// long that takes.
func (c *Client) Wait(ctx context.Context, id string) (task.Task, error) {
	for polls := 1; ; polls++ {
		query, release := c.longPoll(ctx, request.MaxWait, pollBackoff.Jittered(polls))
		asked := time.Now()
		t, err := c.fetchTask(ctx, id, get("", query))
		release()
		if err != nil || t.State.Ended() {
			return t, err
		}
		if err := backoff.Sleep(ctx, minWaitPeriod-time.Since(asked)); err != nil {
			return task.Task{}, err
		}
	}
}

// Result waits for a task and decodes its result with encoding/json. A number
// that lands in an interface becomes a json.Number, so no digit is lost. If the task
// failed, was cancelled or has lost its stored result, the error wraps its *task.Failure.
func Result[T any](ctx context.Context, c *Client, id string) (T, error) {
	var result, zero T
	t, err := c.Wait(ctx, id)
	if err != nil {
		return zero, err
	}
	if t.Error == nil {
		t.Error = &task.Failure{Code: task.FailureCode(t.State), Message: "no reason was recorded"}
	}
	switch {
	case t.State != task.Succeeded:
		return zero, fmt.Errorf("task %s did not succeed: %w", id, t.Error)
	case slices.Contains(t.MissingPayloads, "result"):
		return zero, fmt.Errorf("task %s succeeded, but its result is lost: %w", id, t.Error)
	case len(t.Result) == 0: // a task that is only a fan-out has no result of its own
		return zero, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(t.Result))
	decoder.UseNumber()
	if err := decoder.Decode(&result); err != nil {
		return zero, fmt.Errorf("the result of task %s does not fit %T: %w", id, zero, err)
	}
	return result, nil
}
