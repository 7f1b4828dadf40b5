package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// The pauses between maxTries tries add up to between 8 and 16 seconds.
	maxTries     = 9
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// maxRetryAfter is the longest Retry-After that is waited for. After a longer
	// one the caller gets the error.
	maxRetryAfter = time.Minute
)

// send returns the successful reply to a call, trying again while that is safe
// and may help.
func (c *Client) send(ctx context.Context, request call) (reply, error) {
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
		if stopped := pause(ctx, asked+backoff(tries)); stopped != nil {
			return reply{}, fmt.Errorf("%w, while waiting to try again after: %w", stopped, err)
		}
	}
}

// mayReconnect decides about a try that got no reply.
func (c *Client) mayReconnect(request call, err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && (failure.Op == "dial" || failure.Op == "proxyconnect") {
		return c.answered.Load() // nothing was sent
	}
	return !request.once
}

// mayRepeat decides about a try that was answered with an error.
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

// backoff doubles with each try. Half of it is random, so that callers that
// failed together do not return together.
func backoff(tries int) time.Duration {
	half := min(firstBackoff<<(tries-1), maxBackoff) / 2
	return half + rand.N(half)
}

// retryAfter reads the header in either of its forms; anything else is no wait.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
