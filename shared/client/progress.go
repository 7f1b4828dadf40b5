package client

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// ReportProgress keeps a lease alive and stores how far its attempt has come. The message is cut to 256 bytes.
func (c *Client) ReportProgress(ctx context.Context, lease string, progress task.Progress) error {
	beat := request.HeartbeatBody{Lease: lease, Progress: new(request.FitProgress(progress))}
	_, _, err := fetch[struct{}](ctx, c, post("/v1/work/heartbeat", beat), nil)
	return err
}

// NextProgress returns a task once its ProgressSequence is past after, or it has ended. Only ctx limits how long that takes.
func (c *Client) NextProgress(ctx context.Context, id string, after int64) (task.Task, error) {
	for polls := 1; ; polls++ {
		query, release := c.longPoll(ctx, request.MaxWait, pollBackoff.Jittered(polls))
		query.Set("after_progress", strconv.FormatInt(after, 10))
		asked := time.Now()
		t, err := c.fetchTask(ctx, id, get("", query))
		release()
		if err != nil || t.State.Ended() || t.ProgressSequence > after {
			return t, err
		}
		if err := backoff.Sleep(ctx, minWaitPeriod-time.Since(asked)); err != nil {
			return task.Task{}, err
		}
	}
}

// Follow yields a task as it is now, again at each change of its progress, and last when it has ended. An error ends it.
func (c *Client) Follow(ctx context.Context, id string) iter.Seq2[task.Task, error] {
	return func(yield func(task.Task, error) bool) {
		t, err := c.Get(ctx, id)
		for yield(t, err) && err == nil && !t.State.Ended() {
			t, err = c.NextProgress(ctx, id, t.ProgressSequence)
		}
	}
}
