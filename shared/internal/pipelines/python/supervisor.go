package python

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/errand/errand/shared/process"
)

const (
	// A reply may pass max_output_bytes by replySlackBytes, for what it holds besides rows.
	replySlackBytes = 1 << 20
	maxReplyBytes   = 1 << 30
)

// Supervisor serves one function. Each call in progress has an interpreter of
// its own, so a slow pipeline holds up no other. It is safe for concurrent use.
type Supervisor struct {
	descriptor process.ProcessFunctionDescriptor
	code       Code

	mu     sync.Mutex
	idle   []*child
	closed bool
}

// Start checks the code against d and loads it, so that a fault in either shows
// at once. ctx bounds only that.
func Start(ctx context.Context, d process.ProcessFunctionDescriptor, code Code) (*Supervisor, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	if d.Runtime != process.RuntimePython {
		return nil, fmt.Errorf("the manifest of %q has the runtime %s, not %s", d.FunctionID, d.Runtime, process.RuntimePython)
	}
	s := &Supervisor{descriptor: d, code: code.withDefaults(d.PythonEnvironment)}
	first, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	s.release(first)
	return s, nil
}

// start starts an interpreter. It checks the code each time, since a new interpreter imports what is on disk now.
func (s *Supervisor) start(ctx context.Context) (*child, error) {
	code, err := s.code.read()
	if err != nil {
		return nil, err
	}
	if err := code.check(&s.descriptor); err != nil {
		return nil, err
	}
	cmd, err := code.command()
	if err != nil {
		return nil, err
	}
	c, err := spawn(cmd, int(min(s.descriptor.Limits.MaxOutputBytes, maxReplyBytes))+replySlackBytes)
	if err != nil {
		return nil, err
	}
	if err := c.load(ctx, code); err != nil {
		c.stop()
		return nil, fmt.Errorf("load %s: %w", code.File, err)
	}
	return c, nil
}

// Handle is a process.Handler. If the interpreter has died or dies, the call is
// made once more, on a new one.
func (s *Supervisor) Handle(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
	results, err := s.call(ctx, s.acquire, activations)
	if errors.Is(err, errDied) {
		return s.call(ctx, s.start, activations)
	}
	return results, err
}

func (s *Supervisor) call(
	ctx context.Context, obtain func(context.Context) (*child, error), activations []process.Activation,
) ([]process.Result, error) {
	c, err := obtain(ctx)
	if err != nil {
		return nil, err
	}
	replies, err := c.exchange(ctx, encodeActivations(activations), len(activations))
	s.release(c)
	if err != nil {
		return nil, err
	}
	results := make([]process.Result, len(replies))
	for i, reply := range replies {
		if results[i], err = decodeResult(reply); err != nil {
			return nil, &process.ActivationError{Index: i, Err: err}
		}
	}
	return results, nil
}

func (s *Supervisor) acquire(ctx context.Context) (*child, error) {
	s.mu.Lock()
	if len(s.idle) == 0 {
		s.mu.Unlock()
		return s.start(ctx)
	}
	defer s.mu.Unlock()
	c := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return c, nil
}

func (s *Supervisor) release(c *child) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		c.stop()
	} else if !c.broken {
		s.idle = append(s.idle, c)
	}
}

// Close ends the idle interpreters, and each other one when its call returns.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.idle {
		c.stop()
	}
	s.idle, s.closed = nil, true
}
