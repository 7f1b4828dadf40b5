package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	batchRepeated = newEvent("a repeated batch gets its first answer")
	batchLate     = newEvent("a batch is refused for a late row")
	longLog       = newEvent("a pipeline's input fills a folder of blobs")
)

// feed is the pipeline of one run, and its input.
type feed struct {
	function process.Function
	queue    string
	batches  []*batch
	// next is the first batch that no sender has taken, and senders counts those still at work.
	next, senders int
	// flakiness is the chance that a call of the handler fails for no fault of its rows.
	flakiness float64
}

type batch struct {
	process.Batch
	key string
}

func (w *world) startFeed() {
	f := &feed{
		function: machinetest.Function(process.Limits{}), queue: oneOf(w.dice, w.habits.queues...),
		senders: w.between(1, 3), flakiness: oneOf(w.dice, 0, 0, 0.02),
	}
	d := &f.function.Descriptor
	d.Determinism = oneOf(w.dice, process.ReplaySafe, process.Undeclared)
	d.Limits.MaxBatchRows = oneOf[int64](w.dice, 3, 256)
	d.Limits.MaxTimerCallbacksPerStep = oneOf[int64](w.dice, 2, 256)
	count, maxRows := w.between(1, 12), oneOf(w.dice, 4, 12, 100)
	if w.chance(0.02) {
		w.count(longLog)
		count, maxRows = 260, 1
	} else if maxRows < 100 && w.chance(0.3) {
		d.Limits.MaxKeys = machinetest.Keys - 2
	}
	for i, b := range machinetest.Batches(w.Rand, count) {
		b.Rows = b.Rows[:min(len(b.Rows), maxRows)]
		for j, row := range b.Rows {
			if w.chance(w.habits.failures / 4) {
				b.Rows[j] = bytes.Replace(row, []byte(machinetest.OpRead), []byte(machinetest.OpFail), 1)
			}
		}
		f.batches = append(f.batches, &batch{Batch: b, key: "b" + strconv.Itoa(i)})
	}
	w.feed = f
	for range f.senders {
		w.spawn("sender", (*actor).send)
	}
	w.spawn("manager", (*actor).manage)
	w.spawn("manager", (*actor).resolveHalts)
}

// send shares the batches with the other senders, and sometimes repeats the one that another is sending.
func (a *actor) send() {
	f := a.feed
	for f.next < len(f.batches) {
		for a.audit.stream == nil || a.audit.stream.deleted {
			a.await(&a.audit.streamChanged)
		}
		if f.next == 0 || (f.next < len(f.batches) && !a.chance(0.15)) {
			f.next++
		}
		b := f.batches[f.next-1]
		if a.chance(0.7) || errors.Is(a.ingest(b, false), task.ErrLateRow) {
			_ = a.ingest(b, true)
		}
		if len(f.batches) < 100 {
			a.sleep(a.upTo(oneOf(a.dice, 0, 4*a.weather.latency, 4*a.weather.latency, 12*time.Minute)))
		}
	}
	f.senders--
	a.ringAll(&a.audit.streamChanged)
}

func (a *actor) ingest(b *batch, dropLate bool) error {
	s := a.audit.stream
	var got process.Receipt
	err := a.insist("send "+b.key, &intent{batch: b, dropLate: dropLate}, func(ctx context.Context) (err error) {
		got, err = a.pipelines.Ingest(ctx, pipelines.Scope{}, s.id, b.Batch, pipelines.IngestOptions{IdempotencyKey: b.key, DropLate: dropLate})
		return err
	})
	switch want := s.receipts[b]; {
	case s.deleted: // The answer may be either life's.
	case errors.Is(err, task.ErrLateRow) && !dropLate:
		a.count(batchLate)
	case err != nil || got.Sequence != want.Sequence || got.AcceptedRows != want.AcceptedRows || !slices.Equal(got.Dropped, want.Dropped):
		a.failf("wrong reply: the batch %s gets %+v, %v, and should get %+v", b.key, got, err, want)
	case got.Repeated:
		a.count(batchRepeated)
	}
	return err
}
