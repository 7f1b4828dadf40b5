// Package bridge runs the executor's attempts in another process, such as a Python or Node worker. That process, here
// called the child, claims them from the work routes on a loopback port. The executor holds the real leases, talks to
// the service and records each outcome, so an attempt is settled once whatever becomes of the child.
package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

// Launcher runs the child with env added to its environment, and returns once it has ended. When ctx ends it stops the child.
type Launcher func(ctx context.Context, env []string) error

// Wants is the work that the child asks for. Its first claim fixes it.
type Wants struct {
	Queue string `json:"queue"`
	// Programs is empty if the child runs any.
	Programs []task.Program `json:"programs"`
	// Concurrency is zero if the child does not say.
	Concurrency int `json:"concurrency"`
}

// Session is one life of the child. Each has a port and a token of its own, so nothing that an earlier child left behind can reach it.
type Session struct {
	// queue is the only one that the child may serve. If it is empty, the child chooses.
	queue, token string
	// offers passes an attempt to an open claim.
	offers chan *handover
	// ready is closed at the first claim, and ended once the child has ended.
	ready, ended chan struct{}
	stopping     context.Context
	stop         context.CancelCauseFunc
	// exit is why the child ended, and interrupted holds the attempts that it had then. Both are set before ended is closed.
	exit        error
	interrupted []*handover

	mu    sync.Mutex
	wants *Wants
	held  map[string]*handover
	// renew is closed to answer the open claims with no work.
	renew chan struct{}
	pages pages
}

// Start starts the child. Ending ctx stops it gracefully.
func Start(ctx context.Context, queue string, launch Launcher) (*Session, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, queue)
	// It has no timeouts, because Lambda may freeze both ends of a connection for any time.
	server := &http.Server{Handler: s.routes()}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	go s.run(launch, []string{"ERRAND_WORK_URL=http://" + listener.Addr().String(), "ERRAND_WORK_TOKEN=" + s.token}, server)
	return s, nil
}

func newSession(ctx context.Context, queue string) *Session {
	s := &Session{
		queue: queue, token: rand.Text(), offers: make(chan *handover), ready: make(chan struct{}), ended: make(chan struct{}),
		held: map[string]*handover{}, renew: make(chan struct{}), pages: pages{},
	}
	s.stopping, s.stop = context.WithCancelCause(ctx)
	return s
}

// run runs the child, and ends the session with it.
func (s *Session) run(launch Launcher, env []string, server io.Closer) {
	err := launch(s.stopping, env)
	if cause := context.Cause(s.stopping); errors.Is(cause, errSilent) {
		err = cause
	} else if err == nil {
		err = errors.New("exit status 0")
	}
	s.stop(nil)
	server.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exit, s.interrupted = fmt.Errorf("the worker's process ended: %w", err), slices.Collect(maps.Values(s.held))
	close(s.ended)
}

// Ready is closed once the child has asked for work.
func (s *Session) Ready() <-chan struct{} { return s.ready }

// Ended is closed once the child has ended.
func (s *Session) Ended() <-chan struct{} { return s.ended }

// IsStopping reports whether the child has ended or has been told to.
func (s *Session) IsStopping() bool { return s.stopping.Err() != nil }

// Stop stops the child, and does not wait for it.
func (s *Session) Stop() { s.stop(nil) }

// Wait returns why the child ended, once the executor has dealt with the attempts that it had. A worker
// that stopped sooner would give them back unspent, and a task that crashes its child would do so for ever.
func (s *Session) Wait() error {
	<-s.ended
	for _, h := range s.interrupted {
		<-h.ctx.Done()
	}
	return s.exit
}

// Worker returns a worker that gives the child the work that it asked for. Call it after Ready.
func (s *Session) Worker(settings executor.Settings) *executor.Worker {
	settings.Queue = s.wants.Queue
	if wanted := s.wants.Concurrency; wanted > 0 && (settings.Concurrency == 0 || wanted < settings.Concurrency) {
		settings.Concurrency = wanted
	}
	w := executor.NewWorker(settings)
	if len(s.wants.Programs) == 0 {
		w.HandleAny(s.handle)
	}
	for _, program := range s.wants.Programs {
		_ = w.Handle(program, s.handle) // It fails only for a program that is listed twice.
	}
	return w
}

// Thaw answers the open claims with no work, so that the child makes new ones. Call it after a
// freeze: the child may be about to give up on an old claim, and would never see work that is sent in reply.
func (s *Session) Thaw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.renew)
	s.renew = make(chan struct{})
}

// take returns the next attempt, or nil if none comes within wait.
func (s *Session) take(ctx context.Context, wait time.Duration) *handover {
	s.mu.Lock()
	renew := s.renew
	s.mu.Unlock()
	if s.IsStopping() {
		time.Sleep(min(wait, 50*time.Millisecond)) // Its signal is on the way, and until then the child would ask without a pause.
		return nil
	}
	select {
	case h := <-s.offers:
		return h
	case <-time.After(max(wait, time.Millisecond)):
	case <-renew:
	case <-s.stopping.Done():
	case <-ctx.Done():
	}
	return nil
}
