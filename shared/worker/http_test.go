package worker_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/shared/worker"
)

func TestAStopDoesNotWaitForAServiceThatHasGone(t *testing.T) {
	var service *httptest.Server
	service = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		service.Listener.Close()
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusNoContent)
	}))
	defer service.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var refused atomic.Int64
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) {
		if err != nil {
			refused.Add(1)
			stop()
		}
	}})
	w := worker.New(worker.Options{URL: service.URL, Log: quiet})
	register(w)
	// The client would try nine times. One more try may race with the stop.
	if err := w.Run(ctx); err != nil || refused.Load() > 2 {
		t.Errorf("got %v after %d refused connections", err, refused.Load())
	}
}
