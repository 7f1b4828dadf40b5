package workercmd_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

// workerProcess prepares a worker of the queue "shell" as a process of its own.
func workerProcess(t *testing.T, s clitest.Service, concurrency int, script string) (*exec.Cmd, *clitest.Stream) {
	cmd := exec.CommandContext(t.Context(), os.Args[0],
		"worker", "--url", s.URL, "--queue", "shell", "--concurrency", strconv.Itoa(concurrency), "--", "sh", "-c", script)
	log := clitest.NewStream()
	cmd.Env, cmd.Stderr = append(os.Environ(), clitest.AsErrand+"=1"), log
	return cmd, log
}

func TestSignallingAWorkerWithItsCommandsSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	traps := []string{`"exit 0"`, `"exit 1"`, `"exit 65"`, `"echo 1; exit 0"`, `"-"`}
	for name, workerFirst := range map[string]bool{"the worker hears first": true, "the commands hear first": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := clitest.NewService(t)
			cmd, log := workerProcess(t, s, len(traps), `eval "trap $(cat) TERM"; (echo "$ERRAND_TASK_ID:$PPID:$$:" >&2; exec sleep 60) & wait`)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var ids []string
			var pids []int
			for _, trap := range traps {
				id := s.Submit(clitest.SubmissionTo("shell", "trap", trap))
				for _, number := range regexp.MustCompile(id + `:(\d+):(\d+):`).FindStringSubmatch(log.Await(t, id+":"))[1:] {
					pid, _ := strconv.Atoi(number) // The pattern takes only digits.
					pids = append(pids, pid)
				}
				ids = append(ids, id)
			}
			if pids = append(pids, cmd.Process.Pid); workerFirst {
				slices.Reverse(pids)
			}
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGTERM) // An earlier signal may have ended it.
			}
			if err := cmd.Wait(); err != nil {
				t.Fatal(err, log)
			}
			serve(s.CLI, `echo '"again"'`)
			for i, id := range ids {
				if got := s.Get(id, "--wait"); string(got.Result) != `"again"` || got.Attempt != 1 {
					t.Errorf("trap %s: %s at attempt %d with %s", traps[i], got.State, got.Attempt, got.Result)
				}
			}
		})
	}
}

func TestAWorkerThatIsProcessOneReapsOrphans(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	// Killing the supervisor leaves the sleep to process 1. A zombie still answers "kill -0".
	cmd, log := workerProcess(t, s, 1, `if [ -e "$ORPHAN" ]; then
			while kill -0 "$(cat "$ORPHAN")"; do [ $((tries += 1)) -lt 200 ] || exit 65; sleep 0.05; done
		else
			sleep 0.1 <&- >&- 2>&- & echo $! > "$ORPHAN"; kill -KILL $PPID; wait
		fi`)
	cmd.Env = append(cmd.Env, "ORPHAN="+t.TempDir()+"/pid")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		t.Skip("this system allows no PID namespace:", err)
	}
	if got := s.Get(s.Submit(clitest.SubmissionTo("shell", "orphan", "1")), "--wait"); got.State != task.Succeeded || got.Attempt != 2 {
		t.Errorf("%s at attempt %d: %v", got.State, got.Attempt, got.Error)
	}
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		t.Error(err, log)
	}
}

func TestTheCommandsOfAKilledWorkerAreStopped(t *testing.T) {
	t.Parallel()
	s, pipe := clitest.NewService(t), t.TempDir()+"/pipe"
	cmd, log := workerProcess(t, s, 1, `trap 'echo stopped > "$PIPE"; exit' TERM; (echo started >&2; exec sleep 60) & wait`)
	cmd.Env = append(cmd.Env, "PIPE="+pipe)
	if err := errors.Join(syscall.Mkfifo(pipe, 0o600), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	s.Submit(clitest.SubmissionTo("shell", "long", "1"))
	log.Await(t, "msg=started")
	_, _ = cmd.Process.Kill(), cmd.Wait() // Wait reports the kill.
	if got, err := os.ReadFile(pipe); string(got) != "stopped\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
