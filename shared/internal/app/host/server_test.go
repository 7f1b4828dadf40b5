package host

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener accepts connections in memory, so that tests can use a fake clock.
type pipeListener struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

// serve starts a server, and returns a function that sends it a request on a new connection.
func serve(t *testing.T, handler http.HandlerFunc) (ask func() net.Conn) {
	pipes := pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server, listener := newServer(t.Context(), handler, pipes)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return func() net.Conn {
		near, far := net.Pipe()
		pipes.conns <- far
		if _, err := io.WriteString(near, "GET / HTTP/1.1\r\nHost: errand\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		return near
	}
}

func readReply(t *testing.T, conn net.Conn) {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("got %v, %v", reply, err)
	}
	reply.Body.Close()
}

func TestClientsThatNeverReadAreCappedAndThenDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writing atomic.Int32
		large, start := make([]byte, 2<<20), time.Now()
		ask := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			writing.Add(1)
			defer writing.Add(-1)
			_, _ = w.Write(large)
		})
		for range maxConnections {
			ask()
		}
		if synctest.Wait(); writing.Load() != maxConnections || time.Since(start) != 0 {
			t.Fatalf("%d replies are under way after %v", writing.Load(), time.Since(start))
		}
		ask()
		if synctest.Wait(); writing.Load() != 1 || time.Since(start) != writeTimeout {
			t.Errorf("one more client was accepted after %v, and then %d replies were under way", time.Since(start), writing.Load())
		}
	})
}

func TestAReplyMayComeLaterThanTheWriteTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		readReply(t, serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(2 * writeTimeout) })())
	})
}

func TestIdleConnectionsKeepNoClientOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ask, start := serve(t, func(http.ResponseWriter, *http.Request) {}), time.Now()
		for range maxConnections + 10 {
			readReply(t, ask())
		}
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a client waited %v", waited)
		}
	})
}
