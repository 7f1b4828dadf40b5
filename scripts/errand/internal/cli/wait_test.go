package cli

import (
	"errors"
	"io"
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
		w := (&App{Notes: display.NewPrinter(&notes)}).Watch(nil)
		faults, calls := []error{client.ErrUnreachable, task.ErrUnavailable, task.ErrThrottled}, 0
		err := w.RetryOutages(t.Context(), func() error {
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

func TestOnlyYesAnswersTheQuestion(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "": false, "n\n": false, "yesterday\n": false} {
		a := &App{Stdin: strings.NewReader(answer), Interactive: true, Notes: display.NewPrinter(io.Discard)}
		if err := a.Confirm("cancel 2 tasks"); (err == nil) != want {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}
