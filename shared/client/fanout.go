package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

// itemSeq yields the items of a fan-out.
type itemSeq = iter.Seq2[json.RawMessage, error]

// SubmitFanOut starts a task that runs one program on every item. All the items
// are checked before anything is sent; those that do not fit one request are
// uploaded in pages. Repeating it is safe.
func (c *Client) SubmitFanOut(ctx context.Context, fanOut task.SubmitFanOut, options SubmitOptions) (Submitted, error) {
	return c.submitFanOut(ctx, fanOut, itemsOf(fanOut.Items), len(fanOut.Items) > 0, options)
}

// SubmitFanOutFrom is SubmitFanOut for items that need not all be in memory, in place of
// fanOut.Items. It ranges over items twice, first to check them and then to send them, and
// keeps no item after the next is yielded. An error from items ends the call and starts nothing.
func (c *Client) SubmitFanOutFrom(
	ctx context.Context, fanOut task.SubmitFanOut, items iter.Seq2[json.RawMessage, error], options SubmitOptions,
) (Submitted, error) {
	if len(fanOut.Items) > 0 {
		return Submitted{}, task.ErrInvalidInput.Problemf("give the items in the fan-out or as an iterator, not both").At("/items")
	}
	return c.submitFanOut(ctx, fanOut, items, true, options)
}

func (c *Client) submitFanOut(
	ctx context.Context, s task.SubmitFanOut, items itemSeq, hasItems bool, options SubmitOptions,
) (Submitted, error) {
	if !options.RunAt.IsZero() {
		return Submitted{}, task.ErrInvalidInput.Problemf("a fan-out starts at once, so it takes no RunAt")
	}
	s.FanOut = withoutItems(s.FanOut, hasItems)
	if err := cmp.Or(call{}.withKey(options.IdempotencyKey).withPriority(options.Priority).err, request.CheckFanOut(&s)); err != nil {
		return Submitted{}, err
	}
	if err := c.attachItems(ctx, &s.FanOut, items, ""); err != nil {
		return Submitted{}, err
	}
	return c.submit(ctx, post("/v1/fanouts", s).withKey(options.IdempotencyKey).withPriority(options.Priority))
}

// withoutItems puts one placeholder in place of a fan-out's items, so that checking its other fields copies no item.
func withoutItems(fanOut task.FanOut, hasItems bool) task.FanOut {
	if hasItems {
		fanOut.Items = []json.RawMessage{[]byte("null")}
	}
	return fanOut
}

func itemsOf(items []json.RawMessage) itemSeq {
	return func(yield func(json.RawMessage, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// attachItems checks all the items, and then puts them in fanOut.Items or, if they do not fit one
// request, uploads them and sets fanOut.Pages. It holds one page in memory at a time.
// pointer is where the fan-out lies in the request, for the refusal of an item.
func (c *Client) attachItems(ctx context.Context, fanOut *task.FanOut, items itemSeq, pointer string) error {
	size := 0
	fanOut.Items = nil
	err := eachCanonical(items, pointer, func(item json.RawMessage) error {
		if size += len(item) + len(","); size <= maxInlineBytes {
			fanOut.Items = append(fanOut.Items, bytes.Clone(item))
		}
		return ctx.Err()
	})
	if err != nil || size <= maxInlineBytes {
		return err
	}
	fanOut.Items = nil
	pending := itemList{body: make([]byte, 0, task.MaxBodyBytes)}
	// Equal pages are uploaded one by one too, since a fan-out may name each page only once.
	upload := func() error {
		page, _, err := fetch[request.ItemsPage](ctx, c, call{method: http.MethodPost, path: "/v1/fanouts/pages", body: pending.take()}, nil)
		fanOut.Pages = append(fanOut.Pages, page.Page)
		return err
	}
	err = eachCanonical(items, pointer, func(item json.RawMessage) error {
		if !pending.fits(item) {
			if err := upload(); err != nil {
				return err
			}
		}
		pending.add(item)
		size -= len(item) + len(",")
		return nil
	})
	if err != nil {
		return err
	}
	if size != 0 {
		return errors.New("the iterator yielded other items the second time; it must start again each time that it is ranged over")
	}
	return upload()
}

// eachCanonical checks each item and calls use with its canonical form, which use must not keep.
func eachCanonical(items itemSeq, pointer string, use func(json.RawMessage) error) error {
	var checker request.ItemChecker
	for item, err := range items {
		if err != nil {
			return err
		}
		if item, err = checker.Next(item); err != nil {
			return at(pointer, err)
		}
		if err := use(item); err != nil {
			return err
		}
	}
	return nil
}

// MemberOptions narrows a list of members.
type MemberOptions struct {
	// State, if set, leaves out the members in any other state.
	State task.State
	// Lease lets the worker that holds the task's lease read its members.
	Lease string
	// Step, if set, names the step whose fan-out to read, in place of the task's latest.
	Step string
}

// Members yields the members of a task's latest fan-out, in order.
func (c *Client) Members(ctx context.Context, id string, options MemberOptions) iter.Seq2[task.Member, error] {
	list := get("/members", url.Values{"limit": {membersPerPage}}).under("task", id).withLease(options.Lease)
	setQuery(list.query, "state", string(options.State))
	setQuery(list.query, "step", options.Step)
	return each[task.Member](ctx, c, list)
}
