package fanout

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// Progress is what a task knows of its latest fan-out. A fan-out first gets its verdict, then its
// unfinished lanes are stopped, and only then does it join. So the join sees final counts.
type Progress struct {
	Plan Plan `json:"plan"`
	// Opened counts the lanes that are known to have started.
	Opened int `json:"opened,omitzero"`
	// Finished has a bit for each lane that is included in Counts.
	Finished []byte `json:"finished"`
	Counts
	// Repaired is the sum of Lane.Repaired over those lanes.
	Repaired int `json:"repaired,omitzero"`
	// Failures holds each lane's failures so far. It is kept only while they can change the verdict.
	Failures map[int]int `json:"failures,omitempty"`
	// Verdict is the state in which the fan-out will end. It is empty until that is known.
	Verdict task.State `json:"verdict,omitzero"`
	Winner  *int       `json:"winner,omitzero"`
	Joined  bool       `json:"joined,omitzero"`
	// Step is the name of the step that the fan-out is. It is empty for one that was submitted, or was a handler's outcome.
	Step string `json:"step,omitzero"`
	// Due is the deadline of a step's fan-out, whose task may be using its own for a lease or a message.
	Due     record.Time    `json:"due,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Start returns the progress of a fan-out that has no lane yet.
func Start(plan *Plan) *Progress {
	return &Progress{Plan: *plan, Finished: make([]byte, (plan.Lanes()+7)/8)}
}

// Snapshot returns a copy that later changes to f leave alone.
func (f *Progress) Snapshot() *Progress {
	return &Progress{
		Plan:     f.Plan,
		Finished: slices.Clone(f.Finished),
		Counts:   f.Counts,
		Verdict:  f.Verdict,
		Winner:   f.Winner,
		Joined:   f.Joined,
	}
}

// Open reports whether there is a fan-out and it has not joined.
func (f *Progress) Open() bool { return f != nil && !f.Joined }

// Runs reports whether the fan-out is open, and plan is its current plan.
func (f *Progress) Runs(plan *Plan) bool {
	return f.Open() && f.Plan.ID == plan.ID && f.Plan.Generation == plan.Generation
}

func (f *Progress) finished(lane int) bool { return f.Finished[lane/8]&(1<<(lane%8)) != 0 }

// Unfinished returns the lanes that are not in Counts, from the given one on.
func (f *Progress) Unfinished(from int) (lanes []int) {
	for lane := from; lane < f.Plan.Lanes(); lane++ {
		if !f.finished(lane) {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// Incomplete reports whether a retry would have members to run again, or a verdict
// to reach: a cancel can come between the last member's success and the join.
func (f *Progress) Incomplete() bool {
	return f != nil && (f.Verdict != task.Succeeded || (f.Plan.Mode != task.Race && f.Succeeded < f.Plan.Count))
}

// Decide sets the verdict, unless there is one.
func (f *Progress) Decide(verdict task.State) {
	if f.Verdict == "" {
		f.Verdict, f.Failures = verdict, nil
	}
}

// MergeLanes adds the lanes' counts to the fan-out, and then decides or joins it if it can.
// It is idempotent, and ignores a report that is older than the one it has.
func (f *Progress) MergeLanes(lanes []*Lane) (changed bool) {
	for _, lane := range lanes {
		if lane != nil && f.Runs(&lane.Plan) && !f.finished(lane.Number) {
			changed = f.merge(lane) || changed
		}
	}
	if !changed {
		return false
	}
	failures := 0
	for _, count := range f.Failures {
		failures += count
	}
	if failures > f.Plan.MaxFailures {
		f.Decide(task.Failed)
	}
	if f.Joined = len(f.Unfinished(0)) == 0; f.Joined {
		f.Decide(task.Succeeded)
	}
	return true
}

func (f *Progress) merge(lane *Lane) (changed bool) {
	if f.Verdict == "" && f.Plan.limitsFailures() && lane.Failed > f.Failures[lane.Number] {
		if f.Failures == nil {
			f.Failures = map[int]int{}
		}
		f.Failures[lane.Number], changed = lane.Failed, true
	}
	if f.Verdict == "" && lane.First != nil {
		f.Winner, f.Verdict, changed = lane.First, task.Succeeded, true
		if lane.FirstFailed {
			f.Verdict = task.Failed
		}
	}
	if lane.Finished() {
		f.Finished[lane.Number/8] |= 1 << (lane.Number % 8)
		f.Succeeded, f.Failed, f.Cancelled = f.Succeeded+lane.Succeeded, f.Failed+lane.Failed, f.Cancelled+lane.Cancelled
		f.Repaired += lane.Repaired
		changed = true
	}
	return changed
}

// WhyFailed explains a verdict of failed.
func (f *Progress) WhyFailed() string {
	if f.Winner != nil {
		return fmt.Sprintf("member %d, the first to end, failed", *f.Winner)
	}
	return fmt.Sprintf("%d of %d members failed, and max_failures is %d", f.Failed, f.Plan.Count, f.Plan.MaxFailures)
}

// Status returns the fan-out as replies show it, with the counts of the given unfinished lanes added. Nil stays nil.
func (f *Progress) Status(lanes ...*Lane) *task.FanOutStatus {
	if f == nil {
		return nil
	}
	s := &task.FanOutStatus{
		State: task.Running, Mode: f.Plan.Mode, Program: f.Plan.Program(), Total: f.Plan.Count, Winner: f.Winner,
		Succeeded: f.Succeeded, Failed: f.Failed, Cancelled: f.Cancelled,
	}
	if f.Joined {
		s.State = f.Verdict
	}
	repaired := f.Repaired
	for _, lane := range lanes {
		repaired += lane.Repaired
		s.Succeeded, s.Failed, s.Cancelled = s.Succeeded+lane.Succeeded, s.Failed+lane.Failed, s.Cancelled+lane.Cancelled
		s.Active += len(lane.Slots)
	}
	// A retry keeps earlier successes, but a lane counts one only when it reaches that member. So add the plan's count of them.
	s.Succeeded = max(s.Succeeded, f.Plan.Kept+repaired)
	s.Pending = s.Total - s.Succeeded - s.Failed - s.Cancelled - s.Active
	return s
}
