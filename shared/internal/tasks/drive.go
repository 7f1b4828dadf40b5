package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/tasks/rules"
)

// lanesAtOnce is how many lanes are opened or stopped between looks at the clock.
const lanesAtOnce = 8

// drive opens a parent's lanes or, once its fan-out is decided, stops them. The
// parent stays due until that is done.
func (e *Service) drive(ctx context.Context, parent storedTask, until rules.Time) error {
	f := *parent.Value.FanOut
	stopping := f.Verdict != ""
	step, from := e.openLane, f.Opened
	if stopping {
		step = e.stopLane
	}
	if stopping || from == f.Plan.Lanes() {
		from = 0
	}

	var lanes []*rules.Lane
	var stepErr error
	opened := f.Plan.Lanes()
	for numbers := range slices.Chunk(f.Unfinished(from), lanesAtOnce) {
		group := make([]*rules.Lane, len(numbers))
		if len(lanes) > 0 && e.now() >= until {
			stepErr = errOutOfTime
		} else {
			stepErr = e.backend.Each(ctx, len(numbers), func(i int) (err error) {
				group[i], err = step(ctx, &f.Plan, numbers[i], until)
				return err
			})
		}
		if stepErr != nil {
			opened = numbers[0]
			break
		}
		lanes = append(lanes, group...)
	}
	if stepErr != nil && len(lanes) == 0 {
		return stepErr
	}

	c, err := e.tell(ctx, &f.Plan, func(t *rules.Task) rules.Effects {
		// A nil lane belongs to a later retry, which the parent then runs too.
		effects := t.Hear(e.moment(), slices.DeleteFunc(slices.Clone(lanes), func(l *rules.Lane) bool { return l == nil })...)
		effects.Write = t.Opened(e.moment(), &f.Plan, opened).Write || effects.Write
		return effects
	})
	if err == nil {
		err = e.follow(ctx, c, until)
	}
	return errors.Join(err, stepErr)
}

// tell applies a rule to the parent of a fan-out.
func (e *Service) tell(ctx context.Context, plan *rules.Plan, rule func(*rules.Task) rules.Effects) (change, error) {
	key := taskKey(plan.TaskID)
	done, err := e.backend.TakeTurn(ctx, key)
	if err != nil {
		return change{}, err
	}
	defer done()
	parent, err := e.tasks.Get(ctx, key)
	if err != nil {
		return change{}, err
	}
	return e.apply(ctx, parent, func(t *rules.Task) (rules.Effects, error) { return rule(t), nil })
}

// report carries a member's end to its lane, starts what takes its slot, and
// tells the parent if it must know. The member stays due until all that is done.
func (e *Service) report(ctx context.Context, member storedTask, until rules.Time) error {
	place, state := *member.Value.Member, member.Value.State
	move, err := e.moveLane(ctx, laneMove{
		key: laneKey(place.FanOutID, place.Lane), generation: place.Generation, until: until,
		change: func(lane *rules.Lane) bool { return lane.Free(place.Index, state) },
	})
	if err == nil {
		err = e.startMembers(ctx, move)
	}
	var parent change
	if err == nil && move.lane != nil && move.lane.Concerns(state) {
		parent, err = e.tell(ctx, &move.lane.Plan, func(t *rules.Task) rules.Effects { return t.Hear(e.moment(), move.lane) })
	}
	if err != nil {
		return err
	}
	_, err = e.apply(ctx, member, func(t *rules.Task) (rules.Effects, error) {
		if t.Member.Generation != place.Generation || !t.Member.Unreported {
			return rules.Effects{}, nil
		}
		t.Reported()
		return rules.Effects{Write: true}, nil
	})
	return errors.Join(err, e.follow(ctx, parent, until))
}
