package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/shared/task"
)

// serve runs a shell script as the worker of the queue "shell".
func (c cli) serve(script string, flags ...string) running {
	return c.start("", append(append([]string{"worker", "--queue", "shell"}, flags...), "--", "sh", "-c", script)...)
}

func TestACommandGetsItsDataAndIDsAndItsOutputIsTheResult(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.serve(`printf '[%s,"%s"]' "$(cat)" "$ERRAND_TASK_ID $ERRAND_RUN_ID $ERRAND_ORDINAL $ERRAND_ATTEMPT ` +
		`$ERRAND_PROGRAM_ID@$ERRAND_PROGRAM_VERSION $ERRAND_TENANT_ID/$ERRAND_NAMESPACE/$ERRAND_QUEUE $ERRAND_CORRELATION_KEY"`)
	done := s.get(s.submit(strings.Replace(submissionTo("shell", "show", bigIDs), "{", `{"correlation_key":"$(id); *",`, 1)), "--wait")
	want := fmt.Sprintf(`[%s,"%s %s 0 1 show@1 default/default/shell $(id); *"]`, bigIDs, done.TaskID, done.RunID)
	if string(done.Result) != want {
		t.Errorf("got %s, want %s", done.Result, want)
	}
}

func TestACommandsExitCodeDecidesWhetherItIsRetried(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.serve(`echo "no luck" >&2; exit "$(cat)"`)
	for code, attempts := range map[string]int{"65": 1, "1": 3} {
		got := s.get(s.submit(submissionTo("shell", "exit", code)), "--wait")
		if got.State != task.Failed || got.Attempt != attempts || !strings.HasSuffix(got.Error.Message, "no luck") {
			t.Errorf("exit %s: got %+v", code, got)
		}
	}
}

func TestAStoppedWorkerSpendsNoAttemptAndTheNextResumesFromTheCheckpoint(t *testing.T) {
	t.Parallel()
	s := newService(t)
	first := s.serve(`echo 41 > "$ERRAND_CHECKPOINT_FILE"; echo halfway >&2; exec sleep 60`, "--concurrency", "1")
	id := s.submit(submissionTo("shell", "resume", "null"))
	first.stderr.await(t, "halfway")
	first.interrupt()
	first.wait().want(t, exitOK, "", "")
	s.serve(`cat "$ERRAND_CHECKPOINT_FILE"`)
	if got := s.get(id, "--wait"); string(got.Result) != "41" || got.Attempt != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkerWhoseTerminalClosesStopsGracefully(t *testing.T) {
	t.Parallel()
	// Under nohup, this keeps the worker from inheriting an ignored SIGHUP.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	s := newService(t)
	id := s.submit(submissionTo("shell", "long", "1"))
	cmd := exec.CommandContext(t.Context(), os.Args[0], "worker", "--url", s.url, "--queue", "shell", "--concurrency", "1", "--", "sh", "-c",
		`trap 'echo bye >&2; echo 7 > "$ERRAND_CHECKPOINT_FILE"; exit' TERM; (echo started >&2; exec sleep 60) & wait`)
	cmd.Env = append(os.Environ(), asErrand+"=1")
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "msg=started"); {
		t.Log(lines.Text())
	}
	log.Close()
	_ = cmd.Process.Signal(syscall.SIGHUP) // Wait reports a worker that has already ended
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := s.get(id); got.WaitReason != task.WaitWorker || string(got.Checkpoint) != "7" {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkerWithProgramsTakesNoOthers(t *testing.T) {
	t.Parallel()
	s := newService(t)
	other := s.submit(submissionTo("shell", "other", "1"))
	s.serve("cat", "--program", "mine@1", "--program", "mine@1", "--concurrency", "1")
	s.ok(submissionTo("shell", "mine", "1"), "submit", "-", "--wait")
	if got := s.get(other); got.Attempt != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestCancellingATaskSignalsItsCommand(t *testing.T) {
	t.Parallel()
	c := startDev(t, "--heartbeat-window", "2s")
	w := c.serve(`trap 'echo terminated >&2; exit' TERM; (echo started >&2; exec sleep 60) & wait`)
	id := c.submit(submissionTo("shell", "long", "1"))
	w.stderr.await(t, "started")
	c.ok("", "cancel", id)
	w.stderr.await(t, "terminated")
}
