package aws_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/errand/errand/shared/internal/store/aws"
)

// The server shares the process, so each connection takes two of the descriptors.
func TestNestedParallelCallsKeepWithinLambdasFileDescriptors(t *testing.T) {
	const descriptors, handles, callsEach, wantConnections = 1024, 8, 160, 128
	setEnv(t)
	var opened, arrived atomic.Int64
	full := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == wantConnections {
			close(full)
		}
		select {
		case <-full:
			fmt.Fprint(w, "{}")
		case <-r.Context().Done():
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			opened.Add(-1)
		}
	}
	server.Start()
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)

	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptors, Max: before.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }()

	// The bound is the process's, however many workers it opens.
	var calls sync.WaitGroup
	start := make(chan struct{})
	for range handles {
		config, err := aws.FromEnv(t.Context())
		must(t, err)
		for range callsEach {
			calls.Go(func() {
				<-start
				wantFate(t, errorOf(config.Ports.Store.Get(t.Context(), key("a"))), "not found")
			})
		}
	}
	close(start)
	calls.Wait()
	// The margin is for connections that the client has replaced and the server has yet to see closed.
	if got := opened.Load(); got > wantConnections*3/2 {
		t.Errorf("%d connections are open, want about %d", got, wantConnections)
	}
}
