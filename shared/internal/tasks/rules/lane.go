package rules

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// Counts tallies members that have ended.
type Counts struct {
	Succeeded int `json:"ok,omitzero"`
	Failed    int `json:"failed,omitzero"`
	Cancelled int `json:"cancelled,omitzero"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.Cancelled += other.Cancelled
}

// Lane runs every Nth member of a fan-out in a few slots, so that the parent is
// not written for each. It needs no deadline of its own: its parent's covers
// opening and stopping it, and an unreported member's covers each step between.
type Lane struct {
	Plan   Plan `json:"plan"`
	Number int  `json:"lane"`
	// Dealt counts the lane's items that have left the backlog.
	Dealt int `json:"dealt"`
	// Slots holds the indexes of the members that are queued or running.
	Slots []int `json:"slots,omitempty"`
	Counts
	Stopped bool `json:"stopped,omitzero"`
	// First is, in a race, the lane's first member to end.
	First       *int           `json:"first,omitzero"`
	FirstFailed bool           `json:"first_failed,omitzero"`
	Unknown     jsontext.Value `json:",embed"`
}

func (l *Lane) backlog() int { return l.Plan.share(l.Plan.Count, l.Number) - l.Dealt }

// Hungry reports whether Fill has something to do.
func (l *Lane) Hungry() bool {
	return l.backlog() > 0 && (l.Stopped || len(l.Slots) < l.Plan.share(l.Plan.slots(), l.Number))
}

// Finished reports whether every member is counted. The lane then never changes.
func (l *Lane) Finished() bool { return l.backlog() == 0 && len(l.Slots) == 0 }

// Upcoming returns the indexes of the next items, at most limit of them.
func (l *Lane) Upcoming(limit int) []int {
	indexes := make([]int, min(limit, l.backlog()))
	for i := range indexes {
		indexes[i] = l.index(l.Dealt + i)
	}
	return indexes
}

func (l *Lane) index(position int) int { return position*l.Plan.Lanes() + l.Number }

// Fill gives free slots to the next items and returns those; a stopped lane
// counts them as cancelled instead. If the plan MayCarry, carried says which of
// the Upcoming items have succeeded already, and Fill goes no further than it.
func (l *Lane) Fill(carried []bool) (taken []int) {
	for i := 0; l.Hungry() && (i < len(carried) || !l.Plan.MayCarry()); i++ {
		switch index := l.index(l.Dealt); {
		case i < len(carried) && carried[i]:
			l.Succeeded++
		case l.Stopped:
			l.Cancelled++
		default:
			l.Slots = append(l.Slots, index)
			taken = append(taken, index)
		}
		l.Dealt++
	}
	return taken
}

// Free counts an ended member and frees its slot. It returns false for a repeat.
func (l *Lane) Free(index int, state task.State) bool {
	slot := slices.Index(l.Slots, index)
	if slot < 0 {
		return false
	}
	l.Slots = slices.Delete(l.Slots, slot, slot+1)
	switch state {
	case task.Succeeded:
		l.Succeeded++
	case task.Failed:
		l.Failed++
	default:
		l.Cancelled++
	}
	// A lane that knows the fan-out is decided starts nothing more.
	if l.Plan.Mode == task.Race && !l.Stopped {
		l.First, l.FirstFailed, l.Stopped = &index, state != task.Succeeded, true
	}
	if l.Plan.limitsFailures() && l.Failed > l.Plan.MaxFailures {
		l.Stopped = true
	}
	return true
}

// Stop keeps the lane from starting members. It returns false for a repeat.
func (l *Lane) Stop() bool {
	if l.Stopped || l.Finished() {
		return false
	}
	l.Stopped = true
	return true
}

// Concerns reports whether the parent must hear of the lane after a member ended in state.
func (l *Lane) Concerns(state task.State) bool {
	return l.Finished() || l.First != nil || (state == task.Failed && l.Plan.limitsFailures())
}
