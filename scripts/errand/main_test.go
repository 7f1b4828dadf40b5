package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// asErrand makes the test binary act as errand, for the tests that need a real process.
const asErrand = "ERRAND_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asErrand) != "" {
		main()
	}
	for _, name := range []string{"ERRAND_URL", "ERRAND_TOKEN", "ERRAND_TENANT_ID", "ERRAND_NAMESPACE", "ERRAND_QUEUE", "ERRAND_TABLE"} {
		_ = os.Unsetenv(name) // it fails only for a bad name
	}
	os.Exit(m.Run())
}

// cli runs command lines against the service at url.
type cli struct {
	t   *testing.T
	url string
}

// service is a whole service in memory, with the examples on the queue "default".
type service struct {
	cli
	*errandtest.Service
}

func newService(t *testing.T, others ...*worker.Worker) service {
	w := worker.New()
	examples.Register(w)
	s := errandtest.New(t, append(others, w)...)
	return service{cli{t, s.URL}, s}
}

// result is what a command line did.
type result struct {
	code           int
	stdout, stderr string
}

func (c cli) run(stdin string, args ...string) result { return c.start(stdin, args...).wait() }

// ok runs a command that must succeed, and returns its standard output.
func (c cli) ok(stdin string, args ...string) string {
	c.t.Helper()
	r := c.run(stdin, args...)
	r.want(c.t, exitOK, "", "")
	return r.stdout
}

// submit submits one task and returns its id.
func (c cli) submit(submission string, flags ...string) string {
	c.t.Helper()
	r := c.run(submission, append([]string{"submit", "-", "--json"}, flags...)...)
	if r.stdout == "" {
		c.t.Fatalf("the submission was refused: %s", r.stderr)
	}
	return decodeLines[task.Task](c.t, r.stdout)[0].TaskID
}

func (c cli) get(id string, flags ...string) task.Task {
	c.t.Helper()
	return decodeLines[task.Task](c.t, c.run("", append([]string{"get", id, "--json"}, flags...)...).stdout)[0]
}

// want checks the exit code, and that each stream holds the given text.
func (r result) want(t *testing.T, code int, stdout, stderr string) {
	t.Helper()
	if r.code != code || !strings.Contains(r.stdout, stdout) || !strings.Contains(r.stderr, stderr) {
		t.Fatalf("want exit %d, %q and %q; got exit %d\nstdout: %.2000s\nstderr: %.2000s", code, stdout, stderr, r.code, r.stdout, r.stderr)
	}
}

// running is a command line that runs beside the test.
type running struct {
	stdout, stderr *stream
	interrupt      context.CancelFunc
	wait           func() result
}

func (c cli) start(stdin string, args ...string) running {
	ctx, interrupt := context.WithCancel(c.t.Context())
	stdout, stderr, code := newStream(), newStream(), make(chan int, 1)
	go func() {
		defer stdout.Close()
		defer stderr.Close()
		code <- run(ctx, slices.Concat([]string{"--url", c.url}, args), strings.NewReader(stdin), stdout, stderr)
	}()
	wait := sync.OnceValue(func() result { return result{<-code, stdout.String(), stderr.String()} })
	c.t.Cleanup(func() { wait() })
	return running{stdout, stderr, interrupt, wait}
}

// stream is output that a test can wait for.
type stream struct {
	changed *sync.Cond
	text    bytes.Buffer
	closed  bool
}

func newStream() *stream { return &stream{changed: sync.NewCond(&sync.Mutex{})} }

func (s *stream) change(change func()) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *stream) Write(text []byte) (n int, err error) {
	s.change(func() { n, err = s.text.Write(text) })
	return n, err
}

func (s *stream) Close() { s.change(func() { s.closed = true }) }

func (s *stream) String() (text string) {
	s.change(func() { text = s.text.String() })
	return text
}

// await returns the output once it holds part.
func (s *stream) await(t *testing.T, part string) string {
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

func decodeLines[T any](t *testing.T, text string) []T {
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

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// submissionTo is one line that submits data to version 1 of a program, in the default scope.
func submissionTo(queue, program, data string) string {
	return fmt.Sprintf(`{"tenant_id":"default","namespace":"default","queue":%q,"program":{"id":%q,"version":"1"},`+
		`"retry_policy":{"max_attempts":3,"retry_delay_ms":0},"data":%s}`+"\n", queue, program, data)
}

func echo(data string) string { return submissionTo("default", "echo", data) }

// numbered joins what line makes of 1 to count.
func numbered(count int, line func(n int) string) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(n + 1))
	}
	return text.String()
}

func number(n int) string { return fmt.Sprintln(n) }
