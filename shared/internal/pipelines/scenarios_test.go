package pipelines_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var row = machinetest.Row

func TestTheAccountMonitorGivesItsRightAnswersWithARestartBeforeEachBatch(t *testing.T) {
	cases, err := os.ReadFile("../../examples/testdata/account-monitor.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(cases) {
		var c struct {
			Name    string
			Batches []struct {
				process.Batch
				Expect []json.RawMessage
			}
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			onBoth(t, examples.AccountMonitor(), func(t *testing.T, w *world) {
				var want []string
				for i, batch := range c.Batches {
					w.restart()
					w.process(batch.Batch)
					for _, expected := range batch.Expect {
						want = append(want, strings.ReplaceAll(string(expected), " ", ""))
					}
					if got := w.output(); len(want) == 0 || !slices.Equal(got, want) {
						t.Fatalf("after batch %d the output is\n%s\nwant\n%s", i, got, want)
					}
				}
			})
		})
	}
}

func TestWhenInputGoesQuietABatchWithOnlyAWatermarkFiresTheTimers(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.process(rows(row("a", "once", 50, 100)))
		w.process(upTo(149))
		w.expect("a once absent")
		w.process(upTo(150))
		w.expect("a once absent", "a @once absent")
		if s := w.status(); s.ProcessedSequence != 3 || s.Timers != 0 || s.Keys != 0 || *s.ProcessedWatermarkUS != 150 {
			t.Errorf("the status is %+v", s)
		}
	})
}

// crashAt lets n calls through, and then fails them all. The call at the crash lands if landed is set.
func crashAt(n int, landed bool, crashed *bool) func(porttest.Call, func() error) error {
	return func(_ porttest.Call, do func() error) error {
		if n--; n >= 0 {
			return do()
		}
		if *crashed = true; n == -1 && landed {
			return errors.Join(errCrashed, do())
		}
		return errCrashed
	}
}

func TestACrashAtAnyCallOfTheRunnerGivesTotalsOf60And110OnceEach(t *testing.T) {
	onBoth(t, examples.AccountMonitor(), func(t *testing.T, w *world) {
		var want []string
		for i, crashed := 0, true; crashed; i++ {
			// The name is long enough to put batches, changes and output in blobs.
			account := fmt.Sprint(i, strings.Repeat("a", 4000))
			for _, payment := range []int{60, 50} {
				w.send(rows(fmt.Appendf(nil, `{"account":%q,"amount":%d,"ts":1}`, account, payment)))
			}
			crashed = false
			w.fault = crashAt(i/2, i%2 == 1, &crashed)
			if err := w.tryDeliver(); (err != nil) != crashed {
				t.Fatalf("crash %d: the worker met %v", i, err)
			}
			if w.restart(); w.status().Lag > 0 {
				w.sweepAfter(2 * grace)
				w.deliver()
			}
			want = append(want,
				fmt.Sprintf(`{"account":%q,"kind":"running","total":60,"ts":1}`, account),
				fmt.Sprintf(`{"account":%q,"kind":"threshold","total":110,"ts":1}`, account))
		}
		if got := w.output(); len(want) < 20 || !slices.Equal(got, want) {
			t.Errorf("%d rows differ from the %d expected", len(got), len(want))
		}
	})
}

func TestABatchThatArrivesAsTheRunnerReleasesIsProcessed(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.send(rows(row("a", "add", 60, 1)))
		run := w.claim()
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpTransact {
				w.restart() // The batch comes through another process, between the runner's read and its write.
				w.send(rows(row("a", "add", 50, 2)))
			}
			return do()
		}
		if more, err := run.ProcessNext(w.ctx); !more || err != nil {
			t.Fatalf("the runner let go of its lease: %v", err)
		}
		if more, err := run.ProcessNext(w.ctx); more || err != nil {
			t.Fatalf("the runner kept its lease: %v", err)
		}
		w.process(rows(row("a", "read", 0, 3)))
		w.expect("a add absent", "a add 60", "a read 110")
	})
}

func TestABatchIsProcessedThoughTheAPIDiesAfterTheAppend(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpSend {
				return errCrashed
			}
			return do()
		}
		w.process(rows(row("a", "add", 60, 1)))
		if s := w.status(); s.Lag != 1 || s.WaitReason == "" {
			t.Errorf("the status is %+v", s)
		}
		w.recover()
		w.expect("a add absent")
	})
}

func TestAPausedRunnerCommitsNothing(t *testing.T) {
	upgraded := probe().Descriptor
	upgraded.Limits.MaxKeys++
	for name, meanwhile := range map[string]func(*world){
		"after a takeover": (*world).recover,
		"after an upgrade": func(w *world) { w.check(w.upgrade(upgraded)) },
		"after a delete": func(w *world) {
			w.check(w.service.Delete(w.ctx, scope, w.id))
			w.create()
			w.send(rows(row("a", "add", 60, 1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, probe(), func(t *testing.T, w *world) {
				w.send(rows(row("a", "add", 60, 1)))
				w.function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
					w.function = probe()
					w.restart()
					meanwhile(w)
					w.usage.Reset()
					activations[0].State = process.State{Kind: process.StateValue, Value: 666}
					return w.function.Handler(ctx, activations)
				}
				w.restart()
				paused := w.claim()
				if more, err := paused.ProcessNext(w.ctx); more || err != nil {
					t.Errorf("the paused runner goes on: %v", err)
				}
				if err := paused.Beat(w.ctx); !errors.Is(err, task.ErrLeaseLost) {
					t.Errorf("its beat gave %v", err)
				}
				if units := w.usage.Counts().WriteUnits; units > 0 {
					t.Errorf("it spent %d write units", units)
				}
				w.process(rows(row("a", "read", 0, 2)))
				w.expect("a add absent", "a read 60")
			})
		})
	}
}

func TestAPeriodicTimerFiresForEachPeriodOfALargeWatermarkJump(t *testing.T) {
	const periods = 1001
	onBoth(t, probe(), func(t *testing.T, w *world) {
		// The timer stops at a multiple of 5, so this one is kept from ever seeing the state.
		w.function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
			activations[0].State = process.State{}
			return probe().Handler(ctx, activations)
		}
		w.restart()
		w.process(upTo((periods-1)*machinetest.TickUS+5, row("a", "tick", 0, 0)))
		fired := w.output()[1:]
		for i, line := range fired {
			if !strings.HasSuffix(line, fmt.Sprintf(`"ts":%d}`, i*machinetest.TickUS)) {
				t.Fatalf("firing %d is %s", i, line)
			}
		}
		if s := w.status(); len(fired) != periods || s.ProcessedSequence != 1 || s.Timers != 1 {
			t.Errorf("the timer fired %d times, and the status is %+v", len(fired), s)
		}
	})
}

func TestAbsentNullAndAValueStayDistinctAcrossARestart(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.process(rows(row("null", "null", 0, 1), row("zero", "add", 0, 1), row("cleared", "add", 7, 1)))
		w.process(rows(row("cleared", "clear", 0, 2), row("timed", "once", 9, 2)))
		w.restart()
		for key, want := range map[string]string{
			"null":    `{"key":{"key":"null"},"state":"null","timers":[],"processed_sequence":2}`,
			"zero":    `{"key":{"key":"zero"},"state":"value","value":0,"timers":[],"processed_sequence":2}`,
			"cleared": `{"key":{"key":"cleared"},"state":"absent","timers":[],"processed_sequence":2}`,
			"timed":   `{"key":{"key":"timed"},"state":"absent","timers":[{"name":"once","at_us":11}],"processed_sequence":2}`,
		} {
			state, err := w.service.KeyState(w.ctx, scope, w.id, fmt.Appendf(nil, `{ "key": %q }`, key))
			if got, _ := json.Marshal(state); string(got) != want {
				t.Errorf("got %s and %v, want %s", got, err, want)
			}
		}
		w.process(rows(row("null", "read", 0, 3), row("zero", "read", 0, 3), row("cleared", "read", 0, 3)))
		w.expect("null null absent", "zero add absent", "cleared add absent", "cleared clear 7", "timed once absent",
			"null read null", "zero read 0", "cleared read absent")
	})
}
