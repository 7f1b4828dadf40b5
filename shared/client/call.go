package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// tryTimeout ends a request on a dead connection. It is longer than the 20
	// seconds of a long poll, and than a gateway's own limit of 30 seconds.
	tryTimeout = time.Minute
	// maxReplyBytes bounds the memory for one reply. Errand's own replies are much smaller.
	maxReplyBytes = 64 << 20
)

// call is one request to the service.
type call struct {
	method string
	path   string // escaped
	query  url.Values
	header http.Header
	body   []byte
	// once marks a request that would act twice if it arrived twice. It is only
	// sent again when it is known to have done nothing.
	once bool
	// err is a fault that was found while the call was built. send returns it and sends nothing.
	err error
}

type reply struct {
	url    string
	status int
	header http.Header
	body   []byte
}

func get(path string, query url.Values) call {
	return call{method: http.MethodGet, path: path, query: query}
}

// post returns a call whose body is value. Unlike encoding/json, the encoder
// refuses invalid UTF-8 instead of replacing it.
func post[T any](path string, value T) call {
	body, err := json.Marshal(value)
	if err != nil {
		return call{err: task.ErrInvalidInput.Problemf("%v", err)}
	}
	return call{method: http.MethodPost, path: path, body: body}
}

// under puts the call's path under that of one task or pipeline, as noun says.
// It checks the id, since other text in a path could name another route.
func (c call) under(noun, id string) call {
	if !identity.IsID(id) {
		c.err = task.ErrNotFound.Problemf("there is no %s %.64q: a %[1]s's id is a UUID in lower case", noun, id)
	}
	c.path = "/v1/" + noun + "s/" + id + c.path
	return c
}

// withKey adds an Idempotency-Key header, unless key is empty.
func (c call) withKey(key string) call {
	if key == "" {
		return c
	}
	c.header, c.err = http.Header{"Idempotency-Key": {key}}, cmp.Or(c.err, request.CheckIdempotencyKey(key))
	if c.err == nil && strings.TrimSpace(key) != key {
		c.err = task.ErrInvalidInput.Problemf("an idempotency key must not start or end with a space, which HTTP would drop")
	}
	return c
}

// decode reads a reply, and ignores fields that a later release has added. Any JSON object would
// decode without an error, so complete checks for a field that only Errand's reply has.
func decode[T any](r reply, complete func(T) bool) (T, error) {
	var value, zero T
	if err := json.Unmarshal(r.body, &value); err != nil {
		return zero, fmt.Errorf("%w (%w)", r.unexpected(), err)
	}
	if complete != nil && !complete(value) {
		return zero, r.unexpected()
	}
	return value, nil
}

// fetch sends a call and decodes its reply. complete may be nil.
func fetch[T any](ctx context.Context, c *Client, request call, complete func(T) bool) (value T, r reply, err error) {
	if r, err = c.send(ctx, request); err == nil {
		value, err = decode(r, complete)
	}
	return value, r, err
}

// each yields the items of a list, fetching a page when it is needed. An error ends it.
func each[T any](ctx context.Context, c *Client, list call) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		next := list
		next.query = url.Values{}
		maps.Copy(next.query, list.query)
		for {
			page, _, err := fetch(ctx, c, next, func(p request.Page[T]) bool { return p.Items != nil })
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == nil {
				return
			}
			next.query.Set("cursor", *page.NextCursor)
		}
	}
}

// try sends a call once. It fails only if there is no complete reply.
func (c *Client) try(ctx context.Context, request call) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, request.method, c.url+request.path, bytes.NewReader(request.body))
	if err != nil {
		return reply{}, err
	}
	outgoing.URL.RawQuery = request.query.Encode()
	maps.Copy(outgoing.Header, request.header)
	addTraceparent(outgoing)
	if request.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	c.answered.Store(true)
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return reply{url: c.url, status: response.StatusCode, header: response.Header, body: body}, err
}

// setQuery sets a parameter unless its value is empty.
func setQuery(query url.Values, name, value string) {
	if value != "" {
		query.Set(name, value)
	}
}
