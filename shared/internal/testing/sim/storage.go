package sim

import (
	"bytes"
	"context"
	"crypto/sha256"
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

// inventory is all that is stored, which the ports have no way to list.
type inventory struct {
	records map[port.Key]port.Record
	blobs   map[string]blob
}

// blob is what was stored, with its SHA-256 in hexadecimal.
type blob struct {
	bytes []byte
	sum   string
}

func newInventory() inventory {
	return inventory{records: map[port.Key]port.Record{}, blobs: map[string]blob{}}
}

// apply makes a call, and shows the audits what it changed.
func (w *world) apply(by author, call porttest.Call, do func() error) error {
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
		for _, k := range w.kinds {
			if k.written != nil {
				k.written(by, call.Writes)
			}
		}
	case porttest.OpDelete:
		w.deleted(by, call.Keys[0])
	case porttest.OpPutBlob:
		value, _ := w.ports.Blobs.Get(context.Background(), call.Blob) // The memory ports cannot fail.
		w.stored.blobs[call.Blob] = blob{value, fmt.Sprintf("%x", sha256.Sum256(value))}
		w.damageLater(call.Blob)
	case porttest.OpDeleteBlob:
		delete(w.stored.blobs, call.Blob)
	case porttest.OpDeleteFolder:
		maps.DeleteFunc(w.stored.blobs, func(key string, _ blob) bool { return strings.HasPrefix(key, call.Blob) })
		for _, k := range w.kinds {
			if k.folderDeleted != nil {
				k.folderDeleted(call.Blob)
			}
		}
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
			w.wakeOne(w.idleWorkers[queue])
		}
	})
}

func (w *world) written(record port.Record) {
	key := record.Key
	if place := record.Indexes[port.IndexDue]; place != w.stored.records[key].Indexes[port.IndexDue] {
		w.reindex(key, place)
	}
	w.stored.records[key] = record
	if (record.Indexes[port.IndexDue] == port.Key{} || !record.TTL.IsZero()) && bytes.Contains(record.Value, []byte(`"out_box":`)) {
		w.failf("no deadline: %s has effects to carry out, and nobody need look at it again", key.Partition)
	}
	if !record.TTL.IsZero() {
		w.after(record.TTL.Sub(epoch)-w.now+w.upTo(oneOf(w.random, time.Second, 48*time.Hour)), func() { w.dropByTTL(record) })
	}
}

// dropByTTL removes a record whose TTL has passed, as the store would.
func (w *world) dropByTTL(record port.Record) {
	if w.stored.records[record.Key].Revision != record.Revision {
		return
	}
	w.count(droppedByTTL)
	call := porttest.Call{Op: porttest.OpDelete, Keys: []port.Key{record.Key}}
	_ = w.apply(author{name: "ttl", clock: w.now, intent: &intent{}}, call, func() error {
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
	for _, k := range w.kinds {
		if k.deleted != nil {
			k.deleted(by, key)
		}
	}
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
