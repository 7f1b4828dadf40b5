package client

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// PutHook declares a hook, or replaces the declaration of the one with that name. It applies within a minute.
// When a hook first gets a URL, the reply has the only copy of its Secret. If that reply is lost, call RotateHook.
func (c *Client) PutHook(ctx context.Context, name string, spec task.HookSpec) (hook task.Hook, created bool, err error) {
	hook, r, err := fetch(ctx, c, putHook(name, spec), isHook)
	return hook, r.status == http.StatusCreated, err
}

// CheckHook returns the error that PutHook would return for a wrong declaration, and changes nothing.
func (c *Client) CheckHook(ctx context.Context, name string, spec task.HookSpec) error {
	check := putHook(name, spec)
	check.query = url.Values{"dry_run": {"true"}}
	_, err := c.send(ctx, check)
	return err
}

func putHook(name string, spec task.HookSpec) call {
	put := post("", spec).underHook(name)
	put.method = http.MethodPut
	return put
}

// Hook returns one hook, without its secret.
func (c *Client) Hook(ctx context.Context, name string) (task.Hook, error) {
	hook, _, err := fetch(ctx, c, get("", nil).underHook(name), isHook)
	return hook, err
}

// Hooks yields every hook, in order of name and without its secret.
func (c *Client) Hooks(ctx context.Context) iter.Seq2[task.Hook, error] {
	return each[task.Hook](ctx, c, get("/v1/hooks", nil))
}

// DeleteHook removes a hook. Its deliveries that have not ended will fail. The error is task.ErrNotFound if there is no such hook.
func (c *Client) DeleteHook(ctx context.Context, name string) error {
	_, err := c.send(ctx, call{method: http.MethodDelete}.underHook(name))
	return err
}

// RotateHook gives a hook with a URL a new Secret, which is in this reply and nowhere else.
// For a day requests are signed with the old one too, however often the hook is rotated meanwhile.
func (c *Client) RotateHook(ctx context.Context, name string) (task.Hook, error) {
	hook, _, err := fetch(ctx, c, call{method: http.MethodPost, path: "/rotate"}.underHook(name), isHook)
	return hook, err
}

// TestHook sends an event of the type task.EventHookTest to a hook's URL or bus. It returns
// the delivery, a task with one attempt, which Wait follows to its end.
func (c *Client) TestHook(ctx context.Context, name string) (task.Task, error) {
	delivery, _, err := fetch(ctx, c, call{method: http.MethodPost, path: "/test", once: true}.underHook(name), isTask)
	return delivery, err
}

// Deliveries yields the tasks that take a hook's events to its URL or bus, newest first. An empty state stands for any.
// Get, Attempts, Cancel and Retry work on them.
func (c *Client) Deliveries(ctx context.Context, name string, state task.State) iter.Seq2[task.Task, error] {
	query := url.Values{}
	setQuery(query, "state", string(state))
	return each[task.Task](ctx, c, get("/deliveries", query).underHook(name))
}

func isHook(hook task.Hook) bool { return hook.Name != "" }

// underHook puts the call's path under that of one hook. It checks the name, since other text in a path could name another route.
func (c call) underHook(name string) call {
	c.path, c.err = "/v1/hooks/"+name+c.path, cmp.Or(c.err, request.CheckDeclarationName("hook", name))
	return c
}
