package rules

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// Progress is the latest progress that a handler reported.
type Progress struct {
	task.Progress
	// RunID is the run that reported it. A later run begins without progress.
	RunID string `json:"run"`
	// Sequence counts the changes over all the task's runs.
	Sequence int64          `json:"seq"`
	Unknown  jsontext.Value `json:",embed"`
}

// ReportProgress is a Beat that stores the handler's progress.
func (t *Task) ReportProgress(m record.Moment, leaseID string, progress task.Progress) record.Change {
	change := t.Beat(m, leaseID, nil)
	if old, sequence := t.CurrentProgress(); t.Holds(leaseID) && (old == nil || *old != progress) {
		t.Progress = &Progress{Progress: progress, RunID: t.RunID, Sequence: sequence + 1}
		return change.And(record.Write())
	}
	return change
}

// CurrentProgress returns the progress of the current run, or nil, and the number of the latest change.
func (t *Task) CurrentProgress() (_ *task.Progress, sequence int64) {
	switch {
	case t.Progress == nil:
		return nil, 0
	case t.Progress.RunID != t.RunID:
		return nil, t.Progress.Sequence
	default:
		return new(t.Progress.Progress), t.Progress.Sequence
	}
}
