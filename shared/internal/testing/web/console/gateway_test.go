package console_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

// gateway stands between the browser and the service, as API Gateway does.
type gateway struct {
	*httptest.Server
	// fault, if set, gets the requests for the API in place of the service.
	fault atomic.Pointer[fault]
	// storable drops the header that keeps Chromium, unlike Safari, from putting a page into its back-forward cache.
	storable atomic.Bool
	requests atomic.Int64
}

type fault func(w http.ResponseWriter, r *http.Request, service http.Handler)

func newGateway(t *testing.T, serviceURL string) *gateway {
	g := &gateway{}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(serviceURL))(t))
	proxy.ErrorLog = log.New(io.Discard, "", 0) // A tab that closes breaks off its requests.
	proxy.ModifyResponse = func(reply *http.Response) error {
		if g.storable.Load() && reply.Request.URL.Path == "/" {
			reply.Header.Del("Cache-Control")
		}
		return nil
	}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.requests.Add(1)
		if f := g.fault.Load(); f != nil && strings.HasPrefix(r.URL.Path, "/v1/") {
			(*f)(w, r, proxy)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(g.Close)
	return g
}

func (g *gateway) fail(f fault) { g.fault.Store(&f) }

func (g *gateway) recover() { g.fault.Store(nil) }

func silence(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// refusal answers as API Gateway does when it cannot or will not reach the function.
func refusal(status int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"message":"`+http.StatusText(status)+`"}`)
	}
}

// lostReply lets a change through, and answers that it timed out.
func lostReply(w http.ResponseWriter, r *http.Request, service http.Handler) {
	if r.Method == http.MethodGet {
		service.ServeHTTP(w, r)
		return
	}
	service.ServeHTTP(httptest.NewRecorder(), r)
	refusal(http.StatusGatewayTimeout)(w, r, nil)
}

// laggingIndex is a store whose indexes can fall behind. While they do, each query gets the answer that it last got.
type laggingIndex struct {
	port.Store
	lagging atomic.Bool
	answers sync.Map
}

func (l *laggingIndex) Query(ctx context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	type query struct {
		index port.Index
		span  port.Span
	}
	if l.lagging.Load() {
		last, _ := l.answers.Load(query{index, span})
		entries, _ := last.([]port.Entry)
		return entries, nil
	}
	entries, err := l.Store.Query(ctx, index, span)
	l.answers.Store(query{index, span}, entries)
	return entries, err
}
