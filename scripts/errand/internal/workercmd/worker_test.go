package workercmd_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// serve runs a shell script as the worker of the queue "shell".
func serve(c clitest.CLI, script string, flags ...string) clitest.Running {
	return c.Start("", append(append([]string{"worker", "--queue", "shell"}, flags...), "--", "sh", "-c", script)...)
}

func TestACommandGetsItsDataAndIDsAndItsOutputIsTheResult(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	serve(s.CLI, `printf '[%s,"%s"]' "$(cat)" "$ERRAND_TASK_ID $ERRAND_RUN_ID $ERRAND_ORDINAL $ERRAND_ATTEMPT `+
		`$ERRAND_PROGRAM_ID@$ERRAND_PROGRAM_VERSION $ERRAND_TENANT_ID/$ERRAND_NAMESPACE/$ERRAND_QUEUE $ERRAND_CORRELATION_KEY"`)
	submission := strings.Replace(clitest.SubmissionTo("shell", "show", clitest.BigIDs), "{", `{"correlation_key":"$(id); *",`, 1)
	done := s.Get(s.Submit(submission), "--wait")
	want := fmt.Sprintf(`[%s,"%s %s 0 1 show@1 default/default/shell $(id); *"]`, clitest.BigIDs, done.TaskID, done.RunID)
	if string(done.Result) != want {
		t.Errorf("got %s, want %s", done.Result, want)
	}
}

func TestACommandsExitAndOutputDecideWhetherItIsRetried(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	serve(s.CLI, `read -r how; case $how in 0) echo no luck;; -1) yes;; *) echo "no luck" >&2; exit $how;; esac`)
	for how, want := range map[string]struct {
		attempts int
		message  string
	}{"65": {1, "no luck"}, "1": {3, "no luck"}, "70": {3, "no luck"}, "0": {1, "one JSON value"}, "-1": {1, "wrote more than"}} {
		got := s.Get(s.Submit(clitest.SubmissionTo("shell", "exit"+how, how)), "--wait")
		if got.State != task.Failed || got.Final || got.Attempt != want.attempts || !strings.Contains(got.Error.Message, want.message) {
			t.Errorf("%s: got %+v", how, got)
		}
	}
}

func TestAStoppedWorkerSpendsNoAttemptAndTheNextResumesFromTheCheckpoint(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	first := serve(s.CLI, `echo 41 > "$ERRAND_CHECKPOINT_FILE"; echo halfway >&2; exec sleep 60`, "--concurrency", "1")
	id := s.Submit(clitest.SubmissionTo("shell", "resume", "null"))
	first.Stderr.Await(t, "halfway")
	first.Interrupt()
	first.Wait().Want(t, cli.ExitOK, "", "")
	serve(s.CLI, `cat "$ERRAND_CHECKPOINT_FILE"`)
	if got := s.Get(id, "--wait"); string(got.Result) != "41" || got.Attempt != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkerWhoseTerminalClosesStopsGracefully(t *testing.T) {
	t.Parallel()
	// Under nohup, this keeps the worker from inheriting an ignored SIGHUP.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	s := clitest.NewService(t)
	id := s.Submit(clitest.SubmissionTo("shell", "long", "1"))
	cmd := exec.CommandContext(t.Context(), os.Args[0], "worker", "--url", s.URL, "--queue", "shell", "--concurrency", "1", "--", "sh", "-c",
		`trap 'echo bye >&2; echo 7 > "$ERRAND_CHECKPOINT_FILE"; exit' TERM; (echo started >&2; exec sleep 60) & wait`)
	cmd.Env = append(os.Environ(), clitest.AsErrand+"=1")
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
	if got := s.Get(id); got.WaitReason != task.WaitWorker || string(got.Checkpoint) != "7" {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkerWithProgramsTakesNoOthers(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	other := s.Submit(clitest.SubmissionTo("shell", "other", "1"))
	serve(s.CLI, "cat", "--program", "mine@1", "--program", "mine@1", "--concurrency", "1")
	s.OK(clitest.SubmissionTo("shell", "mine", "1"), "submit", "-", "--wait")
	if got := s.Get(other); got.Attempt != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestCancellingATaskSignalsItsCommand(t *testing.T) {
	t.Parallel()
	c := clitest.StartDev(t, "--heartbeat-window", "2s")
	w := serve(c, `trap 'echo terminated >&2; exit' TERM; (echo started >&2; exec sleep 60) & wait`)
	id := c.Submit(clitest.SubmissionTo("shell", "long", "1"))
	w.Stderr.Await(t, "started")
	c.OK("", "cancel", id)
	w.Stderr.Await(t, "terminated")
}

func TestACommandKeepsItsEffectKeyThroughARetryAndCanFailForGood(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	refund := clitest.WriteFile(t, "")
	serve(s.CLI, `echo "$ERRAND_EFFECT_KEY" >&2; rm `+refund+` 2>&- && exit 65; exit 70`, "--final-exit-code", "70")
	first := s.Get(s.Submit(clitest.SubmissionTo("shell", "pay", "1")), "--wait")
	s.OK("", "retry", first.TaskID)
	second := s.Get(first.TaskID, "--wait")
	key, has := strings.CutPrefix(first.Error.Message, "exit status 65: ")
	if !has || first.Final || !second.Final || second.Attempt != 1 || second.Error.Message != "exit status 70: "+key {
		t.Errorf("got %+v and then %+v", first, second)
	}
	for _, code := range []string{"0", "126", "x"} {
		serve(s.CLI, "true", "--final-exit-code", code).Wait().Want(t, cli.ExitUsage, "", "from 1 to 125")
	}
}

func TestATaskWithOneAttemptStartsOnceThoughItsWorkerStops(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	w := serve(s.CLI, `echo started >&2; exec sleep 60`, "--concurrency", "1")
	id := s.Submit(strings.Replace(clitest.SubmissionTo("shell", "once", "1"), `"max_attempts":3`, `"max_attempts":1`, 1))
	w.Stderr.Await(t, "started")
	w.Interrupt()
	w.Wait()
	if got := s.Get(id); got.State != task.Failed || !strings.Contains(got.Error.Message, "stopping") {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkerWhoseCommandIsBrokenLeavesTheTasksToAHealthyOne(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	broken := serve(s.CLI, "exit 127", "--concurrency", "2")
	serve(s.CLI, "sleep 0.3; echo 1", "--concurrency", "2").Stderr.Await(t, "serving")
	var ids []string
	for n := range 20 {
		ids = append(ids, s.Submit(clitest.SubmissionTo("shell", "work", fmt.Sprint(n))))
	}
	failed := slices.DeleteFunc(ids, func(id string) bool { return s.Get(id, "--wait").State == task.Succeeded })
	if t.Log(len(failed), "failed"); len(failed) > 2 || !strings.Contains(broken.Stderr.String(), "slow") {
		t.Errorf("%d of 20 failed, and the broken worker logged: %s", len(failed), broken.Stderr)
	}
}
