package pipelines_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/task"
)

// backwards reads all the output from its end, and returns it oldest first.
func (w *world) backwards(limit int) (all []string, pages int) {
	w.t.Helper()
	for cursor := new(""); cursor != nil; pages++ {
		page, err := w.service.NewestOutput(w.ctx, scope, w.id, *cursor, limit)
		w.check(err)
		for _, item := range page.Items {
			all = append(all, string(item))
		}
		cursor = page.NextCursor
	}
	slices.Reverse(all)
	return all, pages
}

func TestReadingFromTheNewestRowGivesEachRowOnce(t *testing.T) {
	onBoth(t, probe(), readFromTheNewestRow)
}

func readFromTheNewestRow(t *testing.T, w *world) {
	if got, _ := w.backwards(0); len(got) > 0 {
		t.Errorf("a new pipeline has the rows %s", got)
	}
	for _, keys := range []int{3, 0, 100, 1, 7} {
		w.process(adding(keys))
	}
	for limit, wantPages := range map[int]int{1: 111, 4: 28, 50: 3, 111: 1} {
		if got, pages := w.backwards(limit); !slices.Equal(got, w.output()) || pages != wantPages {
			t.Errorf("with a limit of %d there are %d rows in %d pages", limit, len(got), pages)
		}
	}
	w.now = w.now.Add(retention - time.Millisecond)
	w.process(adding(2))
	w.now = w.now.Add(time.Millisecond)
	if got, pages := w.backwards(0); len(got) != 2 || pages != 1 {
		t.Errorf("after the retention period there are %d rows in %d pages", len(got), pages)
	}
}

func TestAPageOfTheNewestRowsIsCutByBytes(t *testing.T) {
	w := newWorld(t, probe())
	w.process(rows(row(strings.Repeat("k", 1<<20), "emit", 5, 1)))
	if got, pages := w.backwards(0); len(got) != 5 || pages != 3 {
		t.Errorf("there are %d rows in %d pages", len(got), pages)
	}
}

func TestReadingBackwardsRefusesACursorInsideARow(t *testing.T) {
	w := newWorld(t, probe())
	w.process(adding(2))
	page, err := w.page(pipelines.OutputQuery{})
	w.check(err)
	run, _, _ := strings.Cut(page.NextCursor, ".")
	for _, cursor := range []string{"x", run + ".2.0", run + ".0.1", run + ".0.99999"} {
		_, err := w.service.NewestOutput(w.ctx, scope, w.id, cursor, 0)
		w.refused(err, task.ErrInvalidInput, "cursor")
	}
}
