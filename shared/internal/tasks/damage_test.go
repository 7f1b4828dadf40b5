package tasks_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// blobsWith returns the stored blobs whose keys hold the text.
func (w *world) blobsWith(part string) (keys []string) {
	for key := range w.blobs {
		if _, err := w.raw.Blobs.Get(w.ctx, key); err == nil && strings.Contains(key, part) {
			keys = append(keys, key)
		}
	}
	return keys
}

// damage replaces the one blob whose key holds the text. Nothing at all deletes it.
func (w *world) damage(part string, change func([]byte) []byte) {
	w.t.Helper()
	keys := w.blobsWith(part)
	equal(w.t, "the number of blobs to damage", len(keys), 1)
	stored, err := w.raw.Blobs.Get(w.ctx, keys[0])
	w.ok(err)
	w.ok(w.raw.Blobs.Delete(w.ctx, keys[0]))
	if stored = change(slices.Clone(stored)); stored != nil {
		w.ok(w.raw.Blobs.Put(w.ctx, keys[0], stored))
	}
}

var damages = map[string]func([]byte) []byte{
	"cut by 3 bytes":  func(b []byte) []byte { return b[:len(b)-3] },
	"cut by 8 bytes":  func(b []byte) []byte { return b[:len(b)-8] },
	"a digit changed": func(b []byte) []byte { b[len(b)-3] = '9'; return b },
	"deleted":         func([]byte) []byte { return nil },
}

func TestADamagedPageFailsItsMembersByName(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			id := w.fanOut(task.FanOut{Items: []json.RawMessage{[]byte("1"), []byte("1234567")}, MaxConcurrency: 1})
			w.damage(id, damage)
			w.Service = w.process() // It has no page in its cache.
			equal(t, "executions", w.work(echoData), 1)
			w.pass(0)
			equal(t, "the failure", w.expect(id, task.Failed, 0).Error.Code, task.FailureFanOut)
			last := w.members(id, task.Failed)[0]
			equal(t, "the member", fmt.Sprint(last.Error.Code, last.MissingPayloads, len(last.Data)), "payload_missing[data] 0")
		})
	}
}

func TestADamagedUploadIsRefusedByName(t *testing.T) {
	w := inMemory(t)
	page, err := w.UploadItems(w.ctx, acme, []json.RawMessage{[]byte("1"), []byte("1234567")})
	w.ok(err)
	w.damage(page.Page, damages["cut by 8 bytes"])
	_, _, err = w.SubmitFanOut(w.ctx, acme, w.fanOutRequest(task.FanOut{Pages: []string{page.Page}}), "")
	w.refused(err, task.ErrPayloadMissing)
}

func TestATaskWhoseDataIsDamagedCanBeReadAndFailsByName(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			id := w.submit(text(5000, "1"))
			w.damage(id, damage)
			equal(t, "the missing payloads", fmt.Sprint(w.expect(id, task.Queued, 0).MissingPayloads), "[data]")
			equal(t, "executions", w.work(echoData), 0)
			equal(t, "the failure", w.expect(id, task.Failed, 0).Error.Code, task.FailurePayloadMissing)
		})
	}
}

func TestALostResultIsNeverTakenForNull(t *testing.T) {
	w := inMemory(t)
	large := success(text(5000, "r"))
	id := w.submit(`1`)
	w.settle(w.claim(), large)
	w.damage(id, damages["deleted"])
	got := w.expect(id, task.Succeeded, 1)
	equal(t, "the task", fmt.Sprint(got.Error.Code, got.MissingPayloads), "payload_missing[result]")

	id = w.submit(`2`)
	w.settle(w.claim(), fanOutOf(task.FanOut{Items: numbers(1)}))
	w.settle(w.claim(), large)
	w.damage(fmt.Sprintf("%x", sha256.Sum256(large.Result)), damages["deleted"])
	equal(t, "the member's error", w.members(id, "")[0].Error.Code, task.FailurePayloadMissing)
	_, err := w.LeaseMembers(w.ctx, w.claim().Held, id, tasks.MemberFilter{}, tasks.Paging{})
	w.refused(err, task.ErrPayloadMissing)
}

func TestAPageBelongsToItsUploadersScopeAndIsUsedOnce(t *testing.T) {
	w := inMemory(t)
	upload := func(scope tasks.Scope) string {
		page, err := w.UploadItems(w.ctx, scope, numbers(2))
		w.ok(err)
		return page.Page
	}
	submit := func(caller tasks.Scope, pages ...string) error {
		_, _, err := w.SubmitFanOut(w.ctx, caller, w.fanOutRequest(task.FanOut{Pages: pages}), "")
		return err
	}
	admin, rival, own := tasks.Scope{}, upload(tasks.Scope{TenantID: "rival"}), upload(acme)
	w.refused(submit(acme, rival), task.ErrInvalidInput)
	w.refused(submit(admin, rival), task.ErrInvalidInput)
	w.refused(submit(acme, upload(admin)), task.ErrInvalidInput)
	w.refused(submit(acme, own, own), task.ErrInvalidInput)
	w.submit(`1`)
	w.refused(w.trySettle(w.claim(), fanOutOf(task.FanOut{Pages: []string{rival}})), task.ErrInvalidInput)
	w.ok(errors.Join(submit(acme, own), submit(admin, own, upload(admin))))
}
