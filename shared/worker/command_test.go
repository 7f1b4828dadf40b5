package worker_test

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// This is not among the command line's own tests, which cannot import the AWS adapters.
func TestErrandWorkerPollsSQSAndAStopSpendsNoAttempt(t *testing.T) {
	c, errand := deploy(t), filepath.Join(t.TempDir(), "errand")
	if output, err := exec.Command("go", "build", "-o", errand, "../../scripts/errand").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// serve returns once the script has said "ready". The worker is not told the API's URL.
	serve := func(script string) (stop func()) {
		// A spare slot's receive would outlive the stop, and hide the task's next message for a minute.
		cmd := exec.CommandContext(t.Context(), errand, "worker", "--concurrency", "1", "--", "sh", "-c", script)
		log, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "msg=ready"); {
			t.Log(lines.Text())
		}
		return func() {
			_ = cmd.Process.Signal(syscall.SIGTERM) // Wait reports a worker that has already ended.
			if err := cmd.Wait(); err != nil {
				t.Fatal(err)
			}
		}
	}

	// The data is too large for a message, so it comes from the bucket.
	id := submit(t, c, "measure", `"`+strings.Repeat("x", 99_997)+`"`)
	serve(`echo 41 > "$ERRAND_CHECKPOINT_FILE"; echo ready >&2; exec sleep 60`)()
	defer serve(`echo ready >&2; echo "[$(cat "$ERRAND_CHECKPOINT_FILE"), $(wc -c), \"$ERRAND_TENANT_ID\"]"`)()
	if got, want := ending(t, c, id), `succeeded 1 [41,100000,"acme"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
