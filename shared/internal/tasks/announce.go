package tasks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// maxInputBytes is what a frame's input may take, spelled as numbers. The rest
// of one billed 64 KB message is for the longest labels and the attributes.
const maxInputBytes = 60 << 10

// announce sends the frames of the changes that ask for it, in one call for each queue.
func (e *Service) announce(ctx context.Context, changes ...change) error {
	var errs []error
	byQueue := map[string][]port.Message{}
	for _, c := range changes {
		if !c.Send {
			continue
		}
		message, err := e.messageOf(ctx, c)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		byQueue[c.Value.Queue] = append(byQueue[c.Value.Queue], message)
	}
	for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
		errs = append(errs, e.backend.Ports.Queues.Send(ctx, queue, byQueue[queue]...))
	}
	return errors.Join(errs...)
}

func (e *Service) messageOf(ctx context.Context, c change) (port.Message, error) {
	t := c.Value
	queue, err := e.backend.Queue(t.Queue)
	if err != nil {
		return port.Message{}, err
	}
	var data []byte
	if sizeOf(t.Data)*len("0,") <= maxInputBytes {
		// A missing payload is for the claim to find, which fails the task by name.
		if data, err = e.load(ctx, t, t.Data); err != nil && !errors.Is(err, errPayloadMissing) {
			return port.Message{}, err
		}
	}
	frame := frameOf(t, data)
	frame.Attempt, frame.HeartbeatWindowMS = t.Spent+1, queue.HeartbeatWindow.Milliseconds()
	return durable.MessageOf(frame, c.Delay, t.Trace)
}

// frameOf leaves Attempt and HeartbeatWindowMS to the caller.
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
	if t.CorrelationKey != nil {
		frame.Labels[task.LabelCorrelationKey] = *t.CorrelationKey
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
