package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Gate decides when tasks and members may start. Package limits implements it.
type Gate interface {
	// Follow sees committed changes before their effects are carried out. It frees the slots of attempts that have ended,
	// and takes the DispatchEffect out of a change whose task must wait. It logs its faults, since deadlines cover them.
	Follow(ctx context.Context, changes []*durable.Committed[rules.Task])
	// Claim comes just before a claim is written. It returns nil if the task must wait, and its message is no longer needed.
	Claim(ctx context.Context, key port.Key, seen *rules.Task, data json.RawMessage) (*Pass, error)
	// Hold keeps the running task's key of the named limit from starting anything before the given time.
	Hold(ctx context.Context, running *rules.Task, limit string, until record.Time) error
	// Alarm deals with a frame that has the label task.LabelLimitAlarm, whose value it is given.
	Alarm(ctx context.Context, label string) error
}

// Pass lets one claim go ahead.
type Pass struct {
	// Keys are those in which the attempt has a slot.
	Keys []string
	// At is the time for which the claim was counted against a rate. It is zero if no rate applies.
	At record.Time
}

// SetGate binds every task and member by the gate, and returns the table with which the gate changes
// them. Changes that are followed through that table do not pass the gate again. Call it before the service is used.
func (s *Service) SetGate(gate Gate) durable.Table[rules.Task] {
	table := s.tasks
	s.tasks = gatedTable{table, gate}
	return table
}

// gate returns nil if none is set.
func (s *Service) gate() Gate {
	table, _ := s.tasks.(gatedTable)
	return table.gate
}

// gatedTable shows each change to the gate.
type gatedTable struct {
	durable.Table[rules.Task]
	gate Gate
}

func (t gatedTable) Follow(ctx context.Context, changes ...*committedTask) error {
	t.gate.Follow(ctx, changes)
	return t.Table.Follow(ctx, changes...)
}

func (t gatedTable) FollowUp(ctx context.Context, changes ...*committedTask) {
	t.gate.Follow(ctx, changes)
	t.Table.FollowUp(ctx, changes...)
}

func (t gatedTable) Change(ctx context.Context, key port.Key, rule taskRule) (committedTask, error) {
	c, err := t.Hold(ctx, key, func(current storedTask) (committedTask, error) { return t.Commit(ctx, current, rule) })
	if err == nil {
		t.FollowUp(ctx, &c)
	}
	return c, err
}

// DataOf returns a task's data, or nil if that is lost. The claim then fails the task by name.
func (s *Service) DataOf(ctx context.Context, t *rules.Task) (json.RawMessage, error) {
	data, err := s.load(ctx, t.Owner(), t.Data)
	if errors.Is(err, errPayloadMissing) {
		return nil, nil
	}
	return data, err
}

// countedPass is a pass whose start has been counted against a rate, with the task's ticket at that time. If the claim's write
// meets a conflict that leaves the ticket alone, the next try uses the pass again: that start would keep it from getting another.
type countedPass struct {
	pass   *Pass
	ticket string
}

// passGate returns the rule that prepareClaim made if the gate lets the claim go ahead, and otherwise one that does nothing.
func (s *Service) passGate(
	ctx context.Context, seen *rules.Task, claimed *Claimed, counted *countedPass, claim plainRule,
) (plainRule, error) {
	if s.gate() == nil || claimed.Data == nil { // Without its data the task fails, and needs no slot.
		return claim, nil
	}
	var err error
	pass := counted.pass
	if pass == nil || counted.ticket != seen.Ticket() {
		*counted = countedPass{}
		if pass, err = s.gate().Claim(ctx, claimed.Held.key, seen, claimed.Data); pass != nil && pass.At != 0 {
			*counted = countedPass{pass, seen.Ticket()}
		}
	}
	return func(t *rules.Task, m record.Moment) record.Change {
		if pass == nil {
			return record.Change{}
		}
		if pass.At != 0 {
			m.Now = pass.At
		}
		t.UseSlots(m.Now, slices.Clone(pass.Keys))
		return claim(t, m)
	}, err
}

// holdLimit carries out an outcome's hold_limit. That comes before the settle, which would give the attempt's slot to the next task.
func (s *Service) holdLimit(ctx context.Context, running *rules.Task, outcome task.Outcome) error {
	if outcome.HoldLimit == "" || s.gate() == nil {
		return nil
	}
	return s.gate().Hold(ctx, running, outcome.HoldLimit, s.now()+record.Time(outcome.DelayMS))
}
