package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// lanesAtOnce is how many lanes are opened or stopped between two looks at the clock.
const lanesAtOnce = 8

// runLanes opens the lanes of a fan-out or, once it has its verdict, stops them. It may run out of time, since the task stays due.
// awaited is the task's AwaitsStoppedMembers.
func (s *Service) runLanes(ctx context.Context, f fanout.Progress, awaited bool) error {
	move, from := s.openLane, f.Opened%f.Plan.Lanes() // Once all have been opened, all are checked.
	if f.Verdict != "" {
		from, move = 0, func(ctx context.Context, plan *fanout.Plan, number int) (*fanout.Lane, error) {
			return s.stopLane(ctx, plan, number, awaited)
		}
	}
	var lanes []*fanout.Lane
	var moveErr error
	opened := f.Plan.Lanes()
	for numbers := range slices.Chunk(f.Unfinished(from), lanesAtOnce) {
		group := make([]*fanout.Lane, len(numbers))
		if len(lanes) > 0 && s.backend.OutOfTime(ctx) {
			moveErr = durable.ErrOutOfTime
		} else {
			moveErr = s.backend.Each(ctx, len(numbers), func(i int) (err error) {
				group[i], err = move(ctx, &f.Plan, numbers[i])
				return err
			})
		}
		if moveErr != nil {
			opened = numbers[0]
			break
		}
		lanes = append(lanes, group...)
	}
	if moveErr != nil && len(lanes) == 0 {
		return moveErr
	}
	c, err := s.commit(ctx, taskKey(f.Plan.TaskID), func(t *rules.Task, m record.Moment) record.Change {
		if f.Verdict != "" && awaited && moveErr == nil {
			return t.MergeLanes(m, lanes...).And(t.LanesStopped(m, &f.Plan))
		}
		return t.MergeLanes(m, lanes...).And(t.LanesOpened(m, &f.Plan, opened))
	})
	return errors.Join(err, s.tasks.Follow(ctx, &c), moveErr)
}

// commit reads a task and commits a rule. The caller must carry out the effects, of which a failed commit has none.
func (s *Service) commit(ctx context.Context, key port.Key, rule plainRule) (committedTask, error) {
	return s.tasks.Hold(ctx, key, func(stored storedTask) (committedTask, error) { return s.tasks.Commit(ctx, stored, s.rule(rule)) })
}

// reportToLane counts an ended member in its lane, starts the member that takes its slot, and
// updates the task if that is needed. The member stays due until all of this is done.
//
// A member whose children are still being stopped keeps its slot, so that no undo of its task can begin
// before they have. A race does not wait, since the first member to end must win it.
func (s *Service) reportToLane(ctx context.Context, member storedTask) error {
	place, state, busy := *member.Value.Member, member.Value.State, member.Value.Busy()
	moved, err := s.moveLane(ctx, laneMove{
		key: laneKey(place.FanOutID, place.Lane), generation: place.Generation,
		change: func(lane *fanout.Lane) bool {
			return (!busy || lane.Plan.Mode == task.Race) && lane.Free(place.Index, state)
		},
	})
	if moved.lane != nil && slices.Contains(moved.lane.Slots, place.Index) {
		_, err = s.tasks.Commit(ctx, member, s.rule((*rules.Task).ReportLater))
		return err
	}
	if err == nil {
		err = s.startMembers(ctx, moved)
	}
	var parent committedTask
	if lane := moved.lane; err == nil && lane != nil && lane.MustTellTask(state) {
		parent, err = s.commit(
			ctx,
			taskKey(lane.Plan.TaskID),
			func(t *rules.Task, m record.Moment) record.Change { return t.MergeLanes(m, lane) },
		)
	}
	if err != nil {
		return err
	}
	_, err = s.tasks.Commit(ctx, member, durable.IfExists(func(t *rules.Task) record.Change { return t.Reported(place.Generation) }))
	return errors.Join(err, s.tasks.Follow(ctx, &parent))
}
