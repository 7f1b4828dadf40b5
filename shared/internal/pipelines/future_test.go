package pipelines_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var year2099 = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

func withLateness(rows ...json.RawMessage) process.Batch {
	return process.Batch{Rows: rows, LatenessUS: new(int64(10))}
}

func TestARowInTheFutureIsRefusedWithItsPointerUnlessJumpsAreAllowed(t *testing.T) {
	w := newWorld(t, probe())
	now := w.now.UnixMicro()
	mistaken := withLateness(row("a", "read", 0, now), row("b", "read", 0, year2099), row("c", "read", 0, now))
	for range 2 { // First without a watermark, then with one.
		_, err := w.ingest(mistaken, pipelines.IngestOptions{DropLate: true})
		w.refused(err, task.ErrInvalidInput, `"/rows/1": the row's time 2099-01-01T00:00:00Z`)
		w.process(withLateness(row("d", "once", 5, now)))
	}
	w.process(process.Batch{Rows: mistaken.Rows[1:2], LatenessUS: mistaken.LatenessUS, AllowJumps: true})
	w.expect("d once absent", "d once absent", "b read absent", "d @once absent")
}

func TestAFirstRowInTheFutureMakesNoLaterRowLate(t *testing.T) {
	w := newWorld(t, probe())
	for range 2 {
		receipt, err := w.ingest(withLateness(row("a", "read", 0, year2099)), pipelines.IngestOptions{IdempotencyKey: "k"})
		if w.check(err); receipt.WatermarkUS != nil {
			t.Errorf("the watermark is %d", *receipt.WatermarkUS)
		}
	}
	w.process(withLateness(row("b", "read", 0, w.now.UnixMicro())))
	w.expect("a read absent", "b read absent")
}

func TestAStreamThatIsWhollyInTheFutureRuns(t *testing.T) {
	first, second := row("a", "once", 5, year2099), row("b", "read", 0, year2099+100)
	for _, batches := range [][]process.Batch{{withLateness(first, second)}, {withLateness(first), withLateness(second)}} {
		w := newWorld(t, probe())
		for _, batch := range batches {
			w.process(batch)
		}
		w.expect("a once absent", "b read absent", "a @once absent")
	}
}
