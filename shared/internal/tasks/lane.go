package tasks

import (
	"context"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/task"
)

// readAheads is how many members a lane of a retried fan-out reads, before its first write, its second and
// so on, to find those that have succeeded already. Most lanes need only the first.
var readAheads = []int{16, 64, 256, 1000}

// laneMove is a change to one lane, after which its free slots are filled.
type laneMove struct {
	key        port.Key
	generation int
	// blank, if set, is the lane to begin with when this generation has none.
	blank *fanout.Lane
	// change reports whether it changed the lane. It must be safe to repeat.
	change func(*fanout.Lane) bool
}

// movedLane is the result of a laneMove.
type movedLane struct {
	// lane is nil if a retry has replaced it.
	lane *fanout.Lane
	// starts holds the members that have a slot and may not have been started. The caller must start them.
	starts []int
	// untouched is set if none of them can have a record yet, which saves reading them.
	untouched bool
}

// target returns the lane that the move applies to, given the stored one, which may be nil. It is nil if there is none.
func (move *laneMove) target(stored *fanout.Lane) *fanout.Lane {
	switch {
	case stored != nil && stored.Plan.Generation == move.generation:
		return stored
	case stored == nil || stored.Plan.Generation < move.generation:
		return move.blank
	default:
		return nil
	}
}

func (s *Service) moveLane(ctx context.Context, move laneMove) (moved movedLane, err error) {
	done, err := s.backend.TakeTurn(ctx, move.key)
	if err != nil {
		return moved, err
	}
	defer done()
	var c durable.Committed[fanout.Lane]
	c.Stored, err = s.lanes.Get(ctx, move.key)
	for writes := 0; err == nil; writes++ {
		succeeded, err := s.readSuccesses(ctx, move.target(c.Value), readAheads[min(writes, len(readAheads)-1)])
		if err != nil {
			return movedLane{}, err
		}
		var first bool // whether this write is the first to make the change
		c, err = s.lanes.Commit(ctx, c.Stored, func(lane *fanout.Lane, exists bool) (record.Change, error) {
			moved, first = movedLane{}, false
			if move.blank != nil && (!exists || lane.Plan.Generation < move.generation) {
				*lane, first = *move.blank, true
			} else if !exists || lane.Plan.Generation != move.generation {
				return record.Change{}, nil
			}
			first = move.change(lane) || first
			write := first || lane.CanFill()
			moved.lane, moved.starts = lane, lane.Fill(succeeded)
			return record.Change{Write: write}, nil
		})
		switch {
		case err != nil || moved.lane == nil:
			return movedLane{}, err
		case !moved.lane.CanFill():
			if writes > 0 || !first {
				// An earlier try may have given slots to members, and failed before it started them.
				moved.starts = moved.lane.Slots
			}
			moved.untouched = writes == 0 && first && move.generation == 0
			return moved, nil
		case s.backend.OutOfTime(ctx):
			return movedLane{}, durable.ErrOutOfTime
		}
	}
	return movedLane{}, err
}

// readSuccesses says which of a lane's next members succeeded before a retry, and so need not run. The lane may be nil.
func (s *Service) readSuccesses(ctx context.Context, lane *fanout.Lane, count int) (map[int]bool, error) {
	if lane == nil || !lane.Plan.KeepsSuccesses() {
		return nil, nil
	}
	indexes, succeeded := lane.Upcoming(count), map[int]bool{}
	members, err := s.readMembers(ctx, &lane.Plan, indexes)
	for i, member := range members {
		succeeded[indexes[i]] = member.Value.CountsIn(&lane.Plan) && member.Value.State == task.Succeeded
	}
	return succeeded, err
}

func moveOf(plan *fanout.Plan, number int, change func(*fanout.Lane) bool) laneMove {
	return laneMove{
		key:        laneKey(plan.ID, number),
		generation: plan.Generation,
		blank:      &fanout.Lane{Plan: *plan, Number: number},
		change:     change,
	}
}

// openLane creates a lane, unless it exists, and starts the members in its slots.
func (s *Service) openLane(ctx context.Context, plan *fanout.Plan, number int) (*fanout.Lane, error) {
	moved, err := s.moveLane(ctx, moveOf(plan, number, func(*fanout.Lane) bool { return false }))
	if err != nil {
		return nil, err
	}
	return moved.lane, s.startMembers(ctx, moved)
}

// stopLane leaves a lane finished: its members have ended, and no other can start.
// If awaited is set, a member that is still Busy keeps its slot, and a later call finishes the lane.
func (s *Service) stopLane(ctx context.Context, plan *fanout.Plan, number int, awaited bool) (*fanout.Lane, error) {
	moved, err := s.moveLane(ctx, moveOf(plan, number, (*fanout.Lane).Stop))
	if err != nil || moved.lane == nil || moved.lane.Finished() {
		return moved.lane, err
	}
	slots := moved.lane.Slots
	members, err := s.readMembers(ctx, plan, slots)
	if err != nil {
		return nil, err
	}
	states := make([]task.State, len(slots))
	err = s.backend.Each(ctx, len(slots), func(i int) (err error) {
		states[i], err = s.cancelMember(ctx, plan, slots[i], members[i], awaited)
		return err
	})
	if err != nil {
		return nil, err
	}
	moved, err = s.moveLane(ctx, moveOf(plan, number, func(lane *fanout.Lane) (changed bool) {
		for i, index := range slots {
			changed = (states[i] != "" && lane.Free(index, states[i])) || changed
		}
		return changed
	}))
	return moved.lane, err
}
