package request

import (
	"math"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// readProgress takes a done that is past its total, since a total is often an estimate, and a beat must not fail for that.
func readProgress(r *canon.Reader) *task.Progress {
	var progress task.Progress
	for name := range r.Object("done") {
		switch name {
		case "done":
			progress.Done = r.Int()
		case "total":
			progress.Total = r.Int()
		case "message":
			if progress.Message = r.Text(); len(progress.Message) > task.MaxProgressMessageBytes {
				r.Failf("message is %d bytes long, over the limit of %d", len(progress.Message), task.MaxProgressMessageBytes)
			}
		default:
			r.Unknown()
		}
	}
	r.Check(field.Range("done", progress.Done, 0, math.MaxInt64))
	r.Check(field.Range("total", progress.Total, 0, math.MaxInt64))
	return &progress
}

// FitProgress returns the nearest progress that the service takes: no count is negative, and the message is valid UTF-8 and short enough.
func FitProgress(p task.Progress) task.Progress {
	message := strings.ToValidUTF8(p.Message, "\ufffd")
	message = strings.ToValidUTF8(message[:min(len(message), task.MaxProgressMessageBytes)], "")
	return task.Progress{Done: max(p.Done, 0), Total: max(p.Total, 0), Message: message}
}
