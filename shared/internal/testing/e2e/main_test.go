package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const (
	checkout = "../../../.."
	// patience bounds every wait. Only a failing test uses it up.
	patience = 3 * time.Minute
)

// scratch holds what the tests build once and share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "errand-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	defer forgetPublished()
	m.Run()
}

// begin starts every test.
func begin(t *testing.T) {
	t.Helper()
	if os.Getenv("ERRAND_TEST_MOTO") == "" {
		t.Skip("ERRAND_TEST_MOTO is not set; run this through scripts/with-test-env.sh")
	}
	t.Parallel()
}

// synthesised is the folder that `make synth` wrote.
var synthesised = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "cdk.out")
	_, err := run(checkout, nil, "make", "synth", "STACK=Errand", "CDK_OUT="+dir)
	return dir, err
})

// built is a folder of the functions' binaries and the command line. The template's are for arm64;
// these are for this machine, with the flags of the tests so as to share their compiled packages.
var built = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "functions") + "/"
	_, err := run(checkout, nil, "go", "build", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", dir, "./functions/...", "./scripts/errand")
	return dir, err
})

func binary(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(must(built()).in(t), name)
}

// run returns a command's standard output. Its error holds both outputs.
func run(dir string, env []string, name string, args ...string) (string, error) {
	command := exec.Command(name, args...)
	command.Dir = dir
	command.Env = append(command.Environ(), env...)
	var stderr logBuffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", command, err, output, &stderr)
	}
	return string(output), err
}

// result lets a call's two values be checked in one expression: must(f()).in(t).
type result[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) in(t *testing.T) T {
	t.Helper()
	check(t, r.err)
	return r.value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls for a change in another process, which has no way to signal it.
func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for ticks := time.Tick(50 * time.Millisecond); !happened(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// logBuffer can be read while a process writes to it.
type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

// start runs a process until the test ends.
func start(t *testing.T, command *exec.Cmd, log *logBuffer) (stop func()) {
	t.Helper()
	command.Stdout, command.Stderr, command.WaitDelay = log, log, time.Second
	check(t, command.Start())
	stop = sync.OnceFunc(func() {
		_ = command.Process.Kill() // It may have ended by itself.
		_ = command.Wait()
	})
	t.Cleanup(stop)
	return stop
}
