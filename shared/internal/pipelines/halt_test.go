package pipelines_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// guarded is the probe, but asks guard about each activation first.
func guarded(guard func(context.Context, process.Activation) error) process.Function {
	function := probe()
	handle := function.Handler
	function.Handler = func(ctx context.Context, activations []process.Activation) ([]process.Result, error) {
		for i, a := range activations {
			if err := guard(ctx, a); err != nil {
				return nil, &process.ActivationError{Index: i, Err: err}
			}
		}
		return handle(ctx, activations)
	}
	return function
}

func (w *world) skip(haltID uint64) error {
	_, err := w.service.Skip(w.ctx, scope, w.id, process.Resolve{HaltID: haltID})
	return err
}

func (w *world) resume(haltID uint64) {
	w.t.Helper()
	_, err := w.service.Resume(w.ctx, scope, w.id, process.Resolve{HaltID: haltID})
	w.check(err)
	w.deliver()
}

func TestAHaltNamesItsRowKeepsAcceptingAndSkipsOnlyOnce(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.process(rows(row("a", "add", 1, 1), row("b", "fail", 0, 1), row("c", "fail", 0, 1), row("a", "add", 1, 1)))
		w.process(rows(row("a", "read", 0, 2)))
		halt := w.halt(process.HaltHandlerFailed)
		if halt.Sequence != 1 || *halt.Row != 1 || string(halt.Key) != `{"key":"b"}` || halt.Message != "the row says to fail" {
			t.Errorf("the halt is %+v", halt)
		}
		w.expect("a add absent")
		w.refused(w.skip(halt.HaltID+1), task.ErrConflict, "no halt 2")
		for range 2 {
			w.check(w.skip(halt.HaltID))
			w.restart()
			w.deliver()
		}
		if halt = w.halt(process.HaltHandlerFailed); *halt.Row != 2 {
			t.Errorf("the second halt is %+v", halt)
		}
		w.check(w.skip(halt.HaltID))
		w.deliver()
		w.expect("a add absent", "a add 1", "a read 2")
		if s := w.status(); s.State != process.PipelineRunning || s.Skipped != 2 || s.Lag != 0 || s.OutputRows != 3 {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestATimerThatFailsCanBeResumedOrSkipped(t *testing.T) {
	broken := map[string]bool{`{"key":"a"}`: true, `{"key":"b"}`: true}
	w := newWorld(t, guarded(func(_ context.Context, a process.Activation) error {
		if a.Timer != "" && broken[string(a.Key)] {
			return errors.New("\x00\xff" + strings.Repeat("é", 1<<20))
		}
		return nil
	}))
	w.process(upTo(9, threeTimers().Rows...))
	halt := w.halt(process.HaltHandlerFailed)
	if halt.Timer != "once" || halt.Row != nil || len(halt.Message) > 2048 || !utf8.ValidString(halt.Message) {
		t.Errorf("the halt names the timer %q, in a message of %d bytes", halt.Timer, len(halt.Message))
	}
	delete(broken, string(halt.Key))
	w.resume(halt.HaltID)
	w.check(w.skip(w.halt(process.HaltHandlerFailed).HaltID))
	w.deliver()
	w.expect("a once absent", "b once absent", "c once absent", "a @once absent", "c @once absent")
}

func TestOnlyAReplaySafeHandlerIsRetriedAndNeverEarly(t *testing.T) {
	for _, c := range []struct {
		determinism     process.Determinism
		failures, calls int
		state           process.PipelineState
	}{
		{process.Undeclared, 1, 1, process.PipelineHalted},
		{process.ReplaySafe, 3, 4, process.PipelineRunning},
		{process.ReplaySafe, 4, 4, process.PipelineHalted},
	} {
		calls := 0
		function := guarded(func(context.Context, process.Activation) error {
			if calls++; calls <= c.failures {
				return errors.New("not yet")
			}
			return nil
		})
		function.Descriptor.Determinism = c.determinism
		w := newWorld(t, function)
		w.send(rows(row("a", "read", 0, 1)))
		w.sent = slices.Repeat(w.sent, 5)
		if w.deliver(); calls != 1 {
			t.Errorf("%+v: repeated messages led to %d calls at once", c, calls)
		}
		for range 5 {
			w.now = w.now.Add(2 * time.Second)
			w.deliver()
		}
		if s := w.status(); calls != c.calls || s.State != c.state {
			t.Errorf("%+v: after %d calls the pipeline is %s", c, calls, s.State)
		}
	}
}

func TestARowThatKillsItsWorkerIsFoundAndCanBeSkipped(t *testing.T) {
	w := newWorld(t, guarded(func(_ context.Context, a process.Activation) error {
		if string(a.Key) == `{"key":"k700"}` {
			runtime.Goexit()
		}
		return nil
	}))
	w.send(adding(1000))
	lost := 0
	for ; w.status().Error == nil && lost < 20; lost += w.sweepAfter(window).Expired {
		var worker sync.WaitGroup
		worker.Go(w.deliver)
		worker.Wait()
		w.restart()
	}
	halt := w.halt(process.HaltRunnerLost)
	if *halt.Row != 700 || lost > 10 {
		t.Errorf("after %d losses the halt names the row %d", lost, *halt.Row)
	}
	w.check(w.skip(halt.HaltID))
	if w.deliver(); len(w.output()) != 999 {
		t.Errorf("the output has %d rows", len(w.output()))
	}
}

func TestRunnersThatNeverGetAsFarAsARowHaltThePipelineInTheEnd(t *testing.T) {
	w := newWorld(t, probe())
	w.send(adding(1))
	for range 10 {
		w.claim()
		w.sweepAfter(window)
	}
	halt := w.halt(process.HaltRunnerLost)
	w.refused(w.skip(halt.HaltID), task.ErrConflict, "nothing to skip")
	w.resume(halt.HaltID)
	w.expect("k0 add absent")
}

func TestAWorkerWithAnotherDigestPassesThePipelineOnUntilItHaltsByName(t *testing.T) {
	w := newWorld(t, probe())
	w.function.Descriptor.ImplementationDigest = strings.Repeat("0", 64)
	w.restart()
	began := w.now
	w.process(adding(1))
	if reason := w.status().WaitReason; !strings.Contains(reason, probe().Descriptor.ImplementationDigest) {
		t.Errorf("the reason to wait is %q", reason)
	}
	for len(w.sent) > 0 && w.now.Sub(began) < 2*time.Hour {
		w.now = w.sent[0].at
		w.deliver()
	}
	if halt := w.halt(process.HaltUnknownFunction); !strings.Contains(halt.Message, `"probe"`) || halt.HaltedAt.Sub(began) < time.Hour {
		t.Errorf("the halt is %+v", halt)
	}
	w.check(w.upgrade(w.function.Descriptor))
	w.deliver()
	w.expect("k0 add absent")
}

func TestAMissingBatchIsTriedAgainAndThenHaltsWithThoseBeforeItDone(t *testing.T) {
	w := newWorld(t, probe())
	w.send(adding(1))
	var blob string
	w.fault = func(call porttest.Call, do func() error) error {
		blob += call.Blob
		return do()
	}
	w.send(adding(500))
	w.fault = nil
	body, err := w.bare.Blobs.Get(w.ctx, blob)
	w.check(errors.Join(err, w.bare.Blobs.Delete(w.ctx, blob)))
	if w.deliver(); w.status().Error != nil {
		t.Error("the pipeline halted at once")
	}
	for range 3 {
		w.recover()
	}
	halt := w.halt(process.HaltUnreadable)
	if w.expect("k0 add absent"); halt.Sequence != 2 {
		t.Errorf("the halt is %+v", halt)
	}
	w.check(w.bare.Blobs.Put(w.ctx, blob, body))
	if w.resume(halt.HaltID); w.status().Keys != 500 {
		t.Errorf("the status is %+v", w.status())
	}
}
