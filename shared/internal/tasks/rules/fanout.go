package rules

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// FanOut is a parent's view of its latest fan-out. It is decided, then its
// unfinished lanes are stopped, then it joins: so a join sees final counts.
type FanOut struct {
	Plan Plan `json:"plan"`
	// Opened counts the lanes that are known to have started.
	Opened int `json:"opened,omitzero"`
	// Finished has a bit for each lane that is included in Counts.
	Finished []byte `json:"finished"`
	Counts
	// Failures holds each lane's failures so far, where they can decide.
	Failures map[int]int `json:"failures,omitempty"`
	// Verdict is empty until the fan-out is decided.
	Verdict task.State     `json:"verdict,omitzero"`
	Winner  *int           `json:"winner,omitzero"`
	Joined  bool           `json:"joined,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Open reports whether there is a fan-out and it has not joined.
func (f *FanOut) Open() bool { return f != nil && !f.Joined }

// Runs reports whether plan is the one that the open fan-out is running.
func (f *FanOut) Runs(plan *Plan) bool {
	return f.Open() && f.Plan.ID == plan.ID && f.Plan.Generation == plan.Generation
}

func (f *FanOut) finished(lane int) bool { return f.Finished[lane/8]&(1<<(lane%8)) != 0 }

// Unfinished returns the lanes that are not in Counts, from the given one on.
func (f *FanOut) Unfinished(from int) []int {
	var lanes []int
	for lane := from; lane < f.Plan.Lanes(); lane++ {
		if !f.finished(lane) {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// fellShort reports whether a retry has members to run again, or a verdict to
// reach: a cancel can come between the last success and the join.
func (f *FanOut) fellShort() bool {
	return f.Verdict != task.Succeeded || (f.Plan.Mode != task.Race && f.Succeeded < f.Plan.Count)
}

// Await pins a fan-out, whose items must be durable, and makes the task wait for it.
func (t *Task) Await(m Moment, plan *Plan) Effects {
	t.State, t.Extras, t.Due = task.Waiting, true, m.Now
	t.FanOut = &FanOut{Plan: *plan, Finished: make([]byte, (plan.Lanes()+7)/8)}
	return Effects{Write: true, Drive: true}
}

// Opened notes that the lanes below count have started. Once all have, the
// members' deadlines do the work, and the parent's is only a distant check.
func (t *Task) Opened(m Moment, plan *Plan, count int) Effects {
	if !t.FanOut.Runs(plan) || t.FanOut.Verdict != "" {
		return Effects{}
	}
	t.FanOut.Opened = max(t.FanOut.Opened, count)
	if t.FanOut.Opened == plan.Lanes() {
		t.Due = m.Now.Add(ResendAfter)
	}
	return write
}

// Hear takes in the state of some lanes. Repeats and old news change nothing.
func (t *Task) Hear(m Moment, lanes ...*Lane) Effects {
	var effects Effects
	for _, lane := range lanes {
		if t.FanOut.Runs(&lane.Plan) && t.FanOut.merge(lane) {
			effects = write
		}
	}
	if !effects.Write {
		return effects
	}
	f := t.FanOut
	complete := len(f.Unfinished(0)) == 0
	if f.Verdict == "" {
		if verdict := f.judge(lanes, complete); verdict != "" {
			effects = t.decide(m, verdict)
		}
	}
	if complete {
		return t.join(m)
	}
	return effects
}

func (f *FanOut) merge(lane *Lane) (changed bool) {
	if f.finished(lane.Number) {
		return false
	}
	if f.Verdict == "" && f.Plan.limitsFailures() && lane.Failed > f.Failures[lane.Number] {
		if f.Failures == nil {
			f.Failures = map[int]int{}
		}
		f.Failures[lane.Number] = lane.Failed
		changed = true
	}
	if lane.Finished() {
		f.Finished[lane.Number/8] |= 1 << (lane.Number % 8)
		f.Add(lane.Counts)
		changed = true
	}
	return changed || (f.Verdict == "" && lane.First != nil)
}

// judge returns the verdict, if what was just heard settles it.
func (f *FanOut) judge(heard []*Lane, complete bool) task.State {
	for _, lane := range heard {
		if lane.First != nil {
			f.Winner = lane.First
			if lane.FirstFailed {
				return task.Failed
			}
			return task.Succeeded
		}
	}
	failures := 0
	for _, count := range f.Failures {
		failures += count
	}
	switch {
	case failures > f.Plan.MaxFailures:
		return task.Failed
	case complete:
		return task.Succeeded
	default:
		return ""
	}
}

// decide fixes the verdict, unless there is one, and has the lanes stopped.
func (t *Task) decide(m Moment, verdict task.State) Effects {
	if t.FanOut.Verdict == "" {
		t.FanOut.Verdict, t.FanOut.Failures = verdict, nil
	}
	t.Due = m.Now
	return Effects{Write: true, Drive: true}
}

func (t *Task) join(m Moment) Effects {
	f := t.FanOut
	f.Joined = true
	switch {
	case t.State.Ended():
		t.rest()
		return write
	case t.HasHandler():
		t.Ordinal, t.Spent = f.Plan.Base+uint64(f.Plan.Count), 0
		return t.enqueue(m, m.Now)
	case f.Verdict == task.Succeeded:
		return t.end(m, task.Succeeded)
	case f.Winner != nil:
		return t.Fail(m, task.FailureFanOut, fmt.Sprintf("member %d, the first to end, failed", *f.Winner))
	default:
		return t.Fail(m, task.FailureFanOut,
			fmt.Sprintf("%d of %d members failed, and max_failures is %d", f.Failed, f.Plan.Count, f.Plan.MaxFailures))
	}
}
