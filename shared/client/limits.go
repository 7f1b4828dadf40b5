package client

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// PutLimit declares a limit, or replaces the one with that name. It applies within a minute, also to tasks that exist.
func (c *Client) PutLimit(ctx context.Context, name string, limit task.Limit) (task.NamedLimit, error) {
	put := post("", limit)
	put.method = http.MethodPut
	return c.fetchLimit(ctx, name, put)
}

// Limit returns one limit.
func (c *Client) Limit(ctx context.Context, name string) (task.NamedLimit, error) {
	return c.fetchLimit(ctx, name, get("", nil))
}

// Limits yields every limit, in order of name.
func (c *Client) Limits(ctx context.Context) iter.Seq2[task.NamedLimit, error] {
	return each[task.NamedLimit](ctx, c, get("/v1/limits", nil))
}

// Pauses yields the paused limits that can match the token's tasks. Unlike the other calls for limits, it needs no admin.
func (c *Client) Pauses(ctx context.Context) iter.Seq2[task.NamedLimit, error] {
	return each[task.NamedLimit](ctx, c, get("/v1/pauses", nil))
}

// LimitKeys yields the keys of a limit that have tasks running or waiting, in no particular order.
func (c *Client) LimitKeys(ctx context.Context, name string) iter.Seq2[task.LimitKey, error] {
	return each[task.LimitKey](ctx, c, get("/keys", nil).underLimit(name))
}

// DeleteLimitOptions narrows DeleteLimit.
type DeleteLimitOptions struct {
	// Project, if set, makes the call fail with task.ErrConflict if the limit is another project's, or is paused.
	Project string
}

// DeleteLimit removes a limit, and the tasks that it held go on. The error is task.ErrNotFound if there is no such limit.
func (c *Client) DeleteLimit(ctx context.Context, name string, options DeleteLimitOptions) error {
	remove := call{method: http.MethodDelete, query: url.Values{}}
	setQuery(remove.query, "project", options.Project)
	_, err := c.send(ctx, remove.underLimit(name))
	return err
}

func (c *Client) fetchLimit(ctx context.Context, name string, target call) (task.NamedLimit, error) {
	limit, _, err := fetch(ctx, c, target.underLimit(name), func(limit task.NamedLimit) bool { return limit.Name != "" })
	return limit, err
}

// underLimit puts the call's path under that of one limit. It checks the name, since other text in a path could name another route.
func (c call) underLimit(name string) call {
	c.path, c.err = "/v1/limits/"+name+c.path, cmp.Or(c.err, request.CheckDeclarationName("limit", name))
	return c
}

// CheckLimit returns the error that PutLimit would, and stores nothing.
func (c *Client) CheckLimit(ctx context.Context, name string, limit task.Limit) error {
	put := post("", limit)
	put.method, put.query = http.MethodPut, url.Values{"dry_run": {"true"}}
	_, err := c.send(ctx, put.underLimit(name))
	return err
}

// ResumeLimit lifts a limit's pause. A limit that is only a pause is deleted, and any other keeps all its other fields.
func (c *Client) ResumeLimit(ctx context.Context, name string) error {
	_, err := c.send(ctx, call{method: http.MethodPost, path: "/resume"}.underLimit(name))
	return err
}

// withPriority adds the query parameter priority, unless that is empty.
func (c call) withPriority(priority task.Priority) call {
	if priority != "" {
		query := url.Values{"priority": {string(priority)}}
		maps.Copy(query, c.query)
		c.query, c.err = query, cmp.Or(c.err, request.CheckPriority(priority))
	}
	return c
}
