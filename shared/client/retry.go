package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
)

const (
	// The pauses between maxTries tries add up to between 8 and 16 seconds.
	maxTries = 9
	// maxRetryAfter is the longest Retry-After that is waited for. After a longer
	// one the caller gets the error.
	maxRetryAfter = time.Minute
)

var retryBackoff = backoff.Policy{First: 100 * time.Millisecond, Max: 5 * time.Second}

// send returns the successful reply to a call, trying again while that is safe
// and may help.
func (c *Client) send(ctx context.Context, request call) (reply, error) {
	if request.err != nil {
		return reply{}, request.err
	}
	for tries := 1; ; tries++ {
		r, err := c.try(ctx, request)
		var again bool
		switch {
		case err != nil && ctx.Err() != nil:
			return reply{}, ctx.Err()
		case err != nil:
			again, err = c.mayReconnect(request, err), c.unreachable(err)
		case r.status >= http.StatusOK && r.status < http.StatusMultipleChoices:
			return r, nil
		default:
			again, err = mayRepeat(request, r.status), r.refusal()
		}
		asked := retryAfter(r.header.Get("Retry-After"))
		if !again || tries == maxTries || asked > maxRetryAfter {
			return reply{}, err
		}
		if stopped := backoff.Sleep(ctx, asked+retryBackoff.Jittered(tries)); stopped != nil {
			return reply{}, fmt.Errorf("%w, while waiting to try again after: %w", stopped, err)
		}
	}
}

// mayReconnect reports whether to send a request again after it got no reply.
func (c *Client) mayReconnect(request call, err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && (failure.Op == "dial" || failure.Op == "proxyconnect") {
		return c.answered.Load() // nothing was sent
	}
	return !request.once
}

// mayRepeat reports whether to send a request again after it got this error status.
func mayRepeat(request call, status int) bool {
	switch status {
	case http.StatusTooManyRequests:
		return true
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return !request.once
	default:
		return false
	}
}

func (c *Client) unreachable(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper only repeats the URL
	}
	return fmt.Errorf("%w at %s (is it running, and is the URL right?): %w", ErrUnreachable, c.url, err)
}

// retryAfter reads a Retry-After header, in seconds or as a date. Anything else gives 0.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
