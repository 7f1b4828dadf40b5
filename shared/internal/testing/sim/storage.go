package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

var (
	writeConflicts = newEvent("a write loses a race")
	droppedByTTL   = newEvent("a record is dropped by its TTL")
)

// author is who made a call, and what their clock then said.
type author struct {
	name  string
	clock time.Duration
	*intent
}

// inventory is all that is stored, which the ports have no way to list.
type inventory struct {
	records map[port.Key]port.Record
	blobs   map[string]bool
}

func newInventory() inventory {
	return inventory{records: map[port.Key]port.Record{}, blobs: map[string]bool{}}
}

// land makes a call, and shows the audit what it changed.
func (w *world) land(by author, call porttest.Call, do func() error) error {
	err := do()
	if w.trace != nil {
		w.notef("  %s %s: %v", by.name, describe(call), err)
	}
	if err != nil {
		if _, lost := errors.AsType[*port.ConflictError](err); lost {
			w.count(writeConflicts)
		}
		return err
	}
	switch call.Op {
	case porttest.OpPut, porttest.OpTransact:
		for _, write := range call.Writes {
			w.written(write.Record)
		}
		w.audit.written(by, call.Writes)
	case porttest.OpDelete:
		w.deleted(by, call.Keys[0])
	case porttest.OpPutBlob:
		w.stored.blobs[call.Blob] = true
	case porttest.OpDeleteBlob:
		delete(w.stored.blobs, call.Blob)
	case porttest.OpDeleteFolder:
		maps.DeleteFunc(w.stored.blobs, func(key string, _ bool) bool { return strings.HasPrefix(key, call.Blob) })
		w.audit.folderDeleted(call.Blob)
	case porttest.OpReceive:
		w.redeliver(call.Queue)
	}
	return nil
}

// redeliver wakes a worker for a message that may come back.
func (w *world) redeliver(queue string) {
	w.after(memory.VisibilityTimeout, func() {
		depths, _ := w.ports.Queues.Depths(context.Background()) // The memory ports cannot fail.
		if slices.ContainsFunc(depths, func(d port.Depth) bool { return d.Queue == queue && d.Ready > 0 }) {
			w.ringOne(w.mail[queue])
		}
	})
}

func (w *world) written(record port.Record) {
	key := record.Key
	if place := record.Indexes[port.IndexDue]; place != w.stored.records[key].Indexes[port.IndexDue] {
		w.reindex(key, place)
	}
	w.stored.records[key] = record
	if !record.TTL.IsZero() {
		w.after(record.TTL.Sub(epoch)-w.now+w.upTo(oneOf(w.dice, time.Second, 48*time.Hour)), func() { w.reap(record) })
	}
}

// reap is the store's TTL.
func (w *world) reap(record port.Record) {
	if w.stored.records[record.Key].Revision != record.Revision {
		return
	}
	w.count(droppedByTTL)
	call := porttest.Call{Op: porttest.OpDelete, Keys: []port.Key{record.Key}}
	_ = w.land(author{name: "ttl", clock: w.now}, call, func() error {
		return w.ports.Store.Delete(context.Background(), record.Key, record.Revision)
	})
}

func (w *world) deleted(by author, key port.Key) {
	record, exists := w.stored.records[key]
	if !exists {
		return
	}
	if record.Indexes[port.IndexDue] != (port.Key{}) {
		w.reindex(key, port.Key{})
	}
	delete(w.stored.records, key)
	w.audit.deleted(by, key)
}

func (w *world) checkNothingLeft() {
	left := slices.Collect(maps.Keys(w.stored.blobs))
	for key := range w.stored.records {
		left = append(left, key.Partition+" "+key.Sort)
	}
	if len(left) > 0 {
		w.failf("left behind: %d records and blobs outlast retention, such as %s", len(left), slices.Min(left))
	}
}

func describe(call porttest.Call) string {
	text := fmt.Sprint(call.Op, " ", call.Span.Partition, call.Queue, call.Blob)
	for _, key := range call.Keys[:min(len(call.Keys), 3)] {
		text += fmt.Sprint(key)
	}
	for _, write := range call.Writes {
		text += fmt.Sprintf(" crc=%08x", crc32.ChecksumIEEE(write.Record.Value))
		if place := write.Record.Indexes[port.IndexDue]; place != (port.Key{}) {
			text += fmt.Sprintf(" due=%.3f", dueOf(place).Seconds())
		}
	}
	for _, message := range call.Messages {
		text += fmt.Sprintf(" crc=%08x+%v", crc32.ChecksumIEEE(message.Body), message.Delay)
	}
	return text
}
