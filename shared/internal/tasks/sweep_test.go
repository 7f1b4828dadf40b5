package tasks_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func (w *world) record(id string) port.Record {
	w.t.Helper()
	record, err := w.raw.Store.Get(w.ctx, durable.KeyOf("task", id))
	w.ok(err)
	return record
}

func (w *world) rewrite(record port.Record, value []byte) {
	w.t.Helper()
	write := port.Write{Record: record, Expect: record.Revision}
	write.Record.Value, write.Record.Revision = value, port.Revision(w.backend.NewNonce())
	w.ok(w.raw.Store.Put(w.ctx, write))
}

func TestASweepGetsPastWholePagesOfUndecodableAndUndueRecords(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(`1`)
		w.frames()
		healthy := w.record(id)
		// They sit in the healthy task's shard, ahead of it.
		for i := range 210 {
			record := port.Record{Key: durable.KeyOf("task", strconv.Itoa(i)), Value: []byte("\x01{")}
			record.Indexes[port.IndexDue] = port.Key{Partition: healthy.Indexes[port.IndexDue].Partition, Sort: fmt.Sprintf("%013d", i)}
			if i >= 105 {
				record.Value = bytes.Replace(healthy.Value, []byte(`"due":`), []byte(`"due":9`), 1)
			}
			w.rewrite(record, record.Value)
		}
		w.advance(grace)
		report := w.sweep()
		equal(w.t, "errors reported", report.Errors, 105)
		equal(w.t, "complete", report.Complete, true)
		equal(w.t, "the task resent", w.frame().WorkflowID, id)
	})
}

func TestABacklogOfAnHourGetsOneExtraMessageForEachTask(t *testing.T) {
	everywhere(t, func(w *world) {
		for i := range 3 {
			w.submit(strconv.Itoa(i))
		}
		for range 60 {
			w.pass(time.Minute)
		}
		equal(w.t, "messages", len(w.frames()), 6)
		w.pass(6 * time.Hour)
		equal(w.t, "executions after every message was lost", w.work(echoData), 3)
	})
}

func TestASweepsReadsDependOnWhatIsDueNotOnWhatIsStored(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	stored := 0
	readsWith := func(finished int) [3]int {
		for ; stored < finished; stored++ {
			id := w.submit(strconv.Itoa(stored))
			w.settle(w.accept(task.DispatchRequest{WorkflowID: id}), success(`1`))
		}
		for i := range 10 {
			w.accept(task.DispatchRequest{WorkflowID: w.submit(fmt.Sprintf("[%d,%d]", finished, i), attempts(1, 0))})
		}
		w.usage.Reset()
		equal(t, "leases expired", w.pass(window).Expired, 10)
		counts := w.usage.Counts()
		return [3]int{counts.Calls[porttest.OpQuery], counts.EntriesRead, counts.RecordsRead}
	}
	w.setFault(func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpSend {
			return nil
		}
		return do()
	})
	equal(t, "queries, entries and records with 1,000 finished", readsWith(1000), [3]int{128, 10, 10})
	equal(t, "queries, entries and records with 20,000 finished", readsWith(20_000), [3]int{128, 10, 10})
}

func TestAfterRetentionATaskIsGoneWithAllThatItOwned(t *testing.T) {
	everywhere(t, func(w *world) {
		plain := w.submit(`1`)
		w.work(echoData)
		equal(w.t, "the TTL of a lone record", w.record(plain).TTL.Unix(), w.clock().Add(retention).Unix())
		heavy := w.submit(text(9000, "d"))
		items := []json.RawMessage{json.RawMessage(`1`), json.RawMessage(text(9000, "i"))}
		w.settle(w.claim(), task.Outcome{Kind: task.OutcomeFanOut, FanOut: &task.FanOut{Program: echo, Items: items}})
		w.work(echoData)
		_, err := w.UploadItems(w.ctx, tasks.Scope{}, items)
		w.ok(err)

		w.pass(retention - time.Millisecond)
		equal(w.t, "the last member's result", string(w.members(heavy, "")[1].Result), text(9000, "i"))
		w.advance(time.Millisecond)
		for _, id := range []string{plain, heavy} {
			_, err := w.Get(w.ctx, acme, id, 0)
			w.refused(err, task.ErrNotFound)
		}
		equal(w.t, "the list", w.list(tasks.Filter{Scope: acme}), "")
		w.pass(0)
		equal(w.t, "records and blobs left", w.remains(), 0)
		equal(w.t, "the id of the same submission, made anew", w.submit(`1`), plain)
	})
}

func TestClearingAnExpiredTaskLeavesItsSuccessorWhole(t *testing.T) {
	everywhere(t, func(w *world) {
		id := w.submit(text(9000, "d"), attempts(2, 0))
		w.settle(w.claim(), failure)
		w.settle(w.claim(), success(text(9000, "r")))
		w.advance(retention)
		w.submit(text(9000, "d"), attempts(2, 0))
		w.pass(2 * time.Hour)
		equal(w.t, "records and blobs left", w.remains(), 2)
		w.work(echoData)
		equal(w.t, "the result", string(w.get(id).Result), text(9000, "d"))
		equal(w.t, "the history", w.history(id), "1:succeeded")
	})
}

func TestTheBlobOfASubmissionThatNeverLandedIsRemoved(t *testing.T) {
	w := inMemory(t)
	w.setFault(func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpPut && strings.HasPrefix(call.Keys[0].Partition, "task#") {
			return port.ErrThrottled
		}
		return do()
	})
	_, _, err := w.Submit(w.ctx, w.submission(text(9000, "d")), tasks.Options{})
	equal(t, "the error", errors.Is(err, port.ErrThrottled), true)
	equal(t, "blobs stored", len(w.blobs), 1)
	w.pass(time.Hour)
	equal(t, "records and blobs left", w.remains(), 0)
}

func TestARewriteKeepsUnknownFieldsAndANewerFormatIsLeftAlone(t *testing.T) {
	w := inMemory(t)
	id := w.submit(`1`)
	const added = `"later":{"n":18446744073709551615}`
	record := w.record(id)
	w.rewrite(record, bytes.Replace(record.Value, []byte("{"), []byte("{"+added+","), 1))
	w.work(echoData)
	equal(t, "the unknown field is kept", bytes.Contains(w.record(id).Value, []byte(added)), true)

	id = w.submit(`2`)
	record = w.record(id)
	w.rewrite(record, append([]byte{durable.NewestFormat + 1}, record.Value[1:]...))
	revision := w.record(id).Revision
	_, err := w.Accept(w.ctx, "default", w.frame(), hasAll)
	equal(t, "refused as unreadable", errors.Is(err, durable.ErrUnreadable), true)
	w.advance(grace)
	equal(t, "sweep errors", w.sweep().Errors, 1)
	equal(t, "the revision", w.record(id).Revision, revision)
	equal(t, "the list, which gets past it", w.list(tasks.Filter{Scope: acme}), "1")
}
