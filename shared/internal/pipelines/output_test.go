package pipelines_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

func TestPagesOfAnySizeGiveEachRowOnce(t *testing.T) {
	w := newWorld(t, probe())
	for _, keys := range []int{3, 0, 100, 1, 7} {
		w.process(adding(keys))
	}
	for _, limit := range []int{1, 3, 50} {
		var got []string
		for query := (pipelines.OutputQuery{Limit: limit}); len(got) < 111; {
			page, err := w.page(query)
			if w.check(err); len(page.Items) != min(limit, 111-len(got)) {
				t.Fatalf("after %d rows, a page of at most %d has %d", len(got), limit, len(page.Items))
			}
			for _, item := range page.Items {
				got = append(got, string(item))
			}
			query.Cursor = page.NextCursor
		}
		if !slices.Equal(got, w.output()) {
			t.Errorf("pages of %d rows differ", limit)
		}
	}
}

func TestAPageIsCutByBytes(t *testing.T) {
	w := newWorld(t, probe())
	w.process(rows(row(strings.Repeat("k", 1<<20), "emit", 5, 1)))
	if page, err := w.page(pipelines.OutputQuery{}); len(page.Items) != 2 || len(w.output()) != 5 {
		t.Errorf("the first page has %d rows: %v", len(page.Items), err)
	}
}

func TestACursorThatTheServiceDidNotMakeIsRefused(t *testing.T) {
	w := newWorld(t, probe())
	w.process(adding(2))
	page, err := w.page(pipelines.OutputQuery{})
	w.check(err)
	run, _, _ := strings.Cut(page.NextCursor, ".")
	for _, cursor := range []string{"x", run + ".2.0", run + ".1.1", run + ".0.1", run + ".0.99999", run + ".-1.0", run + ".0.0x"} {
		_, err := w.page(pipelines.OutputQuery{Cursor: cursor})
		w.refused(err, task.ErrInvalidInput, "cursor")
	}
}

func TestWaitHoldsTheReplyUntilANewRowIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, probe())
		w.process(adding(5))
		began := time.Now()
		time.AfterFunc(7*time.Second, func() { w.process(rows(row("new", "read", 0, 1))) })
		page, err := w.page(pipelines.OutputQuery{Cursor: "end", Wait: 20 * time.Second})
		if w.check(err); len(page.Items) != 1 || time.Since(began) != 7*time.Second {
			t.Errorf("after %s the page is %s", time.Since(began), page.Items)
		}
		next, err := w.page(pipelines.OutputQuery{Cursor: page.NextCursor, Wait: 20 * time.Second})
		if w.check(err); len(next.Items) != 0 || next.NextCursor != page.NextCursor {
			t.Errorf("a page without rows is %+v", next)
		}
	})
}

func TestAnEntryThatIsNotVisibleYetIsNeitherExpiredNorPassedOver(t *testing.T) {
	w := newWorld(t, probe())
	w.send(adding(1))
	run := w.claim()
	var pending []port.Write
	w.fault = func(call porttest.Call, do func() error) error {
		if call.Op != porttest.OpTransact {
			return do()
		}
		pending = call.Writes[1:]
		return w.bare.Store.Put(w.ctx, call.Writes[0])
	}
	_, err := run.ProcessNext(w.ctx)
	w.check(err)
	w.sweepAfter(time.Hour)
	early, err := w.page(pipelines.OutputQuery{})
	w.check(err)
	w.check(w.bare.Store.Transact(w.ctx, pending))
	if page, err := w.page(pipelines.OutputQuery{Cursor: early.NextCursor}); len(early.Items) != 0 || len(page.Items) != 1 {
		t.Errorf("the pages have %d and %d rows: %v", len(early.Items), len(page.Items), err)
	}
}
