package dev_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
)

// save replaces a file in one step, so that dev never sees half of it.
func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}

func TestDevAppliesTheProjectAndRestartsItsWorkerAtEachChange(t *testing.T) {
	dir := t.TempDir()
	file, source := filepath.Join(dir, "errand.json"), filepath.Join(dir, "main.py")
	withMode := func(mode string) string {
		return `{"schedules": {"` + mode + `": {"tenant_id": "a", "namespace": "b", "cron": "0 0 1 1 *",
				"task": {"queue": "default", "program": {"id": "echo", "version": "1"}, "data": 1}}},
			"queues": {"mail": {}},
			"workers": {"mail": {"runtime": "external", "command": "sh main.py", "environment": {"MODE": "` + mode + `"}}}}`
	}
	save(t, file, withMode("red"))
	save(t, source, "exit 7")
	dev := clitest.Unreachable(t).Start("", "dev", "--json", "--addr", "127.0.0.1:0", "--data", t.TempDir(), "--project", file)
	c := clitest.CLI{T: t, URL: clitest.DevURL(t, dev.Stdout)}
	dev.Stderr.Await(t, "exit status 7")

	save(t, source, `echo "$MODE $ERRAND_QUEUE at $ERRAND_URL"; exec sleep 1000`)
	dev.Stderr.Await(t, "red mail at "+c.URL)
	save(t, file, "{")
	dev.Stderr.Await(t, "the project file was not applied")
	save(t, file, withMode("green"))
	dev.Stderr.Await(t, "green mail at "+c.URL)
	c.Run("", "schedule", "list", "--tenant", "a", "--namespace", "b").Want(t, cli.ExitOK, "green", "")
}

func TestDevSubmitEndsWithTheResultOrWithWhatKeepsTheWorkerFromRunning(t *testing.T) {
	dev := func(submission string, flags ...string) clitest.Result {
		args := []string{"dev", "--addr", "127.0.0.1:0", "--data", t.TempDir(), "--submit", "-"}
		return clitest.Unreachable(t).Run(submission, append(args, flags...)...)
	}
	dev(clitest.Echo(`"hello"`)).Want(t, cli.ExitOK, "hello", "")
	dev(`{"queue": 1}`).Want(t, cli.ExitFailure, "", "/queue")
	for _, fields := range []string{`"build": "exit 9", "command": "sleep 1000"`, `"command": "exit 9"`} {
		file := clitest.WriteFile(t, `{"queues": {"idle": {}}, "workers": {"idle": {"runtime": "external", `+fields+`}}}`)
		dev(clitest.Idle(1), "--project", file).Want(t, cli.ExitFailure, "", `"exit 9": exit status 9`)
	}
}
