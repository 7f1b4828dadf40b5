// Package client submits tasks to an Errand service and observes them, over HTTP.
//
// A refusal, by the service or by the client's own checks, is a *task.Problem,
// so errors.Is(err, task.ErrNotFound) and the like work. Requests that are safe
// to repeat are tried again when the service is throttled or briefly away.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	defaultURL = "http://127.0.0.1:8787"

	// idleConnections lets that many concurrent callers each keep a connection;
	// net/http keeps two.
	idleConnections = 256
	idleTimeout     = 90 * time.Second
	connectTimeout  = 10 * time.Second
	defaultMaxWaits = 4
)

// Options configures a Client. The zero value reads the environment.
type Options struct {
	// URL defaults to ERRAND_URL, or else to http://127.0.0.1:8787.
	URL string
	// Token defaults to ERRAND_TOKEN. With neither, requests carry no token.
	Token string
	// HTTPClient defaults to one that suits many concurrent callers. If it has a
	// Timeout, that must be over the 20 seconds for which a reply may be held.
	// Redirects are never followed.
	HTTPClient *http.Client
	// MaxWaits is how many requests Wait, Result and Output keep open at once. Default 4. Further
	// callers poll, so they may learn of an end up to 5 seconds later. On AWS each open request
	// occupies a Lambda instance, and a new account may have only 10.
	MaxWaits int
}

// Client talks to one service. It is safe for concurrent use, and is meant to be shared.
type Client struct {
	url   string // without a final slash
	token string
	http  http.Client
	// waitSlots holds one element for each long poll that is open.
	waitSlots chan struct{}
	// answered is set once the service has replied. From then on a refused connection
	// is taken for a restart and is tried again. Before, it is taken for a wrong URL.
	answered atomic.Bool
}

// New checks the options and returns a Client. It sends nothing.
func New(options Options) (*Client, error) {
	base, err := baseURL(cmp.Or(options.URL, os.Getenv("ERRAND_URL"), defaultURL))
	if err != nil {
		return nil, err
	}
	c := &Client{url: base, token: strings.TrimSpace(cmp.Or(options.Token, os.Getenv("ERRAND_TOKEN")))}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, errors.New("the token (Options.Token or ERRAND_TOKEN) must be printable ASCII without spaces")
	}
	if options.MaxWaits < 0 {
		return nil, fmt.Errorf("the option MaxWaits must not be negative, and is %d", options.MaxWaits)
	}
	c.waitSlots = make(chan struct{}, cmp.Or(options.MaxWaits, defaultMaxWaits))
	if options.HTTPClient != nil {
		c.http = *options.HTTPClient
	} else {
		c.http.Transport = newTransport()
	}
	// Following a redirect would turn a POST into a GET, and its reply into a false success.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

func baseURL(text string) (string, error) {
	const subject = "the service's URL (Options.URL or ERRAND_URL)"
	parsed, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return "", fmt.Errorf("%s must be like %s or https://HOST, not %q", subject, defaultURL, text)
	case parsed.User != nil || parsed.RawQuery != "" || parsed.ForceQuery || parsed.Fragment != "":
		return "", fmt.Errorf("%s must not have a user, a query or a fragment", subject)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     idleTimeout,
	}
}
