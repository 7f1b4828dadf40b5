package dev_test

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestDevRefusesAFolderOrAPortThatIsInUse(t *testing.T) {
	dir := t.TempDir()
	c := clitest.StartDev(t, "--data", dir)
	c.Run("", "dev", "--addr", "127.0.0.1:0", "--data", dir).Want(t, cli.ExitFailure, "", dir)
	addr := strings.TrimPrefix(c.URL, "http://")
	c.Run("", "dev", "--addr", addr, "--data", t.TempDir()).Want(t, cli.ExitFailure, "", "another port with --addr")
}

func TestDevRefusesBadSettingsAsWrongUsage(t *testing.T) {
	c := clitest.Unreachable(t)
	c.Run("", "dev", "--data", t.TempDir(), "--addr", "8787").Want(t, cli.ExitUsage, "", "is not like 127.0.0.1:8787")
	c.Run("", "dev", "--data", t.TempDir(), "--addr", "127.0.0.1:0", "--heartbeat-window", "1ms").Want(t, cli.ExitUsage, "", "at least 100ms")
}

func TestAWindowOfZeroTurnsHeartbeatsOff(t *testing.T) {
	c := clitest.StartDev(t, "--heartbeat-window", "0")
	c.Submit(clitest.Idle(1))
	c.Run("", "queues", "--json").Want(t, cli.ExitOK, `"queue":"idle","heartbeat_window_ms":0,`, "")
}

func TestDevGoesOnWhenTheReaderOfItsLogHasGone(t *testing.T) {
	logReader, logWriter, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer logWriter.Close()
	logReader.Close()
	cmd, output := exec.CommandContext(t.Context(), os.Args[0], "dev", "--addr", "127.0.0.1:0", "--data", t.TempDir()), clitest.NewStream()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), clitest.AsErrand+"=1"), output, logWriter
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		output.Close()
	}()
	c := clitest.CLI{T: t, URL: regexp.MustCompile(`http://\S+`).FindString(output.Await(t, "Try:"))}
	// Each failed attempt is logged, and so is the stop.
	c.OK(clitest.SubmissionTo("default", "fail", `{"times":2}`), "submit", "-", "--wait")
	if err := cmp.Or(cmd.Process.Signal(syscall.SIGTERM), <-ended); err != nil {
		t.Errorf("dev ended with %v", err)
	}
}
