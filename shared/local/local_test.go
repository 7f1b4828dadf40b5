package local_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, options local.Options) (*local.Service, *client.Client) {
	options.Addr, options.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	service := must(local.Start(options))
	t.Cleanup(func() { service.Close() })
	return service, must(client.New(client.Options{URL: service.URL()}))
}

func submit(t *testing.T, c *client.Client, maxAttempts int) string {
	return must(c.Submit(t.Context(), task.SubmitTask{
		TenantID: "t", Namespace: "n", Queue: "any name", Program: task.Program{ID: "job", Version: "1"},
		Data: json.RawMessage(`0`), RetryPolicy: task.RetryPolicy{MaxAttempts: maxAttempts},
	}, client.SubmitOptions{})).Task.TaskID
}

func TestARestartResumesARunningTaskWithoutSpendingAnAttempt(t *testing.T) {
	saved := make(chan error)
	w := worker.New(worker.Options{Queue: "any name"})
	worker.Handle(w, "job", "1", func(ctx context.Context, job *worker.Job[int]) (place string, err error) {
		if found, err := job.LoadCheckpoint(&place); found {
			return place, err
		}
		saved <- job.SaveCheckpoint(ctx, "half way")
		<-ctx.Done()
		return "", ctx.Err()
	})
	options := local.Options{DataDir: t.TempDir(), Workers: []*worker.Worker{w}}
	first, c := start(t, options)
	id := submit(t, c, 2)
	if err := errors.Join(<-saved, first.Close()); err != nil {
		t.Fatal(err)
	}
	_, c = start(t, options)
	if got := must(client.Result[string](t.Context(), c, id)); got != "half way" {
		t.Errorf("the result is %q", got)
	}
	if attempt := must(c.Get(t.Context(), id)).Attempt; attempt != 1 {
		t.Errorf("the task ended in attempt %d", attempt)
	}
}

func TestTheSweeperNoticesASilentWorker(t *testing.T) {
	_, c := start(t, local.Options{DataDir: t.TempDir(), HeartbeatWindow: 100 * time.Millisecond})
	id := submit(t, c, 1)
	must(c.Claim(t.Context(), "any name", 20*time.Second))
	if ended := must(c.Wait(t.Context(), id)); ended.Error.Code != task.FailureLost {
		t.Errorf("the task ended with %v", ended.Error)
	}
}

func TestAuthClosesTheRoutesAndKeepsItsAdminToken(t *testing.T) {
	options := local.Options{DataDir: t.TempDir(), Auth: true}
	path := filepath.Join(options.DataDir, "admin-token")
	first, stranger := start(t, options)
	if _, err := stranger.Queues(t.Context()); !errors.Is(err, task.ErrUnauthenticated) {
		t.Errorf("without a token, got %v", err)
	}
	token := string(must(os.ReadFile(path)))
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the token's file has the mode %v", mode)
	}
	first.Close()

	second, _ := start(t, options)
	submit(t, must(client.New(client.Options{URL: second.URL(), Token: token})), 1)
	if string(must(os.ReadFile(path))) != token {
		t.Error("the restart replaced the token")
	}
}

func TestWrongOptionsAreRefusedByName(t *testing.T) {
	busy := t.TempDir()
	start(t, local.Options{DataDir: busy})
	for want, options := range map[string]local.Options{
		"not a loopback":      {Addr: ":0"},
		"is not like":         {Addr: "8787"},
		"at least 100ms":      {HeartbeatWindow: time.Millisecond},
		"no heartbeat window": {HeartbeatWindow: time.Second, Untracked: true},
		"has no handler":      {Workers: []*worker.Worker{worker.New()}},
		busy:                  {DataDir: busy},
	} {
		options.Addr, options.DataDir = cmp.Or(options.Addr, "127.0.0.1:0"), cmp.Or(options.DataDir, t.TempDir())
		service, err := local.Start(options)
		if err == nil {
			service.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that holds %q", err, want)
		}
	}
}
