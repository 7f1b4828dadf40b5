package tasks

import (
	"cmp"
	"context"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// roomySignals is how many unused signals may keep their data in the task's record. Later ones put all but tiny data in blobs.
const roomySignals = 4

// Signal sends a signal to a task. A repeat with the same idempotency key does nothing. An empty key is absent.
func (s *Service) Signal(ctx context.Context, scope Scope, id string, signal task.Signal, idempotencyKey string) error {
	if err := s.backend.RequireFormat(ctx, 2, "signals"); err != nil {
		return err
	}
	key := steps.SignalKey{Key: s.backend.NewNonce()[:12]}
	if idempotencyKey != "" {
		key = steps.SignalKey{Key: durable.Digest(idempotencyKey), Sum: durable.Digest(signal.Name, string(signal.Data))[:8]}
	}
	c, err := s.tasks.InTurn(ctx, taskKey(id), func() (c committedTask, err error) {
		if c.Stored, err = s.find(ctx, scope, id); err != nil {
			return c, err
		}
		inlineBytes := maxInlineBytes
		if c.Value.Signals.Len() >= roomySignals {
			inlineBytes = tinyBytes
		}
		if len(signal.Data) > inlineBytes {
			if c, err = s.tasks.Commit(ctx, c.Stored, durable.IfExists((*rules.Task).ExpectBlobs)); err != nil {
				return c, err
			}
		}
		return s.tasks.Prepare(ctx, c.Stored, func(seen *rules.Task) (taskRule, error) {
			if !s.visible(scope, seen) {
				return nil, notFound(id)
			}
			return s.prepareSignal(ctx, seen, signal, key, inlineBytes)
		})
	})
	if err == nil {
		s.tasks.FollowUp(ctx, &c)
	}
	return err
}

// prepareSignal returns nil for a repeat.
func (s *Service) prepareSignal(
	ctx context.Context,
	seen *rules.Task,
	signal task.Signal,
	key steps.SignalKey,
	inlineBytes int,
) (taskRule, error) {
	box := cmp.Or(seen.Signals, &steps.Mailbox{})
	earlier, err := s.findSignalKey(ctx, seen.Owner(), box, key)
	switch {
	case err != nil:
		return nil, err
	case earlier != nil && earlier.Sum != key.Sum:
		return nil, task.ErrIdempotencyConflict.Problemf("this Idempotency-Key already sent the task a different signal")
	case earlier != nil:
		return nil, nil
	}
	if err := seen.SignalRefusal(); err != nil {
		return nil, err
	}
	data, err := s.storeWithin(ctx, seen.Owner(), signal.Data, inlineBytes)
	if err != nil {
		return nil, err
	}
	full := len(box.Keys) >= steps.RecentKeys
	moved := full && box.Keys[0].Sum != ""
	if moved {
		if _, err := s.signalKeys.Create(ctx, ownedKey(seen.Owner(), signalSection, box.Keys[0].Key), &box.Keys[0]); err != nil {
			return nil, err
		}
	}
	return s.pageSteps(ctx, seen, withinRecordSize(func(t *rules.Task, _ bool) (record.Change, error) {
		if full {
			t.Signals.Keys, t.Signals.OlderKeys = t.Signals.Keys[1:], t.Signals.OlderKeys || moved
		}
		return t.Signal(s.backend.Moment(), steps.Signal{Name: signal.Name, Data: data}, key)
	}))
}

// findSignalKey returns the earlier signal's key that is the same as key, or nil.
func (s *Service) findSignalKey(ctx context.Context, o work.Owner, box *steps.Mailbox, key steps.SignalKey) (*steps.SignalKey, error) {
	if i := slices.IndexFunc(box.Keys, func(k steps.SignalKey) bool { return k.Key == key.Key }); i >= 0 {
		return &box.Keys[i], nil
	}
	if !box.OlderKeys || key.Sum == "" {
		return nil, nil
	}
	stored, err := s.signalKeys.Get(ctx, ownedKey(o, signalSection, key.Key))
	return stored.Value, err
}
