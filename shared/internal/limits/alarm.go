package limits

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// alarmLabel is a key's id and the time of its alarm.
var alarmLabel = regexp.MustCompile(`^([\w-]{9,64}) (\d{1,15})$`)

// noteQueue chooses the queue for a key's alarms, given that one of its tasks is on this one. A key whose tasks are on several
// uses the built-in queue, since the workers of any one of them may be busy or gone while those of the others wait.
func noteQueue(k *slots.Key, queue string) {
	switch k.Queue {
	case queue, durable.BuiltInQueue:
	case "":
		k.Queue = queue
	default:
		k.Queue, k.Alarm = durable.BuiltInQueue, 0 // An alarm that has been sent to the old queue is sent again.
	}
}

// setAlarm makes sure that a message will wake the key's waiters when time has made room for them.
func (r *round) setAlarm(ctx context.Context, id keyID) error {
	var set bool
	k, err := r.changeKey(ctx, r.set, id, nil, func(k *slots.Key, now record.Time) bool {
		changed := k.SetAlarm(r.boundsOf(r.set, id, k), now)
		set = set || changed
		return changed
	})
	if err != nil || !set {
		return err
	}
	return r.sendAlarm(ctx, id, k)
}

// sendAlarm sends the message for the key's alarm. It is a frame for no task, and any worker of the queue can deal with it.
func (r *round) sendAlarm(ctx context.Context, id keyID, k *slots.Key) error {
	if k == nil || k.Alarm == 0 {
		return nil
	}
	delay := min(max(k.Alarm.Sub(r.now()), 0), port.MaxDelay)
	if r.onSQS() && r.boundsOf(r.set, id, k).Lead > 0 {
		delay = delay.Truncate(time.Second) // The receiver sleeps through the rest.
	}
	body, err := task.DispatchRequest{ActivityType: task.LabelLimitAlarm, WorkflowID: uuid.Nil.String(), Labels: map[string]string{
		task.LabelQueue: k.Queue, task.LabelLimitAlarm: string(id) + " " + strconv.FormatInt(int64(k.Alarm), 10),
	}}.MarshalJSON()
	if err != nil {
		return err
	}
	return r.backend.Ports.Queues.Send(ctx, k.Queue, port.Message{Body: body, Delay: delay, Group: string(id), Priority: port.High})
}

// Alarm implements tasks.Gate. Only the message for the key's present alarm does anything, so duplicates die out.
func (s *Service) Alarm(ctx context.Context, label string) error {
	parts := alarmLabel.FindStringSubmatch(label)
	if parts == nil {
		return task.ErrInvalidInput.Problemf("the label is not one that a limit wrote").At("/labels/" + task.LabelLimitAlarm)
	}
	id := keyID(parts[1])
	millis, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern has checked it.
	if err := s.sleepUntil(ctx, record.Time(millis)); err != nil {
		return err
	}
	ctx, cancel := s.backend.AfterRequest(ctx)
	defer cancel()
	r, err := s.newRound(ctx, 0)
	if err != nil {
		return err
	}
	_, err = s.changeKey(ctx, r.set, id, nil, func(k *slots.Key, _ record.Time) bool {
		current := k.Alarm == record.Time(millis)
		if current {
			k.Alarm = 0
			r.wakeLater(id)
		}
		return current
	})
	if err == nil {
		r.finish(ctx, nil)
	}
	return err
}

// sleepUntil waits for a time that is at most a second away, if the clock is the system's.
func (s *Service) sleepUntil(ctx context.Context, at record.Time) error {
	if left := at.UTC().Sub(s.backend.Now()); s.realTime && left > 0 && left <= time.Second {
		return backoff.Sleep(ctx, left)
	}
	return nil
}
