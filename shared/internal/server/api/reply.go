package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

const (
	// maxReplyBytes is what fits Lambda's 6 MiB after base64, less room for headers.
	maxReplyBytes = 6<<20/4*3 - 16<<10
	// maxEchoBytes bounds each text of a problem, since it may quote the caller's input.
	maxEchoBytes = 1024
	// maxPooledBytes keeps one large reply from holding its memory in the pool.
	maxPooledBytes    = 64 << 10
	retryAfterSeconds = "1"
)

// errBug marks an error that would happen again if the request were repeated. It is answered with 500 and not 503.
var errBug = errors.New("bug")

// replyOptions copy payloads as they are: they were checked when they came in.
var replyOptions = json.JoinOptions(
	jsontext.PreserveRawStrings(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// reply is a handler's success.
type reply struct {
	status int
	// value is written as JSON, unless it is a file. Nil means no body.
	value any
}

// replayed wraps a reply to add the header Idempotent-Replayed, on routes where a repeated request gets the same status as the first.
type replayed reply

// write sends the reply, or sends nothing and returns an error.
func (r reply) write(w http.ResponseWriter) error {
	switch value := r.value.(type) {
	case nil:
		w.WriteHeader(r.status)
	case replayed:
		w.Header().Set("Idempotent-Replayed", "true")
		return reply(value).write(w)
	case file:
		value.write(w)
	default:
		return writeJSON(w, r.status, "application/json", value)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, contentType string, value any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= maxPooledBytes {
			buffer.Reset()
			buffers.Put(buffer)
		}
	}()
	if err := json.MarshalWrite(buffer, value, replyOptions); err != nil {
		return fmt.Errorf("%w: encoding a reply: %w", errBug, err)
	}
	if buffer.Len() > maxReplyBytes {
		return fmt.Errorf("%w: a reply of %d bytes is over the limit of %d", errBug, buffer.Len(), maxReplyBytes)
	}
	buffer.WriteByte('\n')
	writeBody(w, status, contentType, buffer.Bytes())
	return nil
}

func writeBody(w http.ResponseWriter, status int, contentType string, body []byte) {
	header := w.Header()
	header["Content-Type"] = []string{contentType}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	header["Cache-Control"] = []string{"no-store"}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only if the caller has gone.
}

func writeProblem(w http.ResponseWriter, problem *task.Problem) {
	switch problem.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfterSeconds)
	}
	_ = writeJSON(w, problem.Status, "application/problem+json", clipProblem(problem)) // A few short strings always encode.
}

// problemFor turns an error into the reply. A task.Problem is sent as it is. The text of any other error
// may name tables and accounts, so it goes to the log and not to the caller.
func (s *server) problemFor(ctx context.Context, operation string, err error) *task.Problem {
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		return problem
	}
	if errors.Is(err, port.ErrThrottled) {
		s.Log.WarnContext(ctx, "request throttled", "request", operation, "error", err)
		return task.ErrThrottled.Problemf("the service is over its capacity; repeat the request after a pause")
	}
	if hungUp := errors.Is(ctx.Err(), context.Canceled) && errors.Is(err, context.Canceled); !hungUp {
		s.Log.ErrorContext(ctx, "request failed", "request", operation, "error", err)
	}
	if errors.Is(err, errBug) {
		return task.ErrInternal.Problemf("the service met an internal error; its log has the cause")
	}
	return task.ErrUnavailable.Problemf("the request may or may not have taken effect; repeat it. The service's log has the cause")
}

// clipProblem bounds a problem's size. A pointer is cut back to an ancestor, so that it still resolves.
func clipProblem(problem *task.Problem) *task.Problem {
	clipped := *problem
	clipped.Detail = clip(problem.Detail, maxEchoBytes)
	if len(problem.Pointer) > maxEchoBytes {
		clipped.Pointer = problem.Pointer[:max(strings.LastIndexByte(problem.Pointer[:maxEchoBytes], '/'), 0)]
	}
	return &clipped
}

// clip drops the middle of a long text: messages name their cause at either end.
func clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	const ellipsis = "…"
	half := (maxBytes - len(ellipsis)) / 2
	return strings.ToValidUTF8(text[:half]+ellipsis+text[len(text)-half:], "")
}
