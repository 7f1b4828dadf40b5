package worker_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

type (
	intJob      = worker.Job[int]
	flowHandler = func(context.Context, *flow, *intJob) (any, error)
)

var (
	double    = task.Program{ID: "double", Version: "1"}
	errOutage = errors.New("an outage")
)

// flow is one task of a workflow under test, with a service of its own.
type flow struct {
	*errandtest.Service
	t  *testing.T
	id string

	mu     sync.Mutex
	counts map[string]int
}

// newFlow serves handler as the program "flow", and "double", which fails for a negative number. It submits nothing.
func newFlow(t *testing.T, handler flowHandler, options ...worker.HandleOption) *flow {
	f, w := &flow{t: t, counts: map[string]int{}}, worker.New(worker.Options{Log: quiet})
	f.register(w, handler, options...)
	f.Service = errandtest.New(t, w)
	return f
}

func (f *flow) register(w *worker.Worker, handler flowHandler, options ...worker.HandleOption) {
	worker.Handle(w, "flow", "1", func(ctx context.Context, job *intJob) (any, error) {
		f.count("handler")
		return handler(ctx, f, job)
	}, options...)
	worker.Handle(w, double.ID, double.Version, func(_ context.Context, job *intJob) (int, error) {
		if f.count("double"); job.Data < 0 {
			return 0, worker.Permanent(errors.New("negative"))
		}
		return 2 * job.Data, nil
	})
}

// runFlow submits the task, and lets it do what it can without the clock moving.
func runFlow(t *testing.T, handler flowHandler) *flow { return newFlow(t, handler).start() }

func (f *flow) start() *flow {
	f.id = submit(f.t, f.Client, "flow", "0")
	f.ok(f.RunFor(f.t.Context(), 0))
	return f
}

func (f *flow) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// count adds one to a named count, and returns it.
func (f *flow) count(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[name]++
	return f.counts[name]
}

func (f *flow) counted(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts[name]
}

// work is a step's function that counts its calls, and returns the count and err.
func (f *flow) work(name string, err error) func(context.Context, string) (int, error) {
	return func(context.Context, string) (int, error) { return f.count(name), err }
}

func (f *flow) signal(name string, data any) {
	f.t.Helper()
	f.ok(f.Signal(f.t.Context(), f.id, name, data))
}

func (f *flow) get() task.Task {
	f.t.Helper()
	found, err := f.Client.Get(f.t.Context(), f.id)
	f.ok(err)
	return found
}

func (f *flow) retry(retry task.Retry) {
	f.t.Helper()
	retry.RunID = f.get().RunID
	_, err := f.Client.Retry(f.t.Context(), f.id, retry)
	f.ok(err)
}

// ends lets all time pass, and checks that the task's state with its result or error starts with state and holds part.
func (f *flow) ends(state task.State, part string) {
	f.t.Helper()
	f.ok(f.RunUntilIdle(f.t.Context()))
	got := f.get()
	if text := string(got.Result) + cmp.Or(got.Error, &task.Failure{}).Message; got.State != state || !strings.Contains(text, part) {
		f.t.Fatalf("the task is %s with %.500s, want %s with %s", got.State, text, state, part)
	}
}

func (f *flow) wantCounts(want map[string]int) {
	f.t.Helper()
	for name, count := range want {
		if got := f.counted(name); got != count {
			f.t.Errorf("%s ran %d times, want %d", name, got, count)
		}
	}
}

func (f *flow) wantSteps(want string) {
	f.t.Helper()
	var got []string
	for step, err := range f.Client.Steps(f.t.Context(), f.id, client.StepOptions{}) {
		f.ok(err)
		got = append(got, step.Name+":"+string(step.State))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		f.t.Errorf("the steps are %q, want %q", got, want)
	}
}

// everyKind uses each kind of step, and returns what they gave.
func everyKind(ctx context.Context, f *flow, job *intJob) (any, error) {
	undoErr := worker.Undo(ctx, job, "undo", double, 1, worker.Reverses("a"), worker.CallOptions{Queue: "default"})
	a, aErr := worker.Step(ctx, job, "a", f.work("a", nil))
	sleepErr := worker.Sleep(ctx, job, "nap", time.Millisecond)
	signal, signalErr := worker.Await[string](ctx, job, "go", worker.Forever)
	child, childErr := worker.Call[int](ctx, job, "child", double, 21)
	id, detachErr := worker.Detach(ctx, job, "detached", double, 1)
	counts, fanOutErr := worker.FanOutStep(ctx, job, "each", double, []int{1, 2, -1}, worker.FanOutOptions{Mode: task.AllSettled})
	sum, sumErr := worker.Step(ctx, job, "sum", func(ctx context.Context, _ string) (sum int, err error) {
		for member, err := range worker.StepMembers[int](ctx, job, "each") {
			if sum += member.Value; err != nil {
				return 0, err
			}
		}
		return sum, nil
	})
	withdrawErr := worker.Withdraw(ctx, job, "keep", "undo")
	return fmt.Sprint(a, " ", signal, " ", child, len(id), counts.Succeeded, counts.Failed, sum),
		errors.Join(undoErr, aErr, sleepErr, signalErr, childErr, detachErr, fanOutErr, sumErr, withdrawErr)
}

const everyKindGives = `"1 now 42 36 2 1 6"`

func TestNoStoredStepRunsAgainWhenTheWorkerDiesAfterEachOne(t *testing.T) {
	for crash, handlerCalls := range map[bool]int{false: 5, true: 10} {
		f := newFlow(t, everyKind)
		if crash {
			f.CrashAfterEveryStep()
		}
		f.start().ok(f.RunUntilIdle(t.Context()))
		if waiting := f.get(); waiting.WaitReason != task.WaitSignal {
			t.Fatalf("the task is %s, for %q (%v)", waiting.State, waiting.WaitReason, waiting.Error)
		}
		f.signal("go", "now")
		f.ends(task.Succeeded, everyKindGives)
		f.wantCounts(map[string]int{"a": 1, "double": 5, "handler": handlerCalls})
	}
}

func TestAStepThatWasNotStoredRunsAgainWithItsOwnKey(t *testing.T) {
	var keys []string
	f := newFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		note := func(_ context.Context, key string) (int, error) {
			keys = append(keys, key)
			return 0, nil
		}
		_, _ = worker.Step(ctx, job, "a", note)
		return worker.Step(ctx, job, "b", note)
	})
	f.CrashBeforeEveryStepIsStored()
	f.start().ends(task.Succeeded, "0")
	if len(keys) != 4 || keys[0] != keys[1] || keys[1] == keys[2] || keys[2] != keys[3] {
		t.Errorf("the keys are %q", keys)
	}
}

func TestWorkflowsRunOverHTTPWithMoreStepsAndItemsThanOneRequestHolds(t *testing.T) {
	f := &flow{t: t, counts: map[string]int{}, Service: errandtest.New(t)}
	w, big := worker.New(worker.Options{URL: f.URL, Log: quiet}), strings.Repeat("x", 900_000)
	worker.Handle(w, "length", "1", func(_ context.Context, job *worker.Job[string]) (int, error) { return len(job.Data), nil })
	f.register(w, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		var large []*worker.Future[string]
		for i := range 4 {
			large = append(large, worker.StartStep(ctx, job, fmt.Sprint("large", i), func(context.Context, string) (string, error) {
				f.count("large")
				return big, nil
			}))
		}
		texts, err := worker.Results(ctx, large)
		if err != nil {
			return nil, err
		}
		counts, err := worker.FanOutStep(ctx, job, "lengths", task.Program{ID: "length", Version: "1"}, texts, worker.FanOutOptions{})
		if err != nil || counts.Succeeded != 4 {
			return counts, err
		}
		return everyKind(ctx, f, job)
	})
	ctx, stop := context.WithCancel(t.Context())
	var running errgroup.Group
	running.Go(func() error { return w.Run(ctx) })
	f.id = submit(t, f.Client, "flow", "0")
	f.signal("go", "now")
	got := ending(t, f.Client, f.id)
	stop()
	f.Close() // That ends the worker's open claim.
	if f.ok(running.Wait()); got != "succeeded 1 "+everyKindGives {
		t.Error(got)
	}
	f.wantCounts(map[string]int{"large": 4, "a": 1})
}

func TestNewCodeMayAddAndSwapSteps(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		names := []string{"a", "b"}
		if f.counted("handler") > 1 {
			names = []string{"new", "b", "a"}
		}
		for _, name := range names {
			_, _ = worker.Step(ctx, job, name, f.work(name, nil))
		}
		return "done", worker.Sleep(ctx, job, "deploy", time.Hour)
	})
	f.ends(task.Succeeded, "done")
	f.wantCounts(map[string]int{"a": 1, "b": 1, "new": 1})
}

func TestMistakesFailTheTaskAtOnceAndSayWhatToChangeEvenIfTheyAreIgnored(t *testing.T) {
	text := func(context.Context, string) (string, error) { return "text", nil }
	for want, mistake := range map[string]func(context.Context, *flow, *intJob){
		`"a" is used twice; give each step its own name`: func(ctx context.Context, f *flow, job *intJob) {
			for range 2 {
				if n, err := worker.Step(ctx, job, "a", f.work("a", nil)); f.count("loop") == 2 && (n != 0 || err == nil) {
					t.Errorf("the second use of the name gave %d, %v", n, err)
				}
			}
		},
		`"a" does not fit int; use a type that can read it`: func(ctx context.Context, f *flow, job *intJob) {
			if f.counted("handler") == 1 {
				_, _ = worker.Step(ctx, job, "a", text)
				_ = worker.Sleep(ctx, job, "deploy", time.Hour)
			}
			_, _ = worker.Step(ctx, job, "a", f.work("a", nil))
		},
		`kind sleep, and the code now asks for work`: func(ctx context.Context, f *flow, job *intJob) {
			if f.counted("handler") == 1 {
				_ = worker.Sleep(ctx, job, "a", time.Hour)
			}
			_, _ = worker.Step(ctx, job, "a", text)
		},
		`"outer" uses another step`: func(ctx context.Context, _ *flow, job *intJob) {
			_, _ = worker.Step(ctx, job, "outer", func(ctx context.Context, _ string) (string, error) { return worker.Step(ctx, job, "in", text) })
		},
		`"a" cannot be written as JSON`: func(ctx context.Context, _ *flow, job *intJob) {
			_, _ = worker.Step(ctx, job, "a", func(context.Context, string) (func(), error) { return func() {}, nil })
		},
		`the step "huge" cannot be stored: result is over the limit`: func(ctx context.Context, _ *flow, job *intJob) {
			_, _ = worker.Step(ctx, job, "huge", func(context.Context, string) (string, error) { return strings.Repeat("x", 1<<20), nil })
		},
		`the step "" cannot be stored`: func(ctx context.Context, f *flow, job *intJob) {
			_, _ = worker.Step(ctx, job, "", f.work("later", nil))
		},
		`sleep_ms must be`: func(ctx context.Context, _ *flow, job *intJob) { _ = worker.Sleep(ctx, job, "a", worker.Forever) },
		`the step "drop": invalid_input`: func(ctx context.Context, _ *flow, job *intJob) {
			_ = worker.Withdraw(ctx, job, "drop", "nothing")
		},
		`the step "far": invalid_input`: func(ctx context.Context, _ *flow, job *intJob) {
			_, _ = worker.Call[int](ctx, job, "far", double, 1, worker.CallOptions{RunAt: job.Now().AddDate(2, 0, 0)})
		},
		`make it a child with StartCall`: func(ctx context.Context, _ *flow, job *intJob) {
			_, _ = worker.First(ctx, job, "race", worker.StartStep(ctx, job, "a", text))
		},
		`return that from the handler itself`: func(ctx context.Context, f *flow, job *intJob) {
			_, _ = worker.Step(ctx, job, "a", f.work("a", worker.Continue(1)))
		},
		`call FanOutStep with that name first`: func(ctx context.Context, _ *flow, job *intJob) {
			for range worker.StepMembers[int](ctx, job, "none") {
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
				mistake(ctx, f, job)
				_, _ = worker.Step(ctx, job, "later", f.work("later", nil))
				return "ignored", nil
			})
			if f.ends(task.Failed, want); f.get().Attempt != 1 || !f.get().CanRetry {
				t.Errorf("the task ended as %+v", f.get())
			}
			f.wantCounts(map[string]int{"later": 0})
		})
	}
}

func TestATaskSuspendsWhateverItsHandlerDoesWithTheError(t *testing.T) {
	for name, swallow := range map[string]func(error) (any, error){
		"returns a result": func(error) (any, error) { return "too early", nil },
		"fails for good":   func(err error) (any, error) { return nil, worker.Final(errors.New(err.Error())) },
		"panics":           func(err error) (any, error) { panic(err) },
	} {
		t.Run(name, func(t *testing.T) {
			f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
				_, err := worker.Await[int](ctx, job, "go", worker.Forever)
				if _, _ = worker.Step(ctx, job, "later", f.work("later", nil)); errors.Is(err, worker.ErrSuspended) {
					return swallow(err)
				}
				return "in time", err
			})
			f.wantSteps("go:pending")
			f.wantCounts(map[string]int{"later": 0})
			f.signal("go", 1)
			f.ends(task.Succeeded, "in time")
		})
	}
}

func TestACaughtFailureIsTheSameAfterAWaitAndAfterARetry(t *testing.T) {
	var seen []string
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		_, err := worker.Step(ctx, job, "card", f.work("card", worker.Permanent(errors.New("declined"))))
		if failure, failed := errors.AsType[*task.Failure](err); failed {
			seen = append(seen, fmt.Sprint(err, failure))
		}
		_, _ = worker.Step(ctx, job, "invoice", f.work("invoice", nil))
		if err := worker.Sleep(ctx, job, "nap", time.Hour); err != nil {
			return nil, err
		}
		if f.count("end") == 1 {
			return nil, worker.Permanent(errOutage)
		}
		return "invoiced", nil
	})
	f.ends(task.Failed, "an outage")
	f.retry(task.Retry{})
	f.ends(task.Succeeded, "invoiced")
	f.wantCounts(map[string]int{"card": 1, "invoice": 1})
	if len(seen) != 3 || len(slices.Compact(seen)) != 1 {
		t.Errorf("the handler saw %q", seen)
	}
}

func TestEachStepHasAllTheAttemptsAndOnlyTheLastErrorIsStored(t *testing.T) {
	f := newFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		_, _ = worker.Step(ctx, job, "flaky", func(context.Context, string) (int, error) {
			if f.count("flaky") < 3 {
				panic("not yet")
			}
			return 0, nil
		})
		if _, err := worker.Step(ctx, job, "down", f.work("down", errOutage)); err != nil {
			return worker.Step(ctx, job, "fallback", f.work("fallback", nil))
		}
		return nil, nil
	}, worker.WithBackoff(time.Hour, 24*time.Hour))
	began := f.Now()
	f.start().ends(task.Succeeded, "1")
	f.wantCounts(map[string]int{"flaky": 3, "down": 3, "fallback": 1})
	f.wantSteps("down:failed fallback:succeeded flaky:succeeded")
	if took := f.get().EndedAt.Sub(began); took < 3*time.Hour || took > 6*time.Hour+time.Minute {
		t.Errorf("the delays, of up to one hour and two for each step, took %v", took)
	}
}

func TestAStepCanSnoozeOrFailItsTaskForGood(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		_, _ = worker.Step(ctx, job, "a", func(context.Context, string) (int, error) {
			if f.count("a") < 5 {
				return 0, worker.Snooze(time.Hour)
			}
			return 0, worker.Final(errors.New("fraud"))
		})
		return "caught", nil
	})
	if f.ends(task.Failed, `the step "a" failed: fraud`); !f.get().Final {
		t.Error("the failure is not final")
	}
}

func TestARetryRunsAgainAllTheStepsThatFailedSideBySide(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		down, failed := f.counted("mended") == 0, make(chan struct{}, 2)
		fail := func(context.Context, string) (int, error) {
			if failed <- struct{}{}; down {
				return 0, worker.Permanent(errOutage)
			}
			return 1, nil
		}
		return worker.Results(ctx, []*worker.Future[int]{
			worker.StartStep(ctx, job, "a", fail),
			worker.StartStep(ctx, job, "b", fail),
			worker.StartStep(ctx, job, "slow", func(context.Context, string) (int, error) {
				<-failed // It can end only if the others run beside it.
				<-failed
				return f.count("slow"), nil
			}),
		})
	})
	f.ends(task.Failed, "the step \"a\" failed: an outage\nthe step \"b\" failed")
	f.wantSteps("a:failed b:failed slow:succeeded")
	f.count("mended")
	f.retry(task.Retry{})
	f.ends(task.Succeeded, "[1,1,1]")
}

func TestARetryRunsAgainAStepThatFailedBeforeTheHandlerWaitedForIt(t *testing.T) {
	failed := make(chan struct{})
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		early := worker.StartStep(ctx, job, "early", func(context.Context, string) (int, error) {
			if f.count("early") == 1 {
				close(failed)
				return 0, worker.Permanent(errOutage)
			}
			return 1, nil
		})
		<-failed
		for _, name := range []string{"b", "c"} {
			if _, err := worker.Step(ctx, job, name, func(context.Context, string) (int, error) { return f.count(name), nil }); err != nil {
				return nil, err
			}
		}
		return early.Wait(ctx)
	})
	f.ends(task.Failed, `the step "early" failed: an outage`)
	f.retry(task.Retry{})
	f.ends(task.Succeeded, "1")
	f.wantCounts(map[string]int{"early": 2, "b": 1, "c": 1})
}

func TestAFunctionThatWaitsForAFailedStepReturnsWhenTheAttemptEnds(t *testing.T) {
	failed, returned := make(chan struct{}), make(chan error, 1)
	f := newFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		// The function ignores its own context, so the library cannot see that one step is inside the other.
		_, err := worker.Step(ctx, job, "outer", func(context.Context, string) (int, error) {
			return worker.Step(ctx, job, "inner", func(context.Context, string) (int, error) {
				close(failed)
				return 0, worker.Permanent(errOutage)
			})
		})
		returned <- err
		return nil, err
	})
	id := submit(t, f.Client, "flow", "0")
	<-failed
	_, err := f.Client.Cancel(t.Context(), id)
	f.ok(err)
	if err := <-returned; err == nil || !strings.Contains(err.Error(), "must not use or wait for another step") {
		t.Errorf("the outer step returned %v", err)
	}
}

func TestASuspensionWaitsForRunningStepsAndKeepsTheirResults(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		group, groupCtx := errgroup.WithContext(ctx)
		suspended, started := make(chan struct{}), make(chan struct{}, 1)
		kept := worker.StartStep(ctx, job, "kept", func(context.Context, string) (int, error) {
			<-suspended
			return f.count("kept"), nil
		})
		group.Go(func() error {
			_, err := worker.Step(groupCtx, job, "cut short", func(ctx context.Context, _ string) (int, error) {
				if started <- struct{}{}; f.count("cut short") == 1 {
					<-ctx.Done()
				}
				return 0, ctx.Err()
			})
			return err
		})
		group.Go(func() error {
			defer close(suspended)
			<-started
			return worker.Sleep(ctx, job, "nap", time.Hour)
		})
		if err := group.Wait(); err != nil {
			return nil, err
		}
		return kept.Wait(ctx)
	})
	f.wantSteps("kept:succeeded nap:pending")
	f.ends(task.Succeeded, "1")
	f.wantCounts(map[string]int{"handler": 2, "kept": 1, "cut short": 2})
}

func TestFiveHundredEqualChildrenWakeTheirParentOnce(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		children := make([]*worker.Future[int], 500)
		for i := range children {
			children[i] = worker.StartCall[int](ctx, job, fmt.Sprint("child", i), double, 1)
		}
		results, err := worker.Results(ctx, children)
		return slices.Compact(results), err
	})
	f.ends(task.Succeeded, "[2]")
	f.wantCounts(map[string]int{"handler": 2, "double": 500})
}

func TestAChildThatEndsWhileAStepRunsStillWakesItsParent(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		child := worker.StartCall[int](ctx, job, "child", double, -1)
		_, _ = worker.Step(ctx, job, "meanwhile", func(ctx context.Context, _ string) (task.State, error) {
			for step := range f.Client.Steps(ctx, job.TaskID, client.StepOptions{}) {
				ended, err := f.Client.Wait(ctx, step.TaskID)
				return ended.State, err
			}
			return "", worker.Final(errors.New("the child was not started before the step"))
		})
		return child.Wait(ctx)
	})
	f.ends(task.Failed, `the step "child" failed: negative`)
}

func TestTheSameStepWinsOnEveryReplayAndALoserTakesNoSignal(t *testing.T) {
	var winners []string
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		answer := worker.StartAwait[int](ctx, job, "answer", worker.Forever)
		winner, err := worker.First(ctx, job, "race",
			answer, worker.StartSleep(ctx, job, "slow", 2*time.Hour), worker.StartSleep(ctx, job, "fast", time.Hour))
		if err != nil {
			return nil, err
		}
		if _, err := answer.Wait(ctx); !errors.Is(err, worker.ErrWithdrawn) {
			return nil, fmt.Errorf("the loser gave: %w", err)
		}
		winners = append(winners, winner)
		return worker.Await[int](ctx, job, "late answer", worker.Forever, worker.SignalName("answer"))
	})
	f.ok(f.RunFor(t.Context(), 3*time.Hour))
	f.signal("answer", 7)
	if f.ends(task.Succeeded, "7"); !slices.Equal(winners, []string{"fast", "fast"}) {
		t.Errorf("the winners were %q", winners)
	}
}

func TestTheFirstCallAndTheReplayReturnTheSameValue(t *testing.T) {
	type private struct{ Shown, hidden int }
	var seen []string
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		values := []any{int64(9223372036854775807), nil, strings.Repeat("x", 1<<20-2), private{1, 2}, json.RawMessage(`{"b":1.50, "a":1}`)}
		for i, value := range values {
			got, err := worker.Step(ctx, job, fmt.Sprint(i), func(context.Context, string) (any, error) { return value, nil })
			seen = append(seen, fmt.Sprintf("%#v %v", got, err))
		}
		return "same", worker.Sleep(ctx, job, "nap", time.Hour)
	})
	f.ends(task.Succeeded, "same")
	if !slices.Equal(seen[:5], seen[5:]) || seen[0] != `"9223372036854775807" <nil>` || len(seen[2]) < 1<<20 {
		t.Errorf("the calls saw %.80q", seen)
	}
}

func TestALoopTakesWaitingSignalsInOrderWithoutAReplayForEach(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		var got []int
		err := worker.Sleep(ctx, job, "nap", time.Hour)
		for i := 0; !errors.Is(err, worker.ErrTimedOut); i++ {
			var n int
			if n, err = worker.Await[int](ctx, job, fmt.Sprint("vote", i), time.Hour, worker.SignalName("vote")); err == nil {
				got = append(got, n)
			} else if errors.Is(err, worker.ErrSuspended) {
				return nil, err
			}
		}
		return got, nil
	})
	for _, vote := range []any{1, 2, "not a number", 3, 4, 5} {
		f.signal("vote", vote)
	}
	f.ends(task.Succeeded, "[1,2,3,4,5]")
	f.wantCounts(map[string]int{"handler": 4})
}

func TestSeveralWaitsTakeLargeSignalsAtOnce(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		_ = worker.Sleep(ctx, job, "nap", time.Hour)
		var parts []*worker.Future[string]
		for i := range 4 {
			parts = append(parts, worker.StartAwait[string](ctx, job, fmt.Sprint(i), 0, worker.SignalName("part")))
		}
		texts, err := worker.Results(ctx, parts)
		return len(strings.Join(texts, "")), err
	})
	for range 4 {
		f.signal("part", strings.Repeat("x", 1_000_000))
	}
	f.ends(task.Succeeded, "4000000")
}

func TestAFanOutOfNoItemsSucceedsAtOnce(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, _ *flow, job *intJob) (any, error) {
		counts, err := worker.FanOutStep(ctx, job, "each", double, []int{}, worker.FanOutOptions{})
		for _, err := range worker.StepMembers[int](ctx, job, "each") {
			return "a member", err
		}
		return counts.State, err
	})
	f.ends(task.Succeeded, `"succeeded"`)
	f.wantCounts(map[string]int{"handler": 1})
}

func TestTheStepPastTheLimitIsRefusedBeforeItsWorkIsDone(t *testing.T) {
	f := runFlow(t, func(ctx context.Context, f *flow, job *intJob) (any, error) {
		for i := range task.MaxSteps - 1 {
			worker.StartSleep(ctx, job, fmt.Sprint(i), 0)
		}
		_, _ = worker.Step(ctx, job, "last", f.work("last", nil))
		return worker.Step(ctx, job, "too many", f.work("too many", nil))
	})
	f.ends(task.Failed, "at most 5000 steps; use worker.Continue")
	f.wantCounts(map[string]int{"last": 1, "too many": 0})
}

func TestStepsOfAJobThatNoWorkerMadeFail(t *testing.T) {
	_, err := worker.Step(t.Context(), &intJob{}, "a", func(context.Context, string) (int, error) { panic("it ran") })
	for _, err := range []error{err, worker.Sleep(t.Context(), &intJob{}, "a", 0)} {
		if err == nil || !strings.Contains(err.Error(), "errandtest") {
			t.Errorf("got %v", err)
		}
	}
}
