package tasks

import (
	"context"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// readAheads is how many members a lane of a retried fan-out looks at, in turn,
// for successes to carry over, before it saves its place.
var readAheads = []int{16, 64, 256, 256, 256}

// laneMove is a change to one lane, after which its free slots are filled.
type laneMove struct {
	key        port.Key
	generation int
	// blank, if set, is the lane to begin with when this generation has none.
	blank *rules.Lane
	// change reports whether it changed the lane. It must be safe to repeat.
	change func(*rules.Lane) bool
	until  rules.Time
}

// movedLane is a lane after a move. It is nil if a retry has replaced it.
type movedLane struct {
	lane *rules.Lane
	// starts holds the members in slots that the mover must see started.
	starts []int
	// untouched is set if none of them can have a record yet.
	untouched bool
}

func (e *Service) moveLane(ctx context.Context, move laneMove) (moved movedLane, err error) {
	done, err := e.backend.TakeTurn(ctx, move.key)
	if err != nil {
		return moved, err
	}
	defer done()
	stored, err := e.lanes.Get(ctx, move.key)
	for writes := 0; err == nil; writes++ {
		var first bool // whether this write is the first to make the change
		stored, err = e.lanes.Apply(ctx, stored, func(lane *rules.Lane) (_ *rules.Lane, err error) {
			moved, first = movedLane{}, false
			if move.blank != nil && (lane == nil || lane.Plan.Generation < move.generation) {
				lane, first = new(*move.blank), true
			}
			if lane == nil || lane.Plan.Generation != move.generation {
				return nil, nil
			}
			moved.lane = lane
			if first = move.change(lane) || first; !first && !lane.Hungry() {
				return nil, nil
			}
			moved.starts, err = e.fill(ctx, lane)
			return lane, err
		})
		switch {
		case err != nil:
		case moved.lane == nil || !moved.lane.Hungry():
			if moved.lane != nil && (writes > 0 || !first) {
				// An earlier try may have taken items and failed before it started them.
				moved.starts = moved.lane.Slots
			}
			moved.untouched = writes == 0 && first && move.generation == 0
			return moved, nil
		case e.now() >= move.until:
			err = errOutOfTime
		}
	}
	return movedLane{}, err
}

func (e *Service) fill(ctx context.Context, lane *rules.Lane) (taken []int, err error) {
	if !lane.Plan.MayCarry() {
		return lane.Fill(nil), nil
	}
	for _, ahead := range readAheads {
		if !lane.Hungry() {
			break
		}
		members, err := e.readMembers(ctx, &lane.Plan, lane.Upcoming(ahead))
		if err != nil {
			return nil, err
		}
		carried := make([]bool, len(members))
		for i, member := range members {
			carried[i] = lane.Plan.Counts(member.Value) && member.Value.State == task.Succeeded
		}
		taken = append(taken, lane.Fill(carried)...)
	}
	return taken, nil
}

func moveOf(plan *rules.Plan, number int, until rules.Time, change func(*rules.Lane) bool) laneMove {
	return laneMove{
		key: laneKey(plan.ID, number), generation: plan.Generation, blank: &rules.Lane{Plan: *plan, Number: number},
		change: change, until: until,
	}
}

func (e *Service) openLane(ctx context.Context, plan *rules.Plan, number int, until rules.Time) (*rules.Lane, error) {
	moved, err := e.moveLane(ctx, moveOf(plan, number, until, func(*rules.Lane) bool { return false }))
	if err != nil {
		return nil, err
	}
	return moved.lane, e.startMembers(ctx, moved)
}

// stopLane leaves a lane finished: its members have ended, and no other can start.
func (e *Service) stopLane(ctx context.Context, plan *rules.Plan, number int, until rules.Time) (*rules.Lane, error) {
	moved, err := e.moveLane(ctx, moveOf(plan, number, until, (*rules.Lane).Stop))
	if err != nil || moved.lane == nil || moved.lane.Finished() {
		return moved.lane, err
	}
	slots := moved.lane.Slots
	members, err := e.readMembers(ctx, plan, slots)
	if err != nil {
		return nil, err
	}
	states := make([]task.State, len(slots))
	err = e.backend.Each(ctx, len(slots), func(i int) (err error) {
		states[i], err = e.cancelMember(ctx, plan, slots[i], members[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	moved, err = e.moveLane(ctx, moveOf(plan, number, until, func(lane *rules.Lane) (changed bool) {
		for i, index := range slots {
			changed = lane.Free(index, states[i]) || changed
		}
		return changed
	}))
	return moved.lane, err
}
