package dev_test

import (
	"strings"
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
