package sim

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// pageLimit is small, so that lists take several pages.
const pageLimit = 25

var damageNamed = newEvent("a client's read of a task names a damaged payload")

// readAll follows a list to its end.
func readAll[T any](read func(tasks.Paging) (request.Page[T], error)) (items []T, err error) {
	for paging := (tasks.Paging{Limit: pageLimit}); ; {
		page, err := read(paging)
		if items = append(items, page.Items...); err != nil || page.NextCursor == nil {
			return items, err
		}
		paging.Cursor = *page.NextCursor
	}
}

// inspect reads a task that has just ended, as its client would.
func (a *taskAudit) inspect(f *family) {
	ctx, u := context.Background(), f.task
	view, err := a.reader.Tasks.Get(ctx, tasks.Scope{}, f.id, 0)
	if err != nil || view.State != u.state || view.RunID != u.run || codeOf(view.Error) != u.failure ||
		!bytes.Equal(view.Data, u.data) || !bytes.Equal(view.Checkpoint, u.checkpoint) || !bytes.Equal(view.Result, u.result) ||
		!reflect.DeepEqual(view.FanOut, u.fanOut.status()) {
		a.failf("wrong reply: %s is %s (%s), and reads as %.400v, %v", u.name, u.state, u.failure, view, err)
	}

	a.checkDamagedView(f, view)

	history, err := readAll(func(paging tasks.Paging) (request.Page[task.Attempt], error) {
		return a.reader.Tasks.Attempts(ctx, tasks.Scope{}, f.id, paging)
	})
	slices.Reverse(history)
	if err != nil || !slices.EqualFunc(history, u.attempts, func(got task.Attempt, want *attempt) bool {
		return got.RunID == want.run && got.Ordinal == want.ordinal && got.Attempt == want.number && got.Outcome == want.kind
	}) {
		a.failf("wrong history: %s had %d attempts, and lists %+v, %v", u.name, len(u.attempts), history, err)
	}

	if u.fanOut != nil {
		members, err := readAll(func(paging tasks.Paging) (request.Page[task.Member], error) {
			return a.reader.Tasks.Members(ctx, tasks.Scope{}, f.id, tasks.MemberFilter{}, paging)
		})
		if err != nil {
			a.failf("wrong members: those of %s cannot be read: %v", u.name, err)
		}
		a.checkMembers(u, u.fanOut, members)
	}
}

// checkDamagedView reads a task again where blobs are damaged. Each payload must be the same, or be left out and named.
func (a *taskAudit) checkDamagedView(f *family, want task.Task) {
	if !a.hadDamage(f.folder) {
		return
	}
	got, err := a.damagedReader.Tasks.Get(context.Background(), tasks.Scope{}, f.id, 0)
	if err != nil || got.State != want.State || !sameOrMissing(got.Data, want.Data, got.MissingPayloads, "data") ||
		!sameOrMissing(got.Checkpoint, want.Checkpoint, got.MissingPayloads, "checkpoint") ||
		!sameOrMissing(got.Result, want.Result, got.MissingPayloads, "result") {
		a.failf("damage unnoticed: %s reads as %.400v, %v", f.task.name, got, err)
	}
	if got.MissingPayloads != nil {
		a.count(damageNamed)
	}
}

func sameOrMissing(got, want []byte, missing []string, field string) bool {
	if slices.Contains(missing, field) {
		return got == nil
	}
	return bytes.Equal(got, want)
}

// checkMembers checks the whole list of a fan-out that has joined.
func (a *taskAudit) checkMembers(u *unit, f *fanOut, members []task.Member) {
	if len(members) != len(f.items) {
		a.failf("wrong members: %s lists %d of %d", u.name, len(members), len(f.items))
		return
	}
	for i, got := range members {
		want := f.members[i]
		if want == nil {
			want = &unit{state: task.Cancelled, failure: task.FailureCancelled}
		}
		if !a.hadDamage(u.family.folder + f.id) {
			got.MissingPayloads = nil // Nothing excuses a missing item.
		}
		if got.Index != i || got.Ordinal != f.base+uint64(i) || got.State != want.state || codeOf(got.Error) != want.failure ||
			!sameOrMissing(got.Data, f.items[i], got.MissingPayloads, "data") || !bytes.Equal(got.Result, want.result) {
			a.failf("wrong members: %s[%d] is %s (%s), and is listed as %.200v", u.name, i, want.state, want.failure, got)
		}
	}
}

func codeOf(failure *task.Failure) task.FailureCode {
	if failure == nil {
		return ""
	}
	return failure.Code
}
