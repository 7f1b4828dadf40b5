package fanout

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

// Lane runs every Nth member of a fan-out in a few slots, so that the task's record is not written for each member.
// It needs no deadline. The task's deadline covers opening and stopping it, and an ended member's covers starting the next.
type Lane struct {
	Plan   Plan `json:"plan"`
	Number int  `json:"lane"`
	// Dealt counts the lane's items that have had a slot, or have been counted without one.
	Dealt int `json:"dealt"`
	// Slots holds the indexes of the members that are queued or running.
	Slots []int `json:"slots,omitempty"`
	Counts
	// Repaired counts those of Succeeded that ran in a retry which keeps earlier successes.
	Repaired int  `json:"repaired,omitzero"`
	Stopped  bool `json:"stopped,omitzero"`
	// First is, in a race, the lane's first member to end.
	First       *int           `json:"first,omitzero"`
	FirstFailed bool           `json:"first_failed,omitzero"`
	Unknown     jsontext.Value `json:",embed"`
}

func (l *Lane) backlog() int { return l.Plan.share(l.Plan.Count, l.Number) - l.Dealt }

// CanFill reports whether Fill has something to do.
func (l *Lane) CanFill() bool {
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

// Fill gives free slots to the next items and returns their indexes. A stopped lane counts the items as cancelled instead.
// If the plan KeepsSuccesses, succeeded says by index which items need not run, and Fill stops at an item that it lacks.
func (l *Lane) Fill(succeeded map[int]bool) (taken []int) {
	for l.CanFill() {
		index := l.index(l.Dealt)
		switch done, known := succeeded[index]; {
		case !known && l.Plan.KeepsSuccesses():
			return taken
		case done:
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
		if l.Succeeded++; l.Plan.KeepsSuccesses() {
			l.Repaired++
		}
	case task.Failed:
		l.Failed++
	default:
		l.Cancelled++
	}
	// If this member has decided the fan-out, the lane starts no other.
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

// MustTellTask reports whether the lane must be merged into its task, now that a member has ended in state.
func (l *Lane) MustTellTask(state task.State) bool {
	return l.Finished() || l.First != nil || (state == task.Failed && l.Plan.limitsFailures())
}
