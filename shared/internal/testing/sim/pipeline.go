package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	batchRepeated = newEvent("a repeated batch gets its first answer")
	batchLate     = newEvent("a batch is refused for a late row")
	longLog       = newEvent("a pipeline's input fills a folder of blobs")
)

var _ = addKind("pipeline", 8, 0, func(w *world) kind {
	a := &pipelineAudit{world: w, heads: durable.Register(w.reader.Backend, durable.Kind[head]{}), runners: map[*app.App]*pipelines.Runner{}}
	return kind{workload: a.workload, deliver: a.deliver, written: a.written, removedUnder: a.removedUnder, checkAllEnded: a.checkAllEnded}
})

// pipelineClient is an actor that sends to the pipeline or manages it.
type pipelineClient struct {
	*actor
	audit *pipelineAudit
}

// The requests about a pipeline. managing stands for any of an operator's.
type (
	managing struct{}
	sending  struct {
		batch    *batch
		dropLate bool
	}
)

func managed(by author) bool { return by.request == managing{} }

// pipelineInput is the function and the batches of one run's pipeline.
type pipelineInput struct {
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

func (a *pipelineAudit) workload() {
	f := &pipelineInput{
		function: machinetest.Function(process.Limits{}), queue: oneOf(a.random, a.behaviour.queues...),
		senders: a.between(1, 3), flakiness: oneOf(a.random, 0, 0, 0.02),
	}
	d := &f.function.Descriptor
	d.Determinism = oneOf(a.random, process.ReplaySafe, process.Undeclared)
	d.Limits.MaxBatchRows = oneOf[int64](a.random, 3, 256)
	d.Limits.MaxTimerCallbacksPerStep = oneOf[int64](a.random, 2, 256)
	count, maxRows := a.between(1, 12), oneOf(a.random, 4, 12, 100)
	if a.chance(0.02) {
		a.count(longLog)
		count, maxRows = 260, 1
	} else if maxRows < 100 && a.chance(0.3) {
		d.Limits.MaxKeys = machinetest.Keys - 2
	}
	for i, b := range machinetest.Batches(a.Rand, count) {
		b.Rows = b.Rows[:min(len(b.Rows), maxRows)]
		for j, row := range b.Rows {
			if a.chance(a.behaviour.failures / 4) {
				b.Rows[j] = bytes.Replace(row, []byte(machinetest.OpRead), []byte(machinetest.OpFail), 1)
			}
		}
		f.batches = append(f.batches, &batch{Batch: b, key: "b" + strconv.Itoa(i)})
	}
	a.input = f
	for range f.senders {
		a.spawn("sender", func(self *actor) { pipelineClient{self, a}.send() })
	}
	a.spawn("manager", func(self *actor) { pipelineClient{self, a}.manage() })
	a.spawn("manager", func(self *actor) { pipelineClient{self, a}.resolveHalts() })
}

// send shares the batches with the other senders, and sometimes repeats the one that another is sending.
func (a pipelineClient) send() {
	f := a.audit.input
	for f.next < len(f.batches) {
		for a.audit.pipeline == nil || a.audit.pipeline.deleted {
			a.await(&a.audit.changed)
		}
		if f.next == 0 || (f.next < len(f.batches) && !a.chance(0.15)) {
			f.next++
		}
		b := f.batches[f.next-1]
		if a.chance(0.7) || errors.Is(a.ingest(b, false), task.ErrLateRow) {
			_ = a.ingest(b, true)
		}
		if len(f.batches) < 100 {
			a.sleep(a.upTo(oneOf(a.random, 0, 4*a.conditions.latency, 4*a.conditions.latency, 12*time.Minute)))
		}
	}
	f.senders--
	a.wakeAll(&a.audit.changed)
}

func (a pipelineClient) ingest(b *batch, dropLate bool) error {
	s := a.audit.pipeline
	var got process.Receipt
	err := a.performUntilAnswered("send "+b.key, &intent{request: sending{b, dropLate}}, func(ctx context.Context) (err error) {
		got, err = a.Pipelines.Ingest(ctx, pipelines.Scope{}, s.id, b.Batch, pipelines.IngestOptions{IdempotencyKey: b.key, DropLate: dropLate})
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
