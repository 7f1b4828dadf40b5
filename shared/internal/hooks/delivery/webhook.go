package delivery

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errand/errand/shared/internal/hooks"
)

const (
	// keptReplyBytes is how much of a refusal's body goes into the attempt's error.
	keptReplyBytes = 256
	// maxReplyBytes and maxHeaderBytes bound what is read of a reply.
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10
	// idleTimeout is shorter than most servers', so that a request seldom meets a connection that the server is closing.
	idleTimeout = 4 * time.Second
)

// newTransport returns a transport whose every connection passes the guard. It takes no proxy from the environment, which would bypass it.
func newTransport(g *guard) *http.Transport {
	return &http.Transport{
		DialContext: g.dialContext, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		TLSHandshakeTimeout: defaultTimeout, MaxIdleConnsPerHost: maxInFlight, IdleConnTimeout: idleTimeout,
	}
}

// post sends one signed request, and fails unless the reply is a complete 2xx. It calls the transport
// without an http.Client, so no redirect is followed and no error quotes the URL, which may hold a secret.
func post(ctx context.Context, transport http.RoundTripper, to hooks.Destination, id string, body []byte) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	// The receiver compares the time with its own clock, so it is the real time even where a test has advanced the service's.
	if request.Header, err = signedHeader(to.Secrets, id, time.Now(), body); err != nil {
		return 0, err
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		// The error may quote what the receiver sent in place of a reply.
		return 0, fmt.Errorf("the request failed: %.*q", keptReplyBytes, err.Error())
	}
	defer reply.Body.Close()
	return reply.StatusCode, checkReply(reply)
}

// signedHeader returns the header that Standard Webhooks specifies, with one signature for each secret.
func signedHeader(secrets []string, id string, now time.Time, body []byte) (http.Header, error) {
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return nil, err
		}
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Errand"}}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return header, nil
}

func checkReply(reply *http.Response) error {
	switch status := reply.StatusCode; status / 100 {
	case 2:
		read, err := io.Copy(io.Discard, io.LimitReader(reply.Body, maxReplyBytes+1))
		if read > maxReplyBytes {
			return fmt.Errorf("the receiver answered %d, but its reply did not end within %d bytes", status, maxReplyBytes)
		}
		if err != nil {
			return fmt.Errorf("the receiver answered %d, but its reply broke off after %d bytes", status, read)
		}
		return nil
	case 3:
		return fmt.Errorf("the receiver answered %d, and redirects are not followed; put the final address in the hook", status)
	default:
		start, _ := io.ReadAll(io.LimitReader(reply.Body, keptReplyBytes)) // The status says enough, even if the body breaks off.
		return fmt.Errorf("the receiver answered %d: %q", status, start)
	}
}
