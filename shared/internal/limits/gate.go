package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// maxClaimRounds bounds the times that one claim is judged, because other claims took the room that it had been shown.
const maxClaimRounds = 16

type committedTask = durable.Committed[rules.Task]

func isDispatch(e record.Effect) bool { return e.Kind == record.DispatchEffect }

// wantsStart reports whether a change offers its task to workers now, or finds it parked past its deadline.
// A delayed task is judged at its claim.
func wantsStart(c *committedTask, now record.Time) bool {
	i, t := slices.IndexFunc(c.Effects, isDispatch), c.Value
	if t.Parked() {
		return i >= 0 || t.Due <= now
	}
	return i >= 0 && c.Effects[i].Delay == 0 && t.WantsClaim() && !t.StillWaits(now)
}

// endedUnclaimed reports whether a change may have ended its task while that was parked, or had slots and was on its way to a worker.
func endedUnclaimed(c *committedTask) bool {
	return c.Write && c.Value.State.Ended() && c.Value.Error != nil && c.Value.HasHandler()
}

func matchesAny(set *declaredSet, t *rules.Task) bool {
	return slices.ContainsFunc(set.Items, func(d *durable.Declared[declaration]) bool { return binds(&d.Value.Limit, t) })
}

// Follow implements tasks.Gate. After a fault a task's message is sent all the same, and its claim judges it.
func (s *Service) Follow(ctx context.Context, changes []*committedTask) {
	now := s.backend.Moment().Now
	var set *declaredSet
	var bound []*committedTask
	for _, c := range changes {
		if c.Value == nil || (!wantsStart(c, now) && !endedUnclaimed(c) && c.Value.EndedSlots() == nil) {
			continue
		}
		if set == nil {
			var err error
			if set, err = s.declared.Cached(ctx); err != nil {
				s.leftOver(ctx, err)
				return
			}
		}
		if c.Value.Limits != nil || matchesAny(set, c.Value) {
			bound = append(bound, c)
		}
	}
	if len(bound) == 0 {
		return
	}
	ctx, cancel := s.backend.AfterRequest(ctx)
	defer cancel()
	r := &round{Service: s, set: set}
	r.finish(ctx, errors.Join(r.release(ctx, bound), r.dispatch(ctx, bound, now)))
}

// finish wakes the waiters that the round has made room for, and logs what it leaves undone.
func (r *round) finish(ctx context.Context, err error) {
	r.leftOver(ctx, errors.Join(err, r.wakeAll(ctx)))
}

func (s *Service) leftOver(ctx context.Context, err error) {
	if err != nil {
		s.backend.Log.WarnContext(ctx, "some work on limits is left to the sweeper", "error", err)
	}
}

// release frees the slots of attempts that have ended, and the slots and rows of tasks that have ended while they waited.
func (r *round) release(ctx context.Context, changes []*committedTask) error {
	var left leftovers
	for _, c := range changes {
		t, name := c.Value, c.Key.Partition
		if ended := t.EndedSlots(); ended != nil {
			for _, id := range ended.Keys {
				left.addSlot(keyID(id), slots.Holder{Task: name, Ticket: ended.Ticket})
			}
		}
		if !endedUnclaimed(c) {
			continue
		}
		if wait := t.LimitWait(); wait.Row != "" {
			if left.rows = append(left.rows, parkedRow(wait)); wait.Line != "" {
				left.addSlot(keyID(wait.Line), slots.Holder{Task: name})
			}
		}
		refs, err := r.keysOf(ctx, r.set, t, nil)
		if err != nil {
			return err
		}
		for _, ref := range refs {
			left.addSlot(ref.id, slots.Holder{Task: name, Ticket: t.Ticket()})
		}
	}
	return r.remove(ctx, left)
}

// dispatch judges the tasks that changes offer to workers, and takes the message out of each change whose task it has parked or sent.
func (r *round) dispatch(ctx context.Context, changes []*committedTask, now record.Time) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *committedTask) bool { return !wantsStart(c, now) })
	candidates := make([]*candidate, len(changes))
	for i, c := range changes {
		candidates[i] = newCandidate(storedTask{Key: c.Key, Value: c.Value}, r.nextOrder())
	}
	err := r.admit(ctx, slices.Clone(candidates))
	for i, c := range changes {
		judged := candidates[i]
		if judged.wait.Row != "" || (judged.stored.Revision != port.Absent && judged.hasMoved()) {
			c.Effects = slices.DeleteFunc(slices.Clone(c.Effects), isDispatch)
		}
		if judged.stored.Revision != port.Absent {
			c.Stored = judged.stored
		}
	}
	return err
}

// Claim implements tasks.Gate.
func (s *Service) Claim(ctx context.Context, key port.Key, seen *rules.Task, data json.RawMessage) (*tasks.Pass, error) {
	set, err := s.declared.AtLeast(ctx, seen.LimitWait().Version)
	if err != nil || !matchesAny(set, seen) {
		return &tasks.Pass{}, err
	}
	ctx, cancel := s.backend.AfterRequest(ctx)
	defer cancel()
	r := &round{Service: s, set: set}
	for range maxClaimRounds {
		c := newCandidate(storedTask{Key: key, Value: seen}, seen.ReadySince().UTC().UnixMicro())
		c.data = jsontext.Value(data)
		if err := r.admit(ctx, []*candidate{c}); err != nil || c.blocker != nil {
			r.finish(ctx, nil)
			return nil, err
		}
		if pass, err := r.countStart(ctx, c); pass != nil || err != nil {
			return pass, err
		}
	}
	return nil, fmt.Errorf("%w: other claims keep taking the room that a rate has for this one", port.ErrThrottled)
}

// countStart counts the claim of a candidate that has its slots against each of its rates. It returns nil if one has no room after all.
func (r *round) countStart(ctx context.Context, c *candidate) (*tasks.Pass, error) {
	pass := &tasks.Pass{}
	if err := r.sleepUntil(ctx, c.startsAt); err != nil {
		return nil, err
	}
	for _, ref := range c.keys {
		if ref.bounds.Concurrency > 0 {
			pass.Keys = append(pass.Keys, string(ref.id))
		}
		if ref.bounds.Count == 0 {
			continue
		}
		var counted, alarm bool
		at := pass.At
		k, err := r.changeKey(ctx, r.set, ref.id, nil, func(k *slots.Key, now record.Time) bool {
			if pass.At == 0 {
				at = now // Every rate counts the claim at the same time, which the first one sets.
			}
			if counted = k.CountStart(ref.bounds, at, c.name(), c.ticket); counted {
				// An alarm wakes the next waiters, since doing so here would delay this attempt.
				noteQueue(k, c.stored.Value.Queue)
				alarm = k.SetAlarm(ref.bounds, now) || alarm
			}
			return counted
		})
		if err == nil && alarm {
			r.leftOver(ctx, r.sendAlarm(ctx, ref.id, k))
		}
		if err != nil || k == nil || !counted {
			return nil, err
		}
		pass.At = at
	}
	return pass, nil
}

// Hold implements tasks.Gate. A name that binds no key of the task is only logged: the limit may just have been changed or deleted.
func (s *Service) Hold(ctx context.Context, running *rules.Task, limit string, until record.Time) error {
	r, err := s.newRound(ctx, 0)
	if err != nil {
		return err
	}
	refs, err := s.keysOf(ctx, r.set, running, nil)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(refs, func(ref *keyRef) bool { return ref.blank.Limit == limit && !ref.id.isPause() })
	if i < 0 {
		s.backend.Log.WarnContext(ctx, "hold_limit names no limit that binds the task, so only the task itself waits",
			"limit", limit, "task_id", running.TaskID)
		return nil
	}
	err = r.changeKeys(ctx, []keyID{refs[i].id}, func(keyID) (*slots.Key, keyRule) {
		return &refs[i].blank, func(k *slots.Key, _ record.Time) bool {
			longer := until > k.HeldUntil
			if longer {
				k.HeldUntil = until
				noteQueue(k, running.Queue)
			}
			return longer
		}
	})
	r.finish(ctx, nil)
	return err
}
