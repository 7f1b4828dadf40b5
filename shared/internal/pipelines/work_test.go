package pipelines_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
)

// slowWorld runs on synctest's clock, with a handler that takes so long for each row, and sweeps meanwhile.
func slowWorld(t *testing.T, perRow time.Duration, test func(w *world, calls *int)) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		function := guarded(func(ctx context.Context, _ process.Activation) error {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(perRow):
				calls++
				return nil
			}
		})
		function.Descriptor.Limits.MaxBatchRows = 1
		w := newWorld(t, function)
		w.clock = time.Now
		test(w, &calls)
	})
}

func (w *world) accept() func(context.Context) {
	w.t.Helper()
	frame, _ := w.receive()
	run, err := w.runner.Claim(w.ctx, queue, frame)
	if w.check(err); run == nil {
		w.t.Fatal("there was nothing to do")
	}
	return func(ctx context.Context) { executor.RunPipeline(ctx, run, w.backend.Log) }
}

// workFor is one invocation of a Lambda function with that much time.
func (w *world) workFor(d time.Duration) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, d)
	defer cancel()
	if w.accept()(ctx); ctx.Err() != nil {
		w.t.Error("the runner used all its time")
	}
}

func TestASlowHandlerKeepsItsLeaseThoughTwoBeatsInARowFail(t *testing.T) {
	slowWorld(t, 4*time.Minute, func(w *world, calls *int) {
		w.send(adding(3))
		work, failures, done := w.accept(), 2, make(chan struct{})
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpGet && failures > 0 {
				failures--
				return errors.New("unreachable")
			}
			return do()
		}
		go func() {
			defer close(done)
			work(w.ctx)
		}()
		for tick := time.Tick(window - time.Second); ; {
			select {
			case <-tick:
				if w.backend.Sweep(w.ctx).Expired > 0 {
					w.t.Error("the lease expired")
				}
			case <-done:
				if w.expect("k0 add absent", "k1 add absent", "k2 add absent"); *calls != 3 {
					w.t.Errorf("the handler ran %d times", *calls)
				}
				return
			}
		}
	})
}

func TestARunnerYieldsBeforeItsDeadlineAndRepeatsNoFinishedRow(t *testing.T) {
	slowWorld(t, 310*time.Millisecond, func(w *world, calls *int) {
		w.send(adding(200))
		invocations := 0
		for ; w.status().Lag > 0; invocations++ {
			w.workFor(20 * time.Second)
		}
		if rows := len(w.output()); rows != 200 || *calls != 200 || invocations < 4 {
			w.t.Errorf("%d invocations made %d rows in %d calls", invocations, rows, *calls)
		}
	})
}

func TestARowThatOutlastsEveryInvocationOrTheStallTimeoutHaltsByName(t *testing.T) {
	for _, invocation := range []time.Duration{time.Minute, 15 * time.Minute} {
		slowWorld(t, 10*time.Minute, func(w *world, _ *int) {
			w.send(adding(1))
			for range 6 {
				w.workFor(invocation)
			}
			if halt := w.halt(process.HaltRunnerLost); *halt.Row != 0 {
				w.t.Errorf("the halt is %+v", halt)
			}
		})
	}
}

func TestAGracefulStopNeverCountsAgainstThePipeline(t *testing.T) {
	slowWorld(t, time.Minute, func(w *world, _ *int) {
		w.send(adding(1))
		for range 20 {
			ctx, cancel := context.WithCancel(w.ctx)
			time.AfterFunc(time.Second, cancel)
			w.accept()(ctx)
		}
		w.accept()(w.ctx)
		w.expect("k0 add absent")
	})
}

func TestARunnerThatCannotReachTheStoreForAWindowCancelsItsHandler(t *testing.T) {
	slowWorld(t, 2*window, func(w *world, calls *int) {
		w.send(adding(1))
		work := w.accept()
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op == porttest.OpPut {
				return errors.New("unreachable")
			}
			return do()
		}
		began := time.Now()
		if work(w.ctx); *calls != 0 || time.Since(began) != window {
			w.t.Errorf("the runner stopped after %s and %d calls", time.Since(began), *calls)
		}
	})
}
