package main

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestAWaitOutlastsALongOutageButNotARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notes strings.Builder
		w := &watcher{app: &app{notes: display.NewPrinter(&notes)}, bar: &display.Progress{}}
		faults, calls := []error{client.ErrUnreachable, task.ErrUnavailable, task.ErrThrottled}, 0
		err := w.persist(t.Context(), func() error {
			if calls++; calls < 1000 {
				return faults[calls%len(faults)]
			}
			return task.ErrNotFound
		})
		if !errors.Is(err, task.ErrNotFound) || strings.Count(notes.String(), "is away") != 1 {
			t.Errorf("got %v after %d calls, and the notes %q", err, calls, &notes)
		}
	})
}
