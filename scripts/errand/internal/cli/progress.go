package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
)

// ProgressText describes a handler's progress, as in "3 of 5: resizing". It returns "" for nil.
func ProgressText(p *task.Progress) string {
	if p == nil {
		return ""
	}
	text := strconv.FormatInt(p.Done, 10)
	if p.Total > 0 {
		text += fmt.Sprintf(" of %d", p.Total)
	}
	if p.Message != "" {
		text += ": " + p.Message
	}
	return text
}

// followProgress is Client.Wait that shows the handler's progress, once there is some, on the Watcher's bar.
func (w *Watcher) followProgress(ctx context.Context, id string) (t task.Task, err error) {
	for t, err = range w.Client.Follow(ctx, id) {
		if p := t.Progress; p != nil {
			w.Bar.Show(display.Brief(cmp.Or(p.Message, t.Program.ID)), int(p.Done), int(p.Total))
		}
	}
	return t, err
}
