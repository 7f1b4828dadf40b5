package pipelines_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func TestABadOrLateRowRefusesTheWholeBatchAndLeavesItsKeyUnused(t *testing.T) {
	w := newWorld(t, probe())
	w.send(upTo(100))
	keyed := pipelines.IngestOptions{IdempotencyKey: "k"}
	_, err := w.ingest(rows(row("a", "read", 0, 100), []byte(`{"key":"a","op":"read","arg":1.5,"ts":100}`)), keyed)
	w.refused(err, task.ErrInvalidInput, `"/rows/1/arg"`)
	_, err = w.ingest(upTo(500, row("a", "read", 0, 100), row("b", "read", 0, 99)), keyed)
	w.refused(err, task.ErrLateRow, `"/rows/1": the row's time 99 is before the watermark 100`)
	_, err = w.ingest(process.Batch{Rows: rows(row("a", "read", 0, 200), row("b", "read", 0, 189)).Rows, LatenessUS: new(int64(10))}, keyed)
	w.refused(err, task.ErrLateRow, "before the watermark 190")

	receipt, err := w.ingest(upTo(50, row("a", "read", 0, 100)), keyed)
	if w.check(err); receipt.Sequence != 2 || *receipt.WatermarkUS != 100 || receipt.Repeated {
		t.Errorf("the receipt is %+v", receipt)
	}
}

func TestARepeatedKeyGetsTheFirstAnswerUntilItExpires(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.send(upTo(100))
		batch := upTo(500, row("late", "read", 0, 99), row("a", "add", 1, 100))
		first, err := w.ingest(batch, pipelines.IngestOptions{IdempotencyKey: "k", DropLate: true})
		if w.check(err); first.Sequence != 2 || first.AcceptedRows != 1 || !slices.Equal(first.Dropped, []int{0}) {
			t.Errorf("the receipt is %+v", first)
		}
		smaller := w.function.Descriptor
		smaller.Limits.MaxInputRows = 1
		w.check(w.upgrade(smaller))
		w.now = w.now.Add(retention - time.Millisecond)
		w.restart()

		keyed := pipelines.IngestOptions{IdempotencyKey: "k"}
		batch.Rows[1], batch.LatenessUS = []byte(`{"ts": 100, "arg": 1, "op": "add", "key": "a"}`), new(int64(0))
		again, err := w.ingest(batch, keyed)
		if first.Repeated = true; !reflect.DeepEqual(again, first) {
			t.Errorf("the repeat gave %+v and %v, want %+v", again, err, first)
		}
		other := rows(row("a", "add", 2, 500))
		_, err = w.ingest(other, keyed)
		w.refused(err, task.ErrIdempotencyConflict, "batch 2")

		w.now = w.now.Add(time.Millisecond)
		_, err = w.ingest(other, keyed)
		w.check(err)
		w.deliver()
		w.expect("a add absent", "a add 1")
	})
}

func TestAnAppendWhoseReplyIsLostCountsOnceThoughAnotherFollowsIt(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.fault = func(call porttest.Call, do func() error) error {
			if call.Op != porttest.OpTransact {
				return do()
			}
			w.check(do())
			w.restart()
			w.send(upTo(9, row("b", "read", 0, 2)))
			return errors.New("the connection broke")
		}
		receipt, err := w.ingest(upTo(2, row("a", "read", 0, 1)), pipelines.IngestOptions{})
		if w.check(err); receipt.Sequence != 1 || receipt.Repeated {
			t.Errorf("the receipt is %+v", receipt)
		}
		w.deliver()
		w.expect("a read absent", "b read absent")
	})
}

func TestConcurrentSendersEachGetOneSequenceInTheOrderOfTheOutput(t *testing.T) {
	const senders, copies = 100, 3
	w := newWorld(t, probe())
	// The padding puts each batch in a blob, and the batches pass from one folder of blobs to the next.
	for range 200 {
		w.send(rows())
	}
	padding := strings.Repeat("x", 4000)
	receipts := make([]process.Receipt, senders*copies)
	var group sync.WaitGroup
	for i := range receipts {
		group.Go(func() {
			key := fmt.Sprint(i % senders)
			var err error
			if receipts[i], err = w.ingest(rows(row(key, padding, 0, 1)), pipelines.IngestOptions{IdempotencyKey: key}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if len(w.sent) != 1 {
		t.Errorf("%d messages were sent, want 1", len(w.sent))
	}
	w.deliver()
	output := w.output()
	if len(output) != senders {
		t.Fatalf("the output has %d rows", len(output))
	}
	for i, receipt := range receipts {
		if line := output[receipt.Sequence-201]; !strings.HasPrefix(line, fmt.Sprintf(`{"key":"%d"`, i%senders)) {
			t.Fatalf("sender %d got the sequence %d, of %.20s", i, receipt.Sequence, line)
		}
	}
}
