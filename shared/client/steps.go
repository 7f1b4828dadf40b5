package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// stepsPerPage is the most that the service allows.
const stepsPerPage = "1000"

// SignalOptions says how a signal is recognised if it is sent again.
type SignalOptions struct {
	// IdempotencyKey names the signal within its task: a repeat with the same key is not
	// delivered again. Without one, each call of Signal delivers a signal of its own.
	IdempotencyKey string
}

// Signal gives a task a signal, which may come before the step that waits for it.
// It fails with task.ErrConflict if the task has ended.
func (c *Client) Signal(ctx context.Context, id string, signal task.Signal, options SignalOptions) error {
	send := post("/signals", signal).under("task", id).withKey(options.IdempotencyKey)
	// A key of the client's own would make resending safe too, but the service keeps a record of every key.
	send.once = options.IdempotencyKey == ""
	_, _, err := fetch[struct{}](ctx, c, send, nil)
	return err
}

// FindByKey returns the task that was submitted with an idempotency key, without its payloads.
// It fails with task.ErrNotFound if the scope has none.
func (c *Client) FindByKey(ctx context.Context, tenantID, namespace, key string) (task.Task, error) {
	query := url.Values{"idempotency_key": {key}}
	setQuery(query, "tenant_id", tenantID)
	setQuery(query, "namespace", namespace)
	for found, err := range each[task.Task](ctx, c, get("/v1/tasks", query)) {
		return found, err
	}
	return task.Task{}, task.ErrNotFound.Problemf("no task of the tenant %q and the namespace %q has the idempotency key %q",
		tenantID, namespace, key)
}

// Undo runs the undos that a failed task holds, and returns the task. Afterwards the task can only be retried afresh.
func (c *Client) Undo(ctx context.Context, id string) (task.Task, error) {
	return c.fetchTask(ctx, id, call{method: http.MethodPost, path: "/undo"})
}

// StepOptions is for a worker that reads the steps of the task it runs. Others pass the zero value.
type StepOptions struct {
	// Lease is the lease of the worker's claim.
	Lease string
	// Cursor is the claim's StepsCursor, which leaves out the steps that came with the claim.
	Cursor string
}

// Steps yields the steps of a task's current run, oldest first.
func (c *Client) Steps(ctx context.Context, id string, options StepOptions) iter.Seq2[task.Step, error] {
	list := get("/steps", url.Values{"limit": {stepsPerPage}}).under("task", id).withLease(options.Lease)
	setQuery(list.query, "cursor", options.Cursor)
	return each[task.Step](ctx, c, list)
}

// StoreSteps stores up to 100 steps under a lease, and returns each as it is stored. The first
// entry under a name stands, so repeating it is safe. Package worker does this for you.
func (c *Client) StoreSteps(ctx context.Context, lease string, entries []task.StepEntry) ([]task.Step, error) {
	checked, err := request.CheckSteps(withoutStepItems(entries))
	if err == nil {
		err = c.attachStepItems(ctx, checked, entries, "/steps")
	}
	if err != nil {
		return nil, err
	}
	complete := func(r request.StepsReply) bool { return len(r.Steps) == len(entries) }
	stored, _, err := fetch(ctx, c, post("/v1/work/steps", request.StepsBody{Lease: lease, Steps: checked}), complete)
	return stored.Steps, err
}

// withoutStepItems returns a copy of entries in which withoutItems has been applied to each fan-out.
func withoutStepItems(entries []task.StepEntry) []task.StepEntry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if entry.FanOut != nil {
			entries[i].FanOut = new(withoutItems(*entry.FanOut, len(entry.FanOut.Items) > 0))
		}
	}
	return entries
}

// attachStepItems gives the fan-outs in checked the items that they have in original. pointer is where the entries lie in the request.
func (c *Client) attachStepItems(ctx context.Context, checked, original []task.StepEntry, pointer string) error {
	for i, entry := range original {
		if entry.FanOut == nil {
			continue
		}
		if err := c.attachItems(ctx, checked[i].FanOut, itemsOf(entry.FanOut.Items), pointer+"/"+strconv.Itoa(i)+"/fan_out"); err != nil {
			return err
		}
	}
	return nil
}

// withLease lets a worker read the task whose lease it holds. An empty lease adds nothing.
func (c call) withLease(lease string) call {
	if lease != "" {
		c.header = http.Header{"Errand-Lease": {lease}}
	}
	return c
}
