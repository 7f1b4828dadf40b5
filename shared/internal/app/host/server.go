package host

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = time.Minute
	// writeTimeout is how long a client may take to read a reply. It counts from
	// the write, unlike http.Server.WriteTimeout, so a long wait uses none of it.
	writeTimeout = 15 * time.Second
	idleTimeout  = 2 * time.Minute
	// maxConnections bounds the memory that clients can occupy. Further ones wait to be accepted.
	maxConnections = 1024
)

// newServer returns a server and the listener that it is to serve. Ending ctx ends the requests that wait.
func newServer(ctx context.Context, handler http.Handler, listener net.Listener) (*http.Server, net.Listener) {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
	}
	var mu sync.Mutex
	open := map[net.Conn]http.ConnState{}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		if open[conn] = state; state == http.StateClosed {
			delete(open, conn)
		}
		// At the cap, close idle connections so that they do not keep new clients out.
		if state == http.StateNew || state == http.StateClosed {
			server.SetKeepAlivesEnabled(len(open) < maxConnections)
		}
	}
	// Shutdown would wait five seconds for a connection that has not sent its first request.
	server.RegisterOnShutdown(func() {
		mu.Lock()
		defer mu.Unlock()
		for conn, state := range open {
			if state == http.StateNew {
				conn.Close()
			}
		}
	})
	return server, deadlineListener{netutil.LimitListener(listener, maxConnections)}
}

// deadlineListener gives each write to its connections a deadline.
type deadlineListener struct{ net.Listener }

func (l deadlineListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn}, nil
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only if the connection is closed, and then so does Write.
	return c.Conn.Write(data)
}
