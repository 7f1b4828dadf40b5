package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

type scriptCase struct {
	Name         string
	Script       json.RawMessage
	RetryDelayMS int64 `json:"retry_delay_ms"`
	Actions      []struct {
		When, Do, Name string
		Value          json.RawMessage
	}
	Expect struct {
		State     task.State
		Result    any
		Error     string
		Attempt   *int
		Final     *bool
		StepCount *int `json:"step_count"`
		Undo      task.UndoState
		Steps     map[string]task.StepState
		Tasks     map[string]any
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, source string) (binary string) {
	binary = filepath.Join(t.TempDir(), "program")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

// serve starts errand dev and a worker, which both last until the test and its subtests have ended.
func serve(t *testing.T) (_ *client.Client, url string) {
	binary := build(t, "../../../scripts/errand")
	dev := exec.CommandContext(t.Context(), binary, "dev", "--addr", "127.0.0.1:0", "--data", t.TempDir(), "--heartbeat-window=6s", "--json")
	stdout, err := dev.StdoutPipe()
	check(t, err)
	check(t, dev.Start())
	t.Cleanup(func() { _ = dev.Wait() }) // The end of the test's context has killed it.
	var started struct{ URL string }
	check(t, json.NewDecoder(stdout).Decode(&started))

	w := worker.New(worker.Options{URL: started.URL, Queue: "cases", Log: slog.New(slog.DiscardHandler)})
	worker.Handle(w, "script", "1", (&interpreter{runs: map[string][]string{}}).script)
	worker.Handle(w, "echo", "1", func(_ context.Context, j *worker.Job[any]) (any, error) { return j.Data, nil })
	go func() { _ = w.Run(t.Context()) }() // If it fails, so does every case.
	c, err := client.New(client.Options{URL: started.URL})
	check(t, err)
	return c, started.URL
}

func TestTheGoLibraryPassesTheCases(t *testing.T) {
	text, err := os.ReadFile("cases.json")
	check(t, err)
	var suite struct {
		Unchanged []string
		Scripts   []scriptCase
	}
	if check(t, json.Unmarshal(text, &suite)); len(suite.Unchanged) == 0 || len(suite.Scripts) == 0 {
		t.Fatal("there are no cases")
	}
	c, url := serve(t)
	t.Run("the manual's first worker", func(t *testing.T) { runManualsWorker(t, c, url) })
	for _, data := range suite.Unchanged {
		id := submit(t, c, "cases", "echo", json.RawMessage(data), 0)
		if ended := until(t, c, id, func(got task.Task) bool { return got.State.Ended() }); string(ended.Result) != data {
			t.Errorf("%s came back as %s, with the error %v", data, ended.Result, ended.Error)
		}
	}
	for _, sc := range suite.Scripts {
		t.Run(sc.Name, func(t *testing.T) {
			id := submit(t, c, "cases", "script", sc.Script, sc.RetryDelayMS)
			sc.act(t, c, id)
			sc.verify(t, c, until(t, c, id, func(got task.Task) bool { return got.State.Ended() && got.Undo != task.UndoRunning }))
		})
	}
}

// runManualsWorker runs the example that the pages for Python and TypeScript also begin with.
func runManualsWorker(t *testing.T, c *client.Client, url string) {
	page, err := os.ReadFile("../../../docs/workers.md")
	check(t, err)
	block := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the page has no such example")
	}
	source := filepath.Join(t.TempDir(), "main.go")
	check(t, os.WriteFile(source, block[1], 0o600))
	example := exec.CommandContext(t.Context(), build(t, source))
	example.Env = []string{"ERRAND_URL=" + url, "ERRAND_QUEUE=export"}
	check(t, example.Start())
	t.Cleanup(func() { _ = example.Wait() })
	id := submit(t, c, "export", "export", json.RawMessage(`{"pages":3}`), 0)
	verifyResult(t, until(t, c, id, func(got task.Task) bool { return got.State.Ended() }), 3.0)
}

func submit(t *testing.T, c *client.Client, queue, program string, data json.RawMessage, retryDelayMS int64) (id string) {
	submitted, err := c.Submit(t.Context(), task.SubmitTask{
		TenantID: "acme", Namespace: "cases", Queue: queue, Program: task.Program{ID: program, Version: "1"}, Data: data,
		RetryPolicy: task.RetryPolicy{MaxAttempts: 3, RetryDelayMS: retryDelayMS},
	}, client.SubmitOptions{})
	check(t, err)
	return submitted.Task.TaskID
}

func until(t *testing.T, c *client.Client, id string, holds func(task.Task) bool) task.Task {
	t.Helper()
	for giveUpAt := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		got, err := c.Get(t.Context(), id)
		if check(t, err); holds(got) {
			return got
		} else if time.Now().After(giveUpAt) {
			t.Fatalf("the task is still %s (%s), with the error %v", got.State, got.WaitReason, got.Error)
		}
	}
}

func (sc scriptCase) act(t *testing.T, c *client.Client, id string) {
	for _, action := range sc.Actions {
		got := until(t, c, id, func(got task.Task) bool {
			return string(got.State) == action.When || action.When == "checkpoint" && got.Checkpoint != nil
		})
		var err error
		switch action.Do {
		case "signal":
			err = c.Signal(t.Context(), id, task.Signal{Name: action.Name, Data: action.Value}, client.SignalOptions{})
		case "cancel":
			_, err = c.Cancel(t.Context(), id)
		case "undo":
			_, err = c.Undo(t.Context(), id)
		case "retry":
			_, err = c.Retry(t.Context(), id, task.Retry{RunID: got.RunID, FromStep: action.Name})
		}
		check(t, err)
	}
}

func (sc scriptCase) verify(t *testing.T, c *client.Client, got task.Task) {
	want, failure := sc.Expect, cmp.Or(got.Error, &task.Failure{})
	if got.State != want.State || got.Undo != want.Undo || !strings.Contains(failure.Message, want.Error) {
		t.Fatalf("the task is %s with the undo %q and the error %v; want %+v", got.State, got.Undo, failure, want)
	}
	if differs(want.Attempt, got.Attempt) || differs(want.Final, got.Final) || differs(want.StepCount, got.StepCount) {
		t.Errorf("the attempt is %d, final is %t, and there are %d steps", got.Attempt, got.Final, got.StepCount)
	}
	verifyResult(t, got, want.Result)
	states, tasks := map[string]task.StepState{}, map[string]string{}
	for step, err := range c.Steps(t.Context(), got.TaskID, client.StepOptions{}) {
		check(t, err)
		states[step.Name], tasks[step.Name] = step.State, step.TaskID
	}
	if want.Steps != nil && !maps.Equal(states, want.Steps) {
		t.Errorf("the steps are %v, want %v", states, want.Steps)
	}
	for step, result := range want.Tasks {
		verifyResult(t, until(t, c, tasks[step], func(got task.Task) bool { return got.State.Ended() }), result)
	}
}

func differs[T comparable](want *T, got T) bool { return want != nil && *want != got }

func verifyResult(t *testing.T, got task.Task, want any) {
	t.Helper()
	var result any
	if got.Result != nil {
		check(t, json.Unmarshal(got.Result, &result))
	}
	if !reflect.DeepEqual(result, want) {
		t.Errorf("the result is %s, want %v", got.Result, want)
	}
}
