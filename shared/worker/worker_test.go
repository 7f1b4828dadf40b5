package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

var quiet = slog.New(slog.DiscardHandler)

func submit(t *testing.T, c *client.Client, program, data string) string {
	t.Helper()
	submitted, err := c.Submit(t.Context(), task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default", Program: task.Program{ID: program, Version: "1"},
		Data: json.RawMessage(data), RetryPolicy: task.RetryPolicy{MaxAttempts: 3},
	}, client.SubmitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return submitted.Task.TaskID
}

// ending waits for a task, and spells its state, its attempt, and its result or error.
func ending(t *testing.T, c *client.Client, id string) string {
	t.Helper()
	ended, err := c.Wait(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	if ended.Error != nil {
		return fmt.Sprintf("%s %d %s", ended.State, ended.Attempt, ended.Error.Message)
	}
	return fmt.Sprintf("%s %d %s", ended.State, ended.Attempt, ended.Result)
}

type order struct {
	ID uint64 `json:"id"`
}

func register(w *worker.Worker) {
	worker.Handle(w, "typed", "1", func(_ context.Context, job *worker.Job[order]) (string, error) {
		return fmt.Sprint(job.Data.ID, " ", job.Labels[task.LabelTenantID], " ", job.Program), nil
	})
	worker.Handle(w, "untyped", "1", func(_ context.Context, job *worker.Job[any]) (any, error) { return job.Data, nil })
	worker.Handle(w, "unwritable", "1", func(context.Context, *worker.Job[int]) (func(), error) { return func() {}, nil })
	worker.Handle(w, "permanent", "1", func(context.Context, *worker.Job[int]) (int, error) {
		return 0, fmt.Errorf("wrapped: %w", worker.Permanent(errors.New("never")))
	})
	worker.Handle(w, "resume", "1", func(ctx context.Context, job *worker.Job[int]) (calls int, err error) {
		if _, err := job.LoadCheckpoint(&calls); err != nil || calls == 2 {
			return calls, err
		}
		if err := job.SaveCheckpoint(ctx, calls+1); err != nil || calls == 0 {
			return 0, errors.Join(err, errors.New("again"))
		}
		return 0, worker.Snooze(0)
	})
	worker.Handle(w, "steps", "1", steps)
	worker.Handle(w, "length", "1", func(_ context.Context, job *worker.Job[string]) (int, error) { return len(job.Data), nil })
	worker.Handle(w, "astray", "1", func(context.Context, *worker.Job[int]) (int, error) {
		return 0, worker.FanOut(task.Program{ID: "astray", Version: "1"}, []int{1}, worker.FanOutOptions{Checkpoint: "once", Mode: "any"})
	})
}

// steps fans out to more than one request can hold, then again, and then continues as new with the sum.
func steps(ctx context.Context, job *worker.Job[int]) (sum int, err error) {
	length := task.Program{ID: "length", Version: "1"}
	if job.Data > 0 {
		return job.Data, nil
	}
	if job.FanOut == nil {
		return 0, worker.FanOut(length, slices.Repeat([]string{strings.Repeat("x", 1_000_000)}, 4), worker.FanOutOptions{})
	}
	secondJoin, err := job.LoadCheckpoint(&sum)
	if err != nil {
		return 0, err
	}
	for member, err := range worker.Members[int](ctx, job) {
		if err != nil {
			return 0, err
		}
		sum += member.Value
	}
	if secondJoin {
		return 0, worker.Continue(sum)
	}
	return 0, worker.FanOut(length, []string{"a", "bc"}, worker.FanOutOptions{Checkpoint: sum})
}

func checkHandlers(t *testing.T, c *client.Client) {
	for _, test := range []struct{ program, data, want string }{
		{"typed", `{"id":18446744073709551615}`, `succeeded 1 "18446744073709551615 acme typed@1"`},
		{"typed", `{"id":"seven"}`, `failed 1 the data does not fit the handler of typed@1`},
		{"untyped", `[9223372036854775807,1.0,"<\u0000>"]`, `succeeded 1 [9223372036854775807,1.0,"<\u0000>"]`},
		{"unwritable", `0`, `failed 1 the result cannot be written as JSON`},
		{"permanent", `0`, `failed 1 wrapped: never`},
		{"resume", `0`, `succeeded 2 2`},
		{"steps", `0`, `succeeded 1 4000003`},
		{"astray", `0`, `failed 1 the handler's outcome (fan_out) was refused: invalid_input at "/fan_out/mode"`},
	} {
		if got := ending(t, c, submit(t, c, test.program, test.data)); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s of %s: got %s, want %s", test.program, test.data, got, test.want)
		}
	}
}

// run serves until the test ends.
func run(t *testing.T, w *worker.Worker) {
	done := make(chan error, 1)
	go func() { done <- w.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestHandlersInsideTheService(t *testing.T) {
	w := worker.New(worker.Options{Log: quiet})
	register(w)
	checkHandlers(t, errandtest.New(t, w).Client)
}

func TestHandlersOverHTTP(t *testing.T) {
	service := errandtest.New(t)
	w := worker.New(worker.Options{URL: service.URL, Log: quiet})
	register(w)
	run(t, w)
	checkHandlers(t, service.Client)
}

// deploy serves the API on the AWS adapters, and sets the environment that a container would have.
func deploy(t *testing.T) *client.Client {
	mototest.New(t).Setenv(t)
	config, err := aws.FromEnv(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	config.Log = quiet
	service, err := host.Start(host.Config{App: app.New(config), Addr: "127.0.0.1:0", Open: true, SweepEvery: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.Close)
	c, err := client.New(client.Options{URL: service.URL})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestHandlersPollingSQS(t *testing.T) {
	c := deploy(t)
	w := worker.New(worker.Options{Log: quiet})
	register(w)
	run(t, w)
	checkHandlers(t, c)
}

func TestHandleAnyTakesWhatNoOtherHandlerDoes(t *testing.T) {
	w := worker.New()
	register(w)
	w.HandleAny(func(context.Context, *worker.Job[json.RawMessage]) (json.RawMessage, error) { return nil, nil })
	c := errandtest.New(t, w).Client
	got := ending(t, c, submit(t, c, "anything", `1`)) + ", " + ending(t, c, submit(t, c, "length", `"abc"`))
	if want := "succeeded 1 null, succeeded 1 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMistakeInSettingUpIsNamed(t *testing.T) {
	nothing := func(context.Context, *worker.Job[int]) (int, error) { return 0, nil }
	for want, mistake := range map[string]func(*worker.Worker){
		"already has a handler": func(w *worker.Worker) { register(w); register(w) },
		`"Resize"`:              func(w *worker.Worker) { worker.Handle(w, "Resize", "1", nothing) },
		"first <= most":         func(*worker.Worker) { worker.WithBackoff(time.Minute, time.Second) },
		"has no handler":        func(w *worker.Worker) { panic(w.Run(t.Context())) },
		"cannot run over HTTP":  func(w *worker.Worker) { examples.Register(w); panic(w.Run(t.Context())) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want it to hold %s", got, want)
				}
			}()
			mistake(worker.New(worker.Options{URL: errandtest.New(t).URL}))
		}()
	}
}
