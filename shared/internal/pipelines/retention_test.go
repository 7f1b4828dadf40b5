package pipelines_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// census notes every write from now on. Its result counts those that still exist and have no TTL.
func (w *world) census() func() (records, blobs int) {
	keys, names := map[port.Key]bool{}, map[string]bool{}
	w.fault = func(call porttest.Call, do func() error) error {
		for _, write := range call.Writes {
			keys[write.Record.Key] = true
		}
		if call.Op == porttest.OpPutBlob {
			names[call.Blob] = true
		}
		return do()
	}
	return func() (records, blobs int) {
		found, err := w.bare.Store.GetMany(w.ctx, slices.Collect(maps.Keys(keys)))
		w.check(err)
		for _, record := range found {
			if record.Revision != port.Absent && record.TTL.IsZero() {
				records++
			}
		}
		for name := range names {
			if _, err := w.bare.Blobs.Get(w.ctx, name); err == nil {
				blobs++
			}
		}
		return records, blobs
	}
}

func TestOutputLastsForTheRetentionPeriodWhetherOrNotItIsSwept(t *testing.T) {
	w := newWorld(t, probe())
	var cursors []string
	for range 10 {
		page, err := w.page(pipelines.OutputQuery{Cursor: "end"})
		w.check(err)
		cursors = append(cursors, page.NextCursor)
		w.process(adding(1))
		w.now = w.now.Add(time.Hour)
	}
	w.now = w.now.Add(retention - 4*time.Hour)
	for range 2 {
		w.expect("k0 add 7", "k0 add 8", "k0 add 9")
		_, err := w.page(pipelines.OutputQuery{Cursor: cursors[6]})
		w.refused(err, task.ErrCursorExpired, "retention")
		_, err = w.page(pipelines.OutputQuery{Cursor: cursors[7]})
		w.check(err)
		w.sweepAfter(0)
	}
	w.sweepAfter(retention)
	_, err := w.page(pipelines.OutputQuery{Cursor: cursors[9]})
	w.refused(err, task.ErrCursorExpired, "retention")
}

func TestAnIdlePipelineShrinksToItsStateAndThenCostsNoSweep(t *testing.T) {
	w := newWorld(t, probe())
	count := w.census()
	// A blob whose transaction never lands goes with its folder.
	counting := w.fault
	w.fault = func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpTransact {
			return errCrashed
		}
		return counting(call, do)
	}
	key := strings.Repeat("k", 4000)
	if _, err := w.ingest(rows(row(key, "add", 1, 1)), pipelines.IngestOptions{}); err == nil {
		t.Fatal("the batch was accepted")
	}
	w.fault = counting
	for range 300 {
		w.process(rows(row(key, "add", 1, 1)))
	}
	// There is the head, a snapshot and its tail, and for now the output.
	w.sweepAfter(time.Hour)
	if records, blobs := count(); records != 303 || blobs != 302 {
		t.Errorf("after an hour there are %d records and %d blobs", records, blobs)
	}
	w.sweepAfter(retention)
	if records, blobs := count(); records != 3 || blobs != 2 {
		t.Errorf("after the retention period there are %d records and %d blobs", records, blobs)
	}
	if report := w.sweepAfter(365 * retention); report.Visited > 0 {
		t.Errorf("the sweep still visits it: %+v", report)
	}
	w.restart()
	w.process(rows(row(key, "read", 0, 1)))
	w.expect(key + " read 300")
}

func TestAHaltedPipelineKeepsItsInputPastTheRetentionPeriod(t *testing.T) {
	w := newWorld(t, probe())
	w.process(rows(row("a", "add", 1, 1), row("a", "fail", 0, 1), row("a", "add", 1, 1)))
	w.process(rows(row("a", "read", 0, 1)))
	w.sweepAfter(10 * retention)
	w.restart()
	w.check(w.skip(w.halt(process.HaltHandlerFailed).HaltID))
	w.deliver()
	w.expect("a add 1", "a read 2")
}

func TestADeletedPipelineLeavesNothingAndItsSuccessorStartsAfresh(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		w.check(w.service.Delete(w.ctx, scope, w.id))
		count := w.census()
		w.create()
		keyed := pipelines.IngestOptions{IdempotencyKey: "k"}
		_, err := w.ingest(adding(500), keyed)
		w.check(err)
		w.deliver()
		page, err := w.page(pipelines.OutputQuery{})
		w.check(err)
		for range 2 {
			w.check(w.service.Delete(w.ctx, scope, w.id))
		}
		_, err = w.service.Get(w.ctx, scope, w.id)
		w.refused(err, task.ErrNotFound, w.id)
		w.sweepAfter(time.Hour)
		if records, blobs := count(); records+blobs > 0 {
			t.Errorf("%d records and %d blobs are left", records, blobs)
		}

		w.create()
		_, err = w.ingest(adding(1), keyed)
		w.check(err)
		w.deliver()
		w.expect("k0 add absent")
		_, err = w.page(pipelines.OutputQuery{Cursor: page.NextCursor})
		w.refused(err, task.ErrCursorExpired, "deleted")
	})
}
