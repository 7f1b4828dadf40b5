package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxUnusedBodyBytes is how much is read of a body on a route that takes none: enough for {} with spaces.
const maxUnusedBodyBytes = 64

// call is a request that has passed the checks of its route.
type call struct {
	ctx     context.Context
	request *http.Request
	grant   task.Grant
	// id is the path's {id}, already checked to be a lower-case UUID.
	id             string
	query          url.Values
	idempotencyKey string
	body           []byte
}

// read fills in the call, and refuses whatever the route does not take.
func (c *call) read(r *route) error {
	if c.id = c.request.PathValue("id"); c.id != "" && !identity.IsID(c.id) {
		return task.ErrNotFound.Problemf("nothing has the id %q: ids are UUIDs in lower case", c.id)
	}
	if err := c.readQuery(r.query); err != nil {
		return err
	}
	if err := c.readIdempotencyKey(r.idempotent); err != nil {
		return err
	}
	if r.body {
		return c.readBody(task.MaxBodyBytes)
	}
	if err := c.readBody(maxUnusedBodyBytes); err != nil || len(c.body) > 0 && !isEmptyObject(c.body) {
		return task.ErrInvalidInput.Problemf("this route takes no body")
	}
	return nil
}

func (c *call) readQuery(known []string) (err error) {
	if c.request.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.request.URL.RawQuery); err != nil {
		return task.ErrInvalidInput.Problemf("the query string is malformed: %v", err)
	}
	for name, values := range c.query {
		switch {
		case len(known) == 0:
			return task.ErrInvalidInput.Problemf("unknown query parameter %q; this route takes none", name)
		case !slices.Contains(known, name):
			return task.ErrInvalidInput.Problemf("unknown query parameter %q; this route takes %s", name, strings.Join(known, ", "))
		case len(values) > 1:
			return task.ErrInvalidInput.Problemf("the query parameter %s is given %d times", name, len(values))
		}
	}
	return nil
}

func (c *call) readIdempotencyKey(honoured bool) error {
	keys := c.request.Header["Idempotency-Key"]
	switch {
	case len(keys) == 0:
		return nil
	case !honoured:
		return task.ErrInvalidInput.Problemf("this route would ignore an Idempotency-Key header, so it refuses one")
	case len(keys) > 1 || isRepeated(keys[0]):
		return task.ErrInvalidInput.Problemf("the Idempotency-Key header is given more than once, or is one key repeated with commas")
	}
	c.idempotencyKey = keys[0]
	return inputError("the Idempotency-Key header", request.CheckIdempotencyKey(c.idempotencyKey))
}

// isRepeated reports a header value such as "k,k". API Gateway joins a repeated header with commas, and the
// joined text would be a new key, so the work would run twice. Other commas may be part of a real key.
func isRepeated(value string) bool {
	parts := strings.Split(strings.ReplaceAll(value, ", ", ","), ",")
	for size := 1; size <= len(parts)/2; size++ {
		if len(parts)%size == 0 && slices.Equal(parts[size:], parts[:len(parts)-size]) {
			return true
		}
	}
	return false
}

func (c *call) readBody(maxBytes int64) error {
	declared := c.request.ContentLength
	if declared > maxBytes {
		return bodyTooLarge(maxBytes)
	}
	if c.request.Body == nil || c.request.Body == http.NoBody {
		return nil
	}
	// ReadFrom wants MinRead bytes of room to see the end without growing.
	buffer := bytes.NewBuffer(make([]byte, 0, max(declared, 0)+bytes.MinRead))
	read, err := buffer.ReadFrom(io.LimitReader(c.request.Body, maxBytes+1))
	if err != nil {
		return task.ErrInvalidInput.Problemf("the body was cut short after %d bytes", read)
	}
	if read > maxBytes {
		return bodyTooLarge(maxBytes)
	}
	c.body = buffer.Bytes()
	return nil
}

func bodyTooLarge(maxBytes int64) error {
	return task.ErrTooLarge.Problemf("the body is over the limit of %d bytes", maxBytes)
}

// isEmptyObject admits the {} that some HTTP libraries send with every POST.
func isEmptyObject(body []byte) bool {
	const empty = "{}"
	value, err := canon.Value(body, len(empty))
	return err == nil && string(value) == empty
}
