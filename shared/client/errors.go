package client

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/task"
)

// ErrUnreachable matches the error of a request that got no complete reply.
var ErrUnreachable = errors.New("cannot reach Errand")

// excerptBytes is how much of an unexpected reply is kept.
const excerptBytes = 200

// ReplyError is a reply that is not one of Errand's. It usually comes from a
// gateway or a proxy, or from another service at a wrong URL.
type ReplyError struct {
	URL    string
	Status int
	// Body is the start of the reply.
	Body string
}

func (e *ReplyError) Error() string {
	return fmt.Sprintf("%s answered %d %s with something that is not an Errand reply; check the URL and any gateway: %q",
		e.URL, e.Status, http.StatusText(e.Status), e.Body)
}

// Unwrap returns the task.Code of a status that means the same from a gateway
// as from Errand. A gateway's 404 says nothing about a task, so it has none.
func (e *ReplyError) Unwrap() error {
	switch e.Status {
	case http.StatusTooManyRequests:
		return task.ErrThrottled
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return task.ErrUnavailable
	case http.StatusRequestEntityTooLarge:
		return task.ErrTooLarge
	default:
		return nil
	}
}

func (r reply) unexpected() error {
	return &ReplyError{URL: r.url, Status: r.status, Body: string(r.body[:min(len(r.body), excerptBytes)])}
}

// refusal returns the error that a reply other than a success stands for.
func (r reply) refusal() error {
	var problem task.Problem
	if json.Unmarshal(r.body, &problem) != nil || problem.Code == "" || problem.Status != r.status {
		return r.unexpected()
	}
	return &problem
}

// at moves a problem's pointer under prefix.
func at(prefix string, err error) error {
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		return problem.At(prefix)
	}
	return err
}
