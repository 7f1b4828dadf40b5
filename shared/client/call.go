package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// tryTimeout ends a try on a dead connection. It leaves room for a held
	// reply and for a gateway's own limit of 30 seconds.
	tryTimeout = time.Minute
	// maxReplyBytes is far over any reply of Errand's.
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
}

type reply struct {
	url    string
	status int
	header http.Header
	body   []byte
}

// post makes a call whose body is value. Unlike encoding/json, the encoder
// refuses invalid UTF-8 instead of replacing it.
func post[T any](path string, value T) (call, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return call{}, task.ErrInvalidInput.Problemf("%v", err)
	}
	return call{method: http.MethodPost, path: path, body: body}, nil
}

// decode reads a reply, and ignores members that a later release has added.
func decode[T any](r reply) (T, error) {
	var value, zero T
	if err := json.Unmarshal(r.body, &value); err != nil {
		return zero, fmt.Errorf("%w (%w)", r.unexpected(), err)
	}
	return value, nil
}

// fetch sends a call and decodes its reply.
func fetch[T any](ctx context.Context, c *Client, request call) (T, error) {
	r, err := c.send(ctx, request)
	if err != nil {
		var zero T
		return zero, err
	}
	return decode[T](r)
}

// fetchPage does not take just any JSON object for the end of a list.
func fetchPage[T any](ctx context.Context, c *Client, list call) (request.Page[T], error) {
	r, err := c.send(ctx, list)
	if err != nil {
		return request.Page[T]{}, err
	}
	page, err := decode[request.Page[T]](r)
	if err == nil && page.Items == nil {
		err = r.unexpected()
	}
	return page, err
}

// each yields the items of a list, fetching a page when it is needed. An error ends it.
func each[T any](ctx context.Context, c *Client, request call) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		next := request
		next.query = url.Values{}
		maps.Copy(next.query, request.query)
		for {
			page, err := fetchPage[T](ctx, c, next)
			if err != nil {
				failed[T](err)(yield)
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

// failed yields only an error.
func failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		yield(zero, err)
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
