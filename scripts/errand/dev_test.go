package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/shared/task"
)

// startDev runs "errand dev" inside the test, on a free port.
func startDev(t *testing.T, flags ...string) cli {
	dev := unreachable(t).start("", append([]string{"dev", "--json", "--addr", "127.0.0.1:0", "--data", t.TempDir()}, flags...)...)
	return cli{t, decodeLines[devBanner](t, dev.stdout.await(t, "\n"))[0].URL}
}

func TestDevRefusesAFolderOrAPortThatIsInUse(t *testing.T) {
	dir := t.TempDir()
	c := startDev(t, "--data", dir)
	c.run("", "dev", "--addr", "127.0.0.1:0", "--data", dir).want(t, exitFailure, "", dir)
	addr := strings.TrimPrefix(c.url, "http://")
	c.run("", "dev", "--addr", addr, "--data", t.TempDir()).want(t, exitFailure, "", "another port with --addr")
}

func TestDevRefusesBadSettingsAsWrongUsage(t *testing.T) {
	c := unreachable(t)
	c.run("", "dev", "--data", t.TempDir(), "--addr", "8787").want(t, exitUsage, "", "is not like 127.0.0.1:8787")
	c.run("", "dev", "--data", t.TempDir(), "--addr", "127.0.0.1:0", "--heartbeat-window", "1ms").want(t, exitUsage, "", "at least 100ms")
}

func TestAWindowOfZeroTurnsHeartbeatsOff(t *testing.T) {
	c := startDev(t, "--heartbeat-window", "0")
	c.submit(idle(1))
	c.run("", "queues", "--json").want(t, exitOK, `"queue":"idle","heartbeat_window_ms":0,`, "")
}

func TestATokenIsCreatedUsedListedAndRevoked(t *testing.T) {
	dir := t.TempDir()
	c := startDev(t, "--auth", "--data", dir)
	c.run("", "list").want(t, exitFailure, "", "Set ERRAND_TOKEN")
	c.run("", "worker", "--", "cat").want(t, exitFailure, "", "Set ERRAND_TOKEN")
	admin, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("ERRAND_TOKEN", string(admin))
	secret := c.ok("", "token", "create", "--role", "client", "--tenant", "default", "--name", "billing")
	spare := decodeLines[task.Token](t, c.ok("", "token", "create", "--role", "worker", "--queue", "a,b", "--queue", "c", "--json"))[0]
	c.ok("", "token", "revoke", spare.TokenID)
	c.run("", "token", "revoke", "no-such-id").want(t, exitFailure, "", "errand token list")
	list := c.ok("", "token", "list")
	if len(spare.Queues) != 2 || !strings.Contains(list, "billing") ||
		strings.Count(list, "revoked") != 1 || strings.Contains(list, spare.Secret) {
		t.Errorf("got %+v and\n%s", spare, list)
	}

	t.Setenv("ERRAND_TOKEN", secret)
	foreign := strings.Replace(echo("1"), `"default"`, `"acme"`, 1)
	c.run(echo("1")+foreign, "submit", "-").want(t, exitFailure, "new", "line 2: forbidden")
	t.Setenv("ERRAND_TOKEN", spare.Secret)
	c.run("", "queues").want(t, exitFailure, "", "unauthenticated")
}
