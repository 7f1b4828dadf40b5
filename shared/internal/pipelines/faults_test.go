package pipelines_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
)

func TestWhileCallsFailBeforeAndAfterLandingTheOutputIsTheModels(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 3))
		var w *world
		// Time passes in the handler, so that commits fall inside batches.
		w = newWorld(t, guarded(func(context.Context, process.Activation) error {
			w.now = w.now.Add(time.Duration(rng.IntN(50)) * time.Millisecond)
			return nil
		}))
		flaky := func(_ porttest.Call, do func() error) error {
			switch rng.IntN(16) {
			case 0:
				return errCrashed
			case 1:
				_ = do()
				return errCrashed
			}
			return do()
		}
		// Two warm workers take turns, so each finds its own state behind the store's.
		workers := []*pipelines.Runner{w.runner, pipelines.NewRunner(w.service, []process.Function{w.function})}
		model := machinetest.NewModel(probe())
		for i, batch := range machinetest.Batches(rng, 20) {
			w.fault, w.runner = flaky, workers[rng.IntN(len(workers))]
			receipt, err := process.Receipt{}, errCrashed
			for errors.Is(err, errCrashed) {
				receipt, err = w.ingest(batch, pipelines.IngestOptions{IdempotencyKey: fmt.Sprint(i), DropLate: true})
			}
			if dropped := model.Apply(batch); receipt.Sequence != uint64(i+1) || !slices.Equal(receipt.Dropped, dropped) {
				t.Fatalf("seed %d: batch %d gave %+v and %v", seed, i+1, receipt, err)
			}
			if err := w.tryDeliver(); err != nil && !errors.Is(err, errCrashed) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if w.fault = nil; rng.IntN(2) == 0 {
				w.sweepAfter(3 * time.Minute)
			}
		}
		w.now = w.now.Add(7 * time.Hour)
		w.recover()
		if got := w.output(); !slices.Equal(got, model.Output) {
			t.Fatalf("seed %d: %d rows differ from the model's %d; the status is %+v", seed, len(got), len(model.Output), w.status())
		}
		for i := range machinetest.Keys {
			got, err := w.service.KeyState(w.ctx, scope, w.id, machinetest.Key(i))
			if got.ProcessedSequence = 0; !reflect.DeepEqual(got, model.KeyState(machinetest.Key(i))) {
				t.Fatalf("seed %d: the key holds %+v: %v", seed, got, err)
			}
		}
	}
}

func TestACommitWhoseReplyIsLostCountsOnceThoughABatchFollowsIt(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.send(rows(row("a", "add", 60, 1)))
		run := w.claim()
		w.send(rows(row("b", "read", 0, 1))) // With this one waiting, the lease outlives the commit.
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op != porttest.OpTransact {
				return do()
			}
			w.check(do())
			w.restart()
			w.send(rows(row("a", "add", 50, 2)))
			return errors.New("the connection broke")
		}
		for more := true; more; {
			var err error
			more, err = run.ProcessNext(w.ctx)
			w.check(err)
		}
		w.expect("a add absent", "b read absent", "a add 60")
	})
}
