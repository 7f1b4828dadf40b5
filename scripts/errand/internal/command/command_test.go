package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/shared/worker"
)

// script is an attempt that runs a shell script and records what it reports.
type script struct {
	Attempt
	saved, logged, faults []string
	// onFirstLog runs before runUntilItLogs cancels the script.
	onFirstLog func()
}

func newScript(text string) *script {
	s := &script{onFirstLog: func() {}}
	s.Attempt = Attempt{
		Args: []string{"sh", "-c", text}, Env: os.Environ(), Data: json.RawMessage("null"), KillAfter: time.Minute,
		Log:      func(line string) { s.logged = append(s.logged, line) },
		LogError: func(err error) { s.faults = append(s.faults, err.Error()) },
		Save: func(ctx context.Context, checkpoint json.RawMessage) error {
			if ctx.Err() == nil {
				s.saved = append(s.saved, string(checkpoint))
			}
			return ctx.Err()
		},
	}
	return s
}

// runUntilItLogs cancels the script when it first writes to standard error.
func (s *script) runUntilItLogs(t *testing.T) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stop := sync.OnceFunc(func() { s.onFirstLog(); cancel() })
	s.Log = func(string) { stop() }
	_, err := Run(ctx, s.Attempt)
	return err
}

func TestACommandsExitAndOutputDecideTheOutcome(t *testing.T) {
	spaces := func(n int) string { return fmt.Sprintf(`printf 1; head -c %d /dev/zero | tr '\0' ' '`, n-1) }
	for name, c := range map[string]struct {
		script, result, message string
	}{
		"the data comes on standard input": {script: `read -r data && echo "[$data]"`, result: "[9223372036854775807]"},
		"no output is no result":           {script: "echo"},
		"output at the limit":              {script: spaces(maxOutputBytes), result: "1"},
		"output past the limit":            {script: spaces(maxOutputBytes + 1), message: "more than 4194304 bytes"},
		"endless output":                   {script: "yes", message: "more than 4194304 bytes"},
		"output that is not JSON":          {script: "echo done", message: `it starts "done\n"`},
		"two values":                       {script: "echo 1; echo 2", message: "line 2, column 1: more text"},
		"exit 65":                          {script: "echo bad >&2; exit 65", message: "exit status 65: bad"},
		"exit 64":                          {script: "echo 1; echo later >&2; exit 64", message: "exit status 64: later"},
		"a signal":                         {script: "kill -KILL $$", message: "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.script)
			s.Data = json.RawMessage("9223372036854775807")
			result, err := Run(t.Context(), s.Attempt)
			if got := strings.TrimSpace(string(result)); got != c.result ||
				(err == nil) != (c.message == "") || !strings.Contains(fmt.Sprint(err), c.message) {
				t.Errorf("got %.40q, error %v; want %+v", got, err, c)
			}
		})
	}
}

func TestACommandNeedNotReadItsData(t *testing.T) {
	s := newScript("echo 1")
	s.Data = json.RawMessage(`"` + strings.Repeat("x", 1<<20) + `"`)
	if result, err := Run(t.Context(), s.Attempt); err != nil || string(result) != "1\n" {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestArgumentsPassThroughNoShell(t *testing.T) {
	s := newScript("")
	s.Args = []string{"printf", `"%s"`, "$HOME; *"}
	if result, err := Run(t.Context(), s.Attempt); err != nil || string(result) != `"$HOME; *"` {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestAFailureKeepsTheEndOfALongStandardError(t *testing.T) {
	s := newScript(`head -c 3000000 /dev/zero | tr '\0' x >&2; printf '\n\377 the cause' >&2; exit 1`)
	_, err := Run(t.Context(), s.Attempt)
	if message := fmt.Sprint(err); !strings.HasSuffix(message, "x\n? the cause") || len(message) > 2048 {
		t.Errorf("the message has %d bytes: %s", len(message), message)
	}
	if len(s.logged) < 2 || s.logged[len(s.logged)-1] != "\xff the cause" || len(s.logged[0]) > 100_000 {
		t.Errorf("standard error was logged as %d lines", len(s.logged))
	}
}

func TestTheCheckpointFileIsRestoredAndThenRemoved(t *testing.T) {
	s := newScript(`cat "$ERRAND_CHECKPOINT_FILE"; echo "$ERRAND_CHECKPOINT_FILE" >&2`)
	s.Checkpoint = json.RawMessage(`{"at":7}`)
	if result, err := Run(t.Context(), s.Attempt); err != nil || string(result) != `{"at":7}` || len(s.saved) > 0 {
		t.Fatalf("got %q, %v, and saved %q", result, err, s.saved)
	}
	if _, err := os.Stat(filepath.Dir(s.logged[0])); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestTheLastCheckpointIsSavedIfItIsJSON(t *testing.T) {
	for write, want := range map[string]struct{ saved, logged string }{
		"echo 5":                   {saved: "5"},
		":":                        {},
		"echo '{'":                 {logged: "the checkpoint was not saved: it is not JSON: line 1, column 2: the JSON value is cut short"},
		"head -c 300000 /dev/zero": {logged: "the checkpoint was not saved: a checkpoint is at most 65536 bytes"},
	} {
		s := newScript(`test -e "$ERRAND_CHECKPOINT_FILE" || ` + write + ` > "$ERRAND_CHECKPOINT_FILE"; exit 1`)
		_, err := Run(t.Context(), s.Attempt)
		if err == nil || strings.Join(s.saved, "|") != want.saved || strings.Join(s.faults, "|") != want.logged ||
			!strings.Contains(err.Error(), want.logged) {
			t.Errorf("%s: error %v, saved %q, logged %q", write, err, s.saved, s.faults)
		}
	}
}

func TestACheckpointIsSavedWhileTheCommandRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newScript(`echo 1 > "$ERRAND_CHECKPOINT_FILE"; exec sleep 20`)
	s.Save = func(context.Context, json.RawMessage) error { cancel(); return nil }
	if _, err := Run(ctx, s.Attempt); !errors.Is(err, context.Canceled) {
		t.Errorf("the command ran to its end before any save: %v", err)
	}
}

func TestAStoppedCommandKeepsItsLastCheckpointAndHasNoResult(t *testing.T) {
	s := newScript(`trap 'echo 9 > "$ERRAND_CHECKPOINT_FILE"; echo 1; exit 0' TERM; (echo ready >&2; exec sleep 20) & wait`)
	if err := s.runUntilItLogs(t); !errors.Is(err, context.Canceled) || !slices.Equal(s.saved, []string{"9"}) {
		t.Errorf("error %v, saved %q", err, s.saved)
	}
}

// watchPipe gives the script a named pipe as $PIPE. The channel yields what
// was written to it, once every process that opened it has ended.
func watchPipe(t *testing.T, s *script) <-chan string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "PIPE="+path)
	written := make(chan string, 1)
	go func() {
		pipe, err := os.Open(path)
		if err != nil {
			written <- err.Error()
			return
		}
		defer pipe.Close()
		text, _ := io.ReadAll(pipe)
		written <- string(text)
	}()
	return written
}

func TestStoppingSendsSIGTERMToTheWholeGroup(t *testing.T) {
	s := newScript(`(trap 'echo term; exit' TERM; (echo ready >&2; exec sleep 20) & wait) > "$PIPE" & wait`)
	written := watchPipe(t, s)
	if err, got := s.runUntilItLogs(t), <-written; err == nil || got != "term\n" {
		t.Errorf("error %v, and the child wrote %q", err, got)
	}
}

func TestAGroupThatIgnoresSIGTERMIsKilled(t *testing.T) {
	s := newScript(`trap '' TERM; (echo ready >&2; sleep 20; echo survived) > "$PIPE" & wait`)
	s.KillAfter = 50 * time.Millisecond
	written := watchPipe(t, s)
	if err, got := s.runUntilItLogs(t), <-written; err == nil || got != "" {
		t.Errorf("error %v, and the child wrote %q", err, got)
	}
}

func TestWhatASuccessfulCommandLeavesBehindIsKilled(t *testing.T) {
	s := newScript(`exec 3> "$PIPE"; (sleep 20; echo survived >&3) & echo 1`)
	written := watchPipe(t, s)
	result, err := Run(t.Context(), s.Attempt)
	if got := <-written; err != nil || string(result) != "1\n" || got != "" {
		t.Errorf("got %q, %v, and the child wrote %q", result, err, got)
	}
}

func TestAWrappersChildGetsTheWholeGrace(t *testing.T) {
	// The child holds none of the command's pipes, and needs longer than a leftover gets.
	const child = `(trap 'sleep 0.5; echo cleaned; exit' TERM; (echo ready >&2; exec sleep 20 2>&-) & exec 2>&-; wait) > "$PIPE"`
	s := newScript(child + "; echo 1")
	written := watchPipe(t, s)
	if err, got := s.runUntilItLogs(t), <-written; err == nil || got != "cleaned\n" {
		t.Errorf("error %v, and the child wrote %q", err, got)
	}
}

func TestACommandThatHearsOfAStopBeforeTheWorkerIsInterrupted(t *testing.T) {
	for _, trap := range []string{"-", "'exit 0'", "'exit 1'", "'exit 65'", "'echo 1; exit 0'", "'echo half; exit 0'"} {
		ctx, stop := context.WithCancelCause(t.Context())
		s := newScript(`trap ` + trap + ` TERM; echo 5 > "$ERRAND_CHECKPOINT_FILE"; kill -TERM $$`)
		s.Save = func(context.Context, json.RawMessage) error { // The last save follows the command's exit.
			stop(worker.ErrStopping)
			return nil
		}
		if result, err := Run(ctx, s.Attempt); !errors.Is(err, worker.ErrStopping) {
			t.Errorf("trap %s: got %q, %v", trap, result, err)
		}
	}
}

func TestATimeoutAfterTheCommandHasEndedKeepsItsResult(t *testing.T) {
	ctx, timeOut := context.WithCancelCause(t.Context())
	s := newScript(`echo 1; echo 5 > "$ERRAND_CHECKPOINT_FILE"`)
	s.Save = func(context.Context, json.RawMessage) error { timeOut(context.DeadlineExceeded); return nil }
	if result, err := Run(ctx, s.Attempt); err != nil || string(result) != "1\n" {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestACommandWhoseSupervisorIsSignalledHasNoResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newScript(`trap 'echo 1; echo 5 > "$ERRAND_CHECKPOINT_FILE"; exit 0' TERM; (kill -TERM $PPID; exec sleep 20) & wait`)
	s.Save = func(context.Context, json.RawMessage) error { cancel(); return nil } // This skips the wait for a stop.
	if result, err := Run(ctx, s.Attempt); !strings.Contains(fmt.Sprint(err), "stopped by a signal") {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestAnOversizedCheckpointIsReportedOnceWhileTheCommandRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newScript(`head -c 300000 /dev/zero > "$ERRAND_CHECKPOINT_FILE"; exec sleep 20`)
	s.LogError = func(err error) { s.faults = append(s.faults, err.Error()); cancel() }
	if _, err := Run(ctx, s.Attempt); !errors.Is(err, context.Canceled) || len(s.faults) != 1 {
		t.Errorf("error %v, faults %q", err, s.faults)
	}
}

func TestAProgramThatCannotStartIsNamed(t *testing.T) {
	s := newScript("")
	s.Args = []string{"/no/such/program"}
	if _, err := Run(t.Context(), s.Attempt); !strings.Contains(fmt.Sprint(err), "/no/such/program: no such file") {
		t.Errorf("got %v", err)
	}
}
