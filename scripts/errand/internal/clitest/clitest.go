// Package clitest runs whole command lines in tests, against a service in memory or a real "errand dev".
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/root"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// AsErrand makes the test binary act as errand, for the tests that need a real process.
const AsErrand = "ERRAND_TEST_AS_MAIN"

// Main is the TestMain of a package whose tests use this one.
func Main(m *testing.M) {
	if os.Getenv(AsErrand) != "" {
		root.Main("test")
	}
	for _, name := range []string{"ERRAND_URL", "ERRAND_TOKEN", "ERRAND_TENANT_ID", "ERRAND_NAMESPACE", "ERRAND_QUEUE", "ERRAND_TABLE"} {
		_ = os.Unsetenv(name) // it fails only for a bad name
	}
	os.Exit(m.Run())
}

// CLI runs command lines against the service at url.
type CLI struct {
	T   *testing.T
	URL string
}

// Service is a whole service in memory, with the examples on the queue "default".
type Service struct {
	CLI
	Backend *errandtest.Service
}

// NewService starts a Service, with other workers beside the examples.
func NewService(t *testing.T, others ...*worker.Worker) Service {
	w := worker.New()
	examples.Register(w)
	s := errandtest.New(t, append(others, w)...)
	return Service{CLI{t, s.URL}, s}
}

// Result is what a command line did.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a command line to its end.
func (c CLI) Run(stdin string, args ...string) Result { return c.Start(stdin, args...).Wait() }

// OK runs a command that must succeed, and returns its standard output.
func (c CLI) OK(stdin string, args ...string) string {
	c.T.Helper()
	r := c.Run(stdin, args...)
	r.Want(c.T, cli.ExitOK, "", "")
	return r.Stdout
}

// Submit submits one task and returns its id.
func (c CLI) Submit(submission string, flags ...string) string {
	c.T.Helper()
	r := c.Run(submission, append([]string{"submit", "-", "--json"}, flags...)...)
	if r.Stdout == "" {
		c.T.Fatalf("the submission was refused: %s", r.Stderr)
	}
	return DecodeLines[task.Task](c.T, r.Stdout)[0].TaskID
}

// Get returns what "errand get" shows of a task.
func (c CLI) Get(id string, flags ...string) task.Task {
	c.T.Helper()
	return DecodeLines[task.Task](c.T, c.Run("", append([]string{"get", id, "--json"}, flags...)...).Stdout)[0]
}

// Want checks the exit code, and that each stream holds the given text.
func (r Result) Want(t *testing.T, code int, stdout, stderr string) {
	t.Helper()
	if r.Code != code || !strings.Contains(r.Stdout, stdout) || !strings.Contains(r.Stderr, stderr) {
		t.Fatalf("want exit %d, %q and %q; got exit %d\nstdout: %.2000s\nstderr: %.2000s", code, stdout, stderr, r.Code, r.Stdout, r.Stderr)
	}
}

// Running is a command line that runs beside the test.
type Running struct {
	Stdout, Stderr *Stream
	Interrupt      context.CancelFunc
	Wait           func() Result
}

// Start starts a command line, which is interrupted when the test ends.
func (c CLI) Start(stdin string, args ...string) Running {
	ctx, interrupt := context.WithCancel(c.T.Context())
	stdout, stderr, code := NewStream(), NewStream(), make(chan int, 1)
	go func() {
		defer stdout.Close()
		defer stderr.Close()
		code <- root.Run(ctx, "test", slices.Concat([]string{"--url", c.URL}, args), strings.NewReader(stdin), stdout, stderr)
	}()
	wait := sync.OnceValue(func() Result { return Result{<-code, stdout.String(), stderr.String()} })
	c.T.Cleanup(func() { wait() })
	return Running{stdout, stderr, interrupt, wait}
}

// Stream is output that a test can wait for.
type Stream struct {
	changed *sync.Cond
	text    bytes.Buffer
	closed  bool
}

// NewStream returns an empty Stream.
func NewStream() *Stream { return &Stream{changed: sync.NewCond(&sync.Mutex{})} }

func (s *Stream) change(change func()) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *Stream) Write(text []byte) (n int, err error) {
	s.change(func() { n, err = s.text.Write(text) })
	return n, err
}

// Close ends the output, so that Await fails instead of waiting for ever.
func (s *Stream) Close() { s.change(func() { s.closed = true }) }

func (s *Stream) String() (text string) {
	s.change(func() { text = s.text.String() })
	return text
}

// Await returns the output once it holds part.
func (s *Stream) Await(t *testing.T, part string) string {
	t.Helper()
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for !strings.Contains(s.text.String(), part) {
		if s.closed {
			t.Fatalf("the output ended without %q: %s", part, &s.text)
		}
		s.changed.Wait()
	}
	return s.text.String()
}

// DecodeLines decodes JSON Lines.
func DecodeLines[T any](t *testing.T, text string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%q is not a line of JSON: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

// WriteFile writes text to a temporary file, and returns its path.
func WriteFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// SubmissionTo is one line that submits data to version 1 of a program, in the default scope.
func SubmissionTo(queue, program, data string) string {
	return fmt.Sprintf(`{"tenant_id":"default","namespace":"default","queue":%q,"program":{"id":%q,"version":"1"},`+
		`"retry_policy":{"max_attempts":3,"retry_delay_ms":0},"data":%s}`+"\n", queue, program, data)
}

// Echo is a submission whose result is its data.
func Echo(data string) string { return SubmissionTo("default", "echo", data) }

// Numbered joins what line makes of 1 to count.
func Numbered(count int, line func(n int) string) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(n + 1))
	}
	return text.String()
}

// Number is a line that holds n.
func Number(n int) string { return fmt.Sprintln(n) }

// StartDev runs "errand dev" inside the test, on a free port.
func StartDev(t *testing.T, flags ...string) CLI {
	running := Unreachable(t).Start("", append([]string{"dev", "--json", "--addr", "127.0.0.1:0", "--data", t.TempDir()}, flags...)...)
	return CLI{t, DevURL(t, running.Stdout)}
}

// SomeID is well formed, but no task has it.
const SomeID = "3f2b8c1e-5d4a-8e6f-9a70-1c2d3e4f5a6b"

// Unreachable talks to a port that the test has just closed.
func Unreachable(t *testing.T) CLI {
	server := httptest.NewServer(nil)
	server.Close()
	return CLI{t, server.URL}
}

// BigIDs are past what a float64 holds.
const BigIDs = "[9223372036854775807,1234567890123456789,18446744073709551615]"

// Idle is a submission to a queue that no worker serves.
func Idle(n int) string { return SubmissionTo("idle", "echo", fmt.Sprint(n)) }

// DevURL waits for the first line of "errand dev --json", and returns the URL in it.
func DevURL(t *testing.T, stdout *Stream) string {
	return DecodeLines[struct{ URL string }](t, stdout.Await(t, "\n"))[0].URL
}

// Proxy returns a CLI whose requests go to handle, which may pass them on to the service.
func (c CLI) Proxy(handle func(w http.ResponseWriter, r *http.Request, service http.Handler)) CLI {
	target, _ := url.Parse(c.URL) // the URL is that of a test's own server
	service := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, service) }))
	c.T.Cleanup(proxy.Close)
	return CLI{c.T, proxy.URL}
}
