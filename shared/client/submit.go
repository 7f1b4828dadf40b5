package client

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/task"
)

// echoBytes is the size of a submission from which the reply is asked to leave out the data.
const echoBytes = 16 << 10

// SubmitOptions changes what identifies a submission, and when it runs.
type SubmitOptions struct {
	// IdempotencyKey identifies the task within its scope, in place of its
	// content. Without one, an unchanged submission is a repeat and does not run again.
	IdempotencyKey string
	// RunAt delays the first attempt. It is part of the task's identity. A fan-out takes none.
	RunAt time.Time
	// Priority is no part of the identity, so a repeat does not change it. Members and children inherit it. Default normal.
	Priority task.Priority
}

// Submitted is the answer to a submission.
type Submitted struct {
	Task task.Task
	// Created is false for a repeat, which returns the task in its current state.
	// It is also false if the client had to resend a request that had arrived.
	Created bool
}

// Submit checks a submission and stores it durably. Repeating it is safe.
func (c *Client) Submit(ctx context.Context, submission task.SubmitTask, options SubmitOptions) (Submitted, error) {
	body, err := submission.CanonicalBytes()
	submit := call{method: http.MethodPost, path: "/v1/tasks", body: body, err: err}
	if !options.RunAt.IsZero() {
		submit.query = url.Values{"run_at": {formatTime(options.RunAt)}}
	}
	if submit = submit.withKey(options.IdempotencyKey).withPriority(options.Priority); len(body) < echoBytes {
		return c.submit(ctx, submit)
	}
	header := http.Header{"Prefer": {"return=minimal"}}
	maps.Copy(header, submit.header)
	submit.header = header
	submitted, err := c.submit(ctx, submit)
	if submitted.Created && submitted.Task.Data == nil {
		submitted.Task.Data, err = canon.Value(submission.Data, task.MaxDataBytes)
	}
	return submitted, err
}

func (c *Client) submit(ctx context.Context, submission call) (Submitted, error) {
	t, r, err := fetch(ctx, c, submission, isTask)
	return Submitted{Task: t, Created: err == nil && r.status == http.StatusCreated}, err
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
