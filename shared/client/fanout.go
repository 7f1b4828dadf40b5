package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxInlineBytes is how many bytes of items travel in the request itself. It
// leaves room for a checkpoint and, many times over, for the other fields.
const maxInlineBytes = task.MaxBodyBytes - 2*task.MaxCheckpointBytes

// membersPerPage is the most that the service allows, since callers usually read every member.
const membersPerPage = "1000"

// SubmitFanOut starts a task that runs one program on every item. All the items
// are checked before anything is sent; those that do not fit one request are
// uploaded in pages. Repeating it is safe.
func (c *Client) SubmitFanOut(ctx context.Context, fanOut task.SubmitFanOut, options SubmitOptions) (Submitted, error) {
	if !options.RunAt.IsZero() {
		return Submitted{}, task.ErrInvalidInput.Problemf("a fan-out starts at once, so it takes no RunAt")
	}
	header, err := keyHeader(options.IdempotencyKey)
	if err != nil {
		return Submitted{}, err
	}
	if err := request.CheckFanOut(&fanOut); err != nil {
		return Submitted{}, err
	}
	if err := c.pageIfLarge(ctx, &fanOut.FanOut); err != nil {
		return Submitted{}, err
	}
	submission, err := post("/v1/fanouts", fanOut)
	if err != nil {
		return Submitted{}, err
	}
	submission.header = header
	return c.submit(ctx, submission)
}

// pageIfLarge replaces the items of a checked fan-out with uploaded pages, if
// they do not fit one request.
func (c *Client) pageIfLarge(ctx context.Context, fanOut *task.FanOut) error {
	size := 0
	for _, item := range fanOut.Items {
		size += len(item) + len(",")
	}
	if size <= maxInlineBytes {
		return nil
	}
	var pending itemList
	var pages []string
	for index, item := range fanOut.Items {
		pending.add(item)
		if next := index + 1; next < len(fanOut.Items) && pending.fits(fanOut.Items[next]) {
			continue
		}
		// A page that is uploaded twice does no harm: the spare one expires.
		page, err := fetch[request.ItemsPage](ctx, c, call{method: http.MethodPost, path: "/v1/fanouts/pages", body: pending.take()})
		if err != nil {
			return err
		}
		pages = append(pages, page.Page)
	}
	fanOut.Items, fanOut.Pages = nil, pages
	return nil
}

// MemberOptions narrows a list of members.
type MemberOptions struct {
	// State, if set, leaves out the members in any other state.
	State task.State
	// Lease lets the worker that holds the task's lease read its members.
	Lease string
}

// Members yields the members of a task's latest fan-out, in order.
func (c *Client) Members(ctx context.Context, id string, options MemberOptions) iter.Seq2[task.Member, error] {
	list, err := taskCall(http.MethodGet, id, "/members")
	if err != nil {
		return failed[task.Member](err)
	}
	list.query = url.Values{"limit": {membersPerPage}}
	setQuery(list.query, "state", string(options.State))
	if options.Lease != "" {
		list.header = http.Header{"Errand-Lease": {options.Lease}}
	}
	return each[task.Member](ctx, c, list)
}
