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
	service atomic.Pointer[url.URL]
	// fault, if set, gets the requests for the API in place of the service.
	fault atomic.Pointer[fault]
	// storable drops the header that keeps Chromium, unlike Safari, from putting a page into its back-forward cache.
	storable atomic.Bool
	requests atomic.Int64
}

type fault func(w http.ResponseWriter, r *http.Request, service http.Handler)

// theGateway is shared by the tests, which run one at a time. With one origin, the browser loads the console's files only once.
var theGateway = sync.OnceValue(func() *gateway {
	g := &gateway{}
	proxy := &httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(g.service.Load()) },
		ErrorLog: log.New(io.Discard, "", 0), // A page that is left breaks off its requests.
		ModifyResponse: func(reply *http.Response) error {
			if path := reply.Request.URL.Path; strings.HasPrefix(path, "/console/") {
				reply.Header.Set("Cache-Control", "max-age=3600")
			} else if path == "/" && g.storable.Load() {
				reply.Header.Del("Cache-Control")
			}
			return nil
		},
	}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			g.requests.Add(1)
			if f := g.fault.Load(); f != nil {
				(*f)(w, r, proxy)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	return g
})

// gatewayTo points the gateway at a service, and clears its faults.
func gatewayTo(t *testing.T, serviceURL string) *gateway {
	g := theGateway()
	g.service.Store(must(url.Parse(serviceURL))(t))
	g.storable.Store(false)
	g.recover()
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
