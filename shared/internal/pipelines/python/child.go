package python

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/process"
)

//go:embed host.py
var hostProgram string

// exitGrace is how long an interpreter has to exit before it is killed,
// and how long its own children have to close its output.
const exitGrace = time.Second

var errDied = errors.New("the Python interpreter died")

// child is one interpreter. It serves one call at a time.
type child struct {
	cmd      *exec.Cmd
	requests *os.File
	replies  *bufio.Scanner
	exited   chan struct{}
	// broken is set once the child has been stopped.
	broken bool
}

func (s snapshot) command() (*exec.Cmd, error) {
	// -B keeps the trees free of caches, and -u shows what the handler prints at once.
	cmd := exec.Command(s.Interpreter, "-B", "-u", "-X", "utf8", "-c", hostProgram)
	if s.Runtime != "" {
		path, err := filepath.Abs(filepath.Join(s.Runtime, s.Interpreter))
		if err != nil {
			return nil, err
		}
		// Nothing outside the pinned trees may be imported, and sets keep their order from run to run.
		cmd = exec.Command(path, cmd.Args[1:]...)
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PYTHON") })
		cmd.Env = append(cmd.Env, "PYTHONNOUSERSITE=1", "PYTHONHASHSEED=0")
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.Output, s.Output, exitGrace
	return cmd, nil
}

// spawn starts cmd with pipes of its own, so that a handler may print what it likes.
func spawn(cmd *exec.Cmd, maxReplyBytes int) (*child, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start Python: %w", err), requests.Close(), replies.Close())
	}
	c := &child{cmd: cmd, requests: requests, replies: bufio.NewScanner(replies), exited: make(chan struct{})}
	c.replies.Buffer(nil, maxReplyBytes)
	// Half a line, from a child that died while it wrote, is no reply.
	c.replies.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	go func() {
		_ = cmd.Wait() // ProcessState tells how it ended.
		// A fork of the interpreter may hold the other ends open.
		requests.Close()
		replies.Close()
		close(c.exited)
	}()
	return c, nil
}

// load has the child run the handler's file.
func (c *child) load(ctx context.Context, s snapshot) error {
	request := loadRequest{File: s.File, Module: s.module(), Function: s.Function, Source: s.source}
	for _, root := range s.roots() {
		absolute, err := filepath.Abs(root)
		if err != nil {
			return err
		}
		request.Roots = append(request.Roots, absolute)
	}
	line, err := json.Marshal(request)
	if err != nil {
		return err
	}
	_, err = c.exchange(ctx, line, 1)
	if raised, ok := errors.AsType[*process.ActivationError](err); ok {
		return raised.Err
	}
	return err
}

// exchange sends a request and returns its n replies. An exception in the
// handler, or a reply that is too long, is a *process.ActivationError.
func (c *child) exchange(ctx context.Context, request []byte, n int) ([][]byte, error) {
	keep := context.AfterFunc(ctx, c.kill)
	defer func() {
		if !keep() {
			c.stop()
		}
	}()
	if _, err := c.requests.Write(append(request, '\n')); err != nil {
		return nil, c.lost(ctx)
	}
	replies := make([][]byte, n)
	for i := range replies {
		if !c.replies.Scan() {
			if errors.Is(c.replies.Err(), bufio.ErrTooLong) {
				c.kill()
				c.stop()
				return nil, &process.ActivationError{Index: i, Err: errors.New("the handler's result is far over max_output_bytes")}
			}
			return nil, c.lost(ctx)
		}
		if quoted, failed := bytes.CutPrefix(c.replies.Bytes(), []byte("!")); failed {
			var message string
			if json.Unmarshal(quoted, &message) != nil {
				return nil, c.lost(ctx)
			}
			return nil, &process.ActivationError{Index: i, Err: errors.New(message)}
		}
		replies[i] = bytes.Clone(c.replies.Bytes())
	}
	return replies, nil
}

// lost explains why the pipes have closed.
func (c *child) lost(ctx context.Context) error {
	c.stop()
	if err := ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("%w (%v); the worker's output may say why", errDied, c.cmd.ProcessState)
}

// kill fails only if the child has already gone.
func (c *child) kill() { _ = c.cmd.Process.Kill() }

// stop returns once the child has ended. It may be repeated.
func (c *child) stop() {
	c.broken = true
	c.requests.Close()
	defer time.AfterFunc(exitGrace, c.kill).Stop()
	<-c.exited
}
