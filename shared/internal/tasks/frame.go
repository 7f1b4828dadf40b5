package tasks

import (
	"context"
	"maps"
	"strconv"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// maxInputBytes is what a frame's input may take, spelled as numbers. The rest
// of one billed 64 KB message is for the longest labels and the attributes.
const maxInputBytes = 60 << 10

// frame returns the queue message of a task. Data that is in a blob is left out, since the claim reads it anyway.
func (s *Service) frame(_ context.Context, t *rules.Task) (_ task.DispatchRequest, trace string, err error) {
	queue, err := s.backend.Queue(t.Queue)
	frame := frameOf(t, t.Data.Inline)
	frame.Attempt, frame.HeartbeatWindowMS = t.Spent+1, queue.HeartbeatWindow.Milliseconds()
	return frame, t.Trace, err
}

// frameOf returns the frame that describes a task's work to a worker. The caller sets Attempt and HeartbeatWindowMS.
func frameOf(t *rules.Task, data []byte) task.DispatchRequest {
	frame := task.DispatchRequest{
		ActivityType: t.ProgramID,
		WorkflowID:   t.TaskID,
		Ordinal:      t.Ordinal,
		RunID:        t.RunID,
		Labels: map[string]string{
			task.LabelTenantID:       t.TenantID,
			task.LabelNamespace:      t.Namespace,
			task.LabelQueue:          t.Queue,
			task.LabelProgramVersion: t.Version,
		},
	}
	maps.Copy(frame.Labels, t.Labels)
	if t.CorrelationKey != nil {
		frame.Labels[task.LabelCorrelationKey] = *t.CorrelationKey
	}
	if t.Priority != "" {
		frame.Labels[task.LabelPriority] = string(t.Priority)
	}
	if t.Traceparent != "" {
		frame.Labels[task.LabelTraceparent] = t.Traceparent
	}
	if t.Member != nil {
		frame.Labels[task.LabelFanOut] = t.Member.FanOutID
		frame.Labels[task.LabelIndex] = strconv.Itoa(t.Member.Index)
	}
	if len(data) > 0 && fitsFrame(data) {
		frame.Input = data
	} else {
		frame.Labels[task.LabelInput] = "stored"
	}
	return frame
}

func fitsFrame(data []byte) bool {
	size := 0
	for _, b := range data {
		// Canonical JSON has no byte below 32.
		if size += len("99,"); b > 99 {
			size++
		}
		if size > maxInputBytes {
			return false
		}
	}
	return true
}
