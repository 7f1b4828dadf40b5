package rules

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// laneSlots is the most members that one lane runs at once.
const laneSlots = 16

// Plan is the fixed part of a fan-out. Its parent and each of its lanes hold a
// copy, so that starting a member needs no read of the parent.
type Plan struct {
	Spec
	// ID keys the members, the lanes and the pages of items. Retries keep it.
	ID string `json:"fan"`
	// Generation counts retries. Successes from Floor on are carried over.
	Generation int `json:"gen,omitzero"`
	Floor      int `json:"floor,omitzero"`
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

// Lanes is the number of lanes. Items and slots are both dealt round them.
func (p *Plan) Lanes() int { return (p.slots() + laneSlots - 1) / laneSlots }

// share is how many of total go to one lane.
func (p *Plan) share(total, lane int) int { return (total - lane + p.Lanes() - 1) / p.Lanes() }

// Locate returns the page that holds an item, and its place there.
func (p *Plan) Locate(index int) (page, offset int) {
	for page < len(p.Pages)-1 && index >= p.Pages[page] {
		index -= p.Pages[page]
		page++
	}
	return page, index
}

// limitsFailures reports whether failures can decide the fan-out.
func (p *Plan) limitsFailures() bool { return p.Mode == task.All && p.MaxFailures < p.Count }

// MayCarry reports whether an earlier generation's successes count in this one.
func (p *Plan) MayCarry() bool { return p.Generation > p.Floor }

// Counts reports whether a member's record, which may be nil, stands for this
// generation: it is its own, or a success carried over.
func (p *Plan) Counts(member *Task) bool {
	if member == nil || member.Member == nil {
		return false
	}
	return member.Member.Generation == p.Generation ||
		(member.State == task.Succeeded && member.Member.Generation >= p.Floor)
}

// Replaces reports whether this generation must write a new record over the
// one that a member in a slot has, which may be nil.
func (p *Plan) Replaces(member *Task) bool {
	return member == nil || member.Member.Generation < p.Generation
}

// NewMember returns the record of one member, not yet started.
func (p *Plan) NewMember(index int, data *Payload) *Task {
	return &Task{
		Spec:    p.Spec,
		Ordinal: p.Base + uint64(index),
		Data:    data,
		Member:  &Membership{FanOutID: p.ID, Generation: p.Generation, Index: index, Lane: index % p.Lanes()},
	}
}

// Membership places a member in its fan-out.
type Membership struct {
	FanOutID   string `json:"fan"`
	Generation int    `json:"gen,omitzero"`
	Index      int    `json:"index"`
	Lane       int    `json:"lane"`
	// Unreported is set from the member's end until its lane has moved on, and
	// its parent has heard whatever it must.
	Unreported bool           `json:"unreported,omitzero"`
	Unknown    jsontext.Value `json:",embed"`
}

// Reported clears an ended member's deadline.
func (t *Task) Reported() {
	t.Member.Unreported = false
	t.Due = 0
}
