package dev_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// devProcess is "errand dev" as a process of its own, which comes back on the same port.
type devProcess struct {
	clitest.CLI
	dir  string
	kill func()
}

func startDevProcess(t *testing.T) *devProcess {
	d := &devProcess{CLI: clitest.CLI{T: t, URL: "http://127.0.0.1:0"}, dir: t.TempDir()}
	d.revive()
	t.Cleanup(func() { d.kill() })
	return d
}

func (d *devProcess) revive() {
	addr := strings.TrimPrefix(d.URL, "http://")
	cmd := exec.Command(os.Args[0], "dev", "--json", "--addr", addr, "--data", d.dir, "--heartbeat-window", "1s")
	output := clitest.NewStream()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), clitest.AsErrand+"=1"), output, d.T.Output()
	if err := cmd.Start(); err != nil {
		d.T.Fatal(err)
	}
	var process sync.WaitGroup
	process.Go(func() {
		_ = cmd.Wait() // it ends by being killed
		output.Close()
	})
	d.kill = func() {
		_ = cmd.Process.Kill() // it may have been killed already
		process.Wait()
	}
	d.URL = clitest.DevURL(d.T, output)
}

// counting is a task that takes a while and writes as it goes, so that kills find attempts at every stage.
func counting(n int64) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "default", Namespace: "default", Queue: "default", Program: task.Program{ID: "count", Version: "1"},
		CorrelationKey: new(fmt.Sprint(n)), Data: []byte(`{"to":3,"step_ms":5}`), RetryPolicy: task.RetryPolicy{MaxAttempts: 100},
	}
}

func TestEveryAcknowledgedTaskEndsThoughDevIsKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	const kills, submitters, tasksPerLife = 4, 8, 100
	dev := startDevProcess(t)
	c, err := client.New(client.Options{URL: dev.URL})
	if err != nil {
		t.Fatal(err)
	}
	var serial atomic.Int64
	var acknowledged []string
	for range kills {
		// Nothing is sent again after a kill, so a repeat cannot mend a loss.
		ctx, stopLoad := context.WithCancel(t.Context())
		ids := make(chan string)
		var load sync.WaitGroup
		for range submitters {
			load.Go(func() {
				for {
					answer, err := c.Submit(ctx, counting(serial.Add(1)), client.SubmitOptions{})
					if err != nil {
						return
					}
					ids <- answer.Task.TaskID
				}
			})
		}
		go func() { load.Wait(); close(ids) }()
		enough := len(acknowledged) + tasksPerLife
		for id := range ids {
			if acknowledged = append(acknowledged, id); len(acknowledged) == enough {
				dev.kill()
				stopLoad()
			}
		}
		if stopLoad(); len(acknowledged) < enough {
			t.Fatal("submissions failed while the service was alive")
		}
		dev.revive()
	}

	interrupted := 0
	for _, id := range acknowledged {
		ended, err := c.Wait(t.Context(), id)
		if err != nil || ended.State != task.Succeeded || !strings.Contains(string(ended.Result), `"counted":3`) {
			t.Fatalf("task %s: %+v, %v", id, ended, err)
		}
		if ended.Attempt > 1 {
			interrupted++
		}
	}
	if interrupted == 0 {
		t.Errorf("no kill met a running attempt among %d tasks", len(acknowledged))
	}
}

func TestMapOutlastsAKillOfTheService(t *testing.T) {
	t.Parallel()
	const items = 200
	dev := startDevProcess(t)
	halfway, revived := make(chan struct{}), make(chan struct{})
	reachHalfway := sync.OnceFunc(func() { close(halfway) })
	w := worker.New(worker.Options{URL: dev.URL, Queue: "gated", Concurrency: 4, Log: slog.New(slog.DiscardHandler)})
	worker.Handle(w, "gated", "1", func(ctx context.Context, job *worker.Job[int]) (int, error) {
		if job.Data > items/2 {
			reachHalfway()
			select {
			case <-revived:
			case <-ctx.Done():
			}
		}
		return job.Data, ctx.Err()
	})
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		if err := w.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})

	mapping := dev.Start(
		clitest.Numbered(items, clitest.Number),
		"map",
		"-",
		"--program",
		"gated@1",
		"--queue",
		"gated",
		"--retry-delay",
		"0s",
	)
	mapping.Stderr.Await(t, "runs gated@1")
	<-halfway
	dev.kill()
	dev.revive()
	close(revived)
	r := mapping.Wait()
	if r.Want(t, cli.ExitOK, "", ""); r.Stdout != clitest.Numbered(items, clitest.Number) {
		t.Errorf("got %q", r.Stdout)
	}
}
