// Package fanout holds the pure rules of a fan-out: its plan, the lanes that start its
// members, and the progress that its task keeps. It has no clock, randomness or I/O.
package fanout

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// laneSlots is the most members that one lane runs at once.
const laneSlots = 16

// Plan is the part of a fan-out that does not change while it runs. Its task and each
// of its lanes hold a copy, so that starting a member needs no read of the task.
type Plan struct {
	work.Spec
	// ID is in the keys of the members, the lanes and the pages of items. A retry keeps it.
	ID string `json:"fan"`
	// Generation counts the operator's retries. A success from generation Floor or later is kept, and does not run again.
	Generation int `json:"gen,omitzero"`
	Floor      int `json:"floor,omitzero"`
	// Kept is the number of successes that the latest retry keeps.
	Kept int `json:"kept,omitzero"`
	// Fresh is the generation of the latest fresh retry. It is part of the members' effect keys.
	Fresh int `json:"fresh,omitzero"`
	// StartedAt is when this generation began. Format 1 code leaves it out.
	StartedAt record.Time `json:"began,omitzero"`
	// Base is the ordinal of member 0.
	Base  uint64 `json:"base,omitzero"`
	Count int    `json:"count"`
	// Pages holds the number of items in each page.
	Pages          []int          `json:"pages"`
	MaxConcurrency int            `json:"cap"`
	Mode           task.Mode      `json:"mode"`
	MaxFailures    int            `json:"allow,omitzero"`
	Unknown        jsontext.Value `json:",embed"`
}

func (p *Plan) slots() int { return min(p.MaxConcurrency, p.Count) }

// Lanes is the number of lanes. Item i belongs to lane i modulo this number, and the slots are shared out likewise.
func (p *Plan) Lanes() int { return (p.slots() + laneSlots - 1) / laneSlots }

// share is how many of total items or slots belong to one lane.
func (p *Plan) share(total, lane int) int { return (total - lane + p.Lanes() - 1) / p.Lanes() }

// Locate returns the page that holds an item, and the item's place in that page.
func (p *Plan) Locate(index int) (page, offset int) {
	for page < len(p.Pages)-1 && index >= p.Pages[page] {
		index -= p.Pages[page]
		page++
	}
	return page, index
}

// limitsFailures reports whether enough members can fail to make the fan-out fail.
func (p *Plan) limitsFailures() bool { return p.Mode == task.All && p.MaxFailures < p.Count }

// KeepsSuccesses reports whether members that succeeded before a retry are left out of it.
func (p *Plan) KeepsSuccesses() bool { return p.Generation > p.Floor }

// Retried returns the plan for an operator's retry, as part of the given run.
func (f *Progress) Retried(runID string, fresh bool) *Plan {
	next := f.Plan
	next.RunID, next.Generation, next.Kept = runID, next.Generation+1, f.Succeeded
	if fresh {
		next.Fresh = next.Generation
	}
	if fresh || next.Mode == task.Race {
		next.Floor, next.Kept = next.Generation, 0
	}
	return &next
}

// Membership places a member in its fan-out.
type Membership struct {
	FanOutID   string `json:"fan"`
	Generation int    `json:"gen,omitzero"`
	Index      int    `json:"index"`
	Lane       int    `json:"lane"`
	// Unreported is set from the member's end until its lane has counted it and, where that is needed, its task has too.
	Unreported bool           `json:"unreported,omitzero"`
	Unknown    jsontext.Value `json:",embed"`
}
