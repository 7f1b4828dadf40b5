package pipelines_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// damages are ways to spoil a blob. Nil removes it. The first two leave bytes that still decode.
var damages = map[string]func([]byte) []byte{
	"a changed key": func(body []byte) []byte { return bytes.ReplaceAll(body, []byte("k499"), []byte("k999")) },
	"a cut between rows or keys": func(body []byte) []byte {
		if at := bytes.IndexByte(body, '\n'); body[0] == '{' {
			return body[:at+1]
		}
		return body[:bytes.Index(body, []byte("k499"))-1]
	},
	"a cut within a row": func(body []byte) []byte { return body[:len(body)-3] },
	"removal":            func([]byte) []byte { return nil },
}

// blobOf runs do, and returns the key of the last blob that it stored for the named log.
// Without hashes, the log's entries are stored as format 1 code stored them.
func (w *world) blobOf(log string, hashes bool, do func()) (key string) {
	hash := regexp.MustCompile(`,"xxh64":\d+`)
	w.fault = func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpPutBlob && strings.Contains(call.Blob, "/"+log+"/") {
			key = call.Blob
		}
		if call.Op != porttest.OpTransact || hashes {
			return do()
		}
		writes := slices.Clone(call.Writes)
		for i := range writes {
			writes[i].Record.Value = hash.ReplaceAll(writes[i].Record.Value, nil)
		}
		return w.bare.Store.Transact(w.ctx, writes)
	}
	do()
	w.restart()
	return key
}

// spoil damages a blob, and returns a function that repairs it.
func (w *world) spoil(key string, damage func([]byte) []byte) (repair func()) {
	body, err := w.bare.Blobs.Get(w.ctx, key)
	w.check(err)
	replace := func(body []byte) {
		if w.check(w.bare.Blobs.Delete(w.ctx, key)); body != nil {
			w.check(w.bare.Blobs.Put(w.ctx, key, body))
		}
	}
	replace(damage(body))
	return func() { replace(body) }
}

func (w *world) expectUnreadable() *process.Halt {
	w.t.Helper()
	for range 4 {
		w.recover()
	}
	return w.halt(process.HaltUnreadable)
}

func TestDamagedOutputIsAnErrorThatSaysWhereToReadOn(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, probe())
			w.process(adding(2))
			w.spoil(w.blobOf("output", true, func() { w.process(adding(500)) }), damage)
			w.process(adding(3))
			_, err := w.page(pipelines.OutputQuery{})
			w.refused(err, task.ErrPayloadMissing, "at the cursor ")
			if t.Failed() {
				return
			}
			_, cursor, _ := strings.Cut(err.Error(), "at the cursor ")
			before, err := w.page(pipelines.OutputQuery{Limit: 2})
			w.check(err)
			if after, err := w.page(pipelines.OutputQuery{Cursor: cursor}); len(before.Items) != 2 || len(after.Items) != 3 {
				t.Errorf("%d rows can be read before the damage, and %d after it: %v", len(before.Items), len(after.Items), err)
			}
		})
	}
}

func TestDamagedInputHaltsThePipelineUntilItIsRepaired(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, probe())
			repair := w.spoil(w.blobOf("input", true, func() { w.send(adding(500)) }), damage)
			halt := w.expectUnreadable()
			w.expect()
			repair()
			if w.resume(halt.HaltID); len(w.output()) != 500 {
				t.Errorf("the output has %d rows", len(w.output()))
			}
		})
	}
}

func TestDamagedStateHaltsThePipelineAndCannotBeRead(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, probe())
			w.spoil(w.blobOf("changes", true, func() { w.process(adding(500)) }), damage)
			_, err := w.service.KeyState(w.ctx, scope, w.id, machinetest.Key(499))
			w.refused(err, task.ErrPayloadMissing, "blob")
			w.send(adding(1))
			w.expectUnreadable()
		})
	}
}

func TestBlobsWithoutAHashOpenAndAreCheckedAsFarAsTheyCanBe(t *testing.T) {
	w := newWorld(t, probe())
	state := w.blobOf("changes", false, func() { w.process(adding(500)) })
	output := w.blobOf("output", false, func() { w.process(rows(row("k499", "emit", 100, 1))) })
	if got := w.output(); len(got) != 600 || !strings.Contains(got[599], `"state":"1"`) {
		t.Fatalf("the output has %d rows", len(got))
	}
	w.spoil(output, damages["a cut within a row"])
	w.spoil(state, damages["a cut between rows or keys"])
	w.restart()
	_, err := w.page(pipelines.OutputQuery{})
	w.refused(err, task.ErrPayloadMissing, "ends within a row")
	w.send(adding(1))
	w.expectUnreadable()
}

func TestALostOutputRecordIsNotTakenForAnExpiredOne(t *testing.T) {
	w := newWorld(t, probe())
	w.fault = func(call porttest.Call, do func() error) error {
		if call.Op == porttest.OpTransact && strings.HasSuffix(call.Writes[1].Record.Key.Partition, "#output") {
			return w.bare.Store.Transact(w.ctx, slices.Delete(slices.Clone(call.Writes), 1, 2))
		}
		return do()
	}
	w.process(adding(1))
	w.fault = nil
	w.process(adding(1))
	_, err := w.page(pipelines.OutputQuery{})
	w.refused(err, task.ErrPayloadMissing, "output 1")
}
