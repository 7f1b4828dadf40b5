package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// SubmitOptions changes what identifies a submission, and when it runs.
type SubmitOptions struct {
	// IdempotencyKey identifies the task within its scope, in place of its
	// content. Without one, an unchanged submission is a repeat and does not run again.
	IdempotencyKey string
	// RunAt delays the first attempt. It is part of the task's identity. A fan-out takes none.
	RunAt time.Time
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
	if err != nil {
		return Submitted{}, err
	}
	header, err := keyHeader(options.IdempotencyKey)
	if err != nil {
		return Submitted{}, err
	}
	query := url.Values{}
	if !options.RunAt.IsZero() {
		query.Set("run_at", formatTime(options.RunAt))
	}
	return c.submit(ctx, call{method: http.MethodPost, path: "/v1/tasks", query: query, header: header, body: body})
}

func (c *Client) submit(ctx context.Context, submission call) (Submitted, error) {
	r, err := c.send(ctx, submission)
	if err != nil {
		return Submitted{}, err
	}
	t, err := decodeTask(r)
	return Submitted{Task: t, Created: err == nil && r.status == http.StatusCreated}, err
}

func keyHeader(key string) (http.Header, error) {
	if key == "" {
		return http.Header{}, nil
	}
	if err := request.CheckIdempotencyKey(key); err != nil {
		return nil, err
	}
	if strings.TrimSpace(key) != key {
		return nil, task.ErrInvalidInput.Problemf("an idempotency key must not start or end with a space, which HTTP would drop")
	}
	return http.Header{"Idempotency-Key": {key}}, nil
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
