package sim

import (
	"encoding/json"
	"time"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// spec is what a task or a member was asked to run, and how.
type spec struct {
	queue   string
	program task.Program
	policy  task.RetryPolicy
	timeout time.Duration
}

// unit is what the contract says that a task or a member must be by now. It
// takes its payloads from what clients and workers sent, never from a record.
type unit struct {
	name string
	spec
	state   task.State
	run     string
	ordinal uint64
	// spent counts the attempts at this ordinal that were not snoozed.
	spent int
	// notBefore and endedAt are lower bounds, by the clock of whoever set them.
	notBefore, endedAt time.Duration
	failure            task.FailureCode

	data, checkpoint, result json.RawMessage
	attempts                 []*attempt
	// stored is the record as last written.
	stored *rules.Task

	// family is the task itself or, for a member, its parent.
	family *family
	// fanOut is a task's latest, and memberOf is a member's.
	fanOut, memberOf *fanOut
}

// family is one life of a task id, with all that it owns.
type family struct {
	task    *unit
	id      string
	folder  string
	request *submission
	creator *intent
	// changedAt is the true time of its latest change of state, or the end of a delay.
	changedAt time.Duration
	// removed is set once its record is deleted or replaced.
	removed bool
	// restarts counts the fan-outs and continuations that its handlers have asked for.
	restarts int
}

// attempt is one claim.
type attempt struct {
	unit    *unit
	lease   string
	run     string
	ordinal uint64
	number  int
	window  time.Duration
	// The claim was made between earliest and latest, and heardAt is a lower
	// bound of its last sign of life, all by the worker's clock.
	earliest, latest, heardAt time.Duration
	// slack is what a lease with shared beats adds to its window, and endedAt is by the clock of whoever ended the attempt.
	slack, endedAt time.Duration
	// given is what the worker must be handed.
	given   task.Claim
	program task.Program

	kind task.OutcomeKind
	// started is set once the handler is called. returned is its outcome, with the plan of any
	// fan-out, unless it gave up as its context ended. interrupted is set if a graceful stop made it do so.
	started, interrupted bool
	returned             task.Outcome
	plan                 *plan
	// settled is the executor's outcome, if that is what was recorded.
	settled *task.Outcome
}

// overtaken reports whether a later attempt is running.
func (t *attempt) overtaken() bool { return t.unit.latest() != t && t.unit.state == task.Running }

// plan is a request for a fan-out.
type plan struct {
	spec
	items       []json.RawMessage
	mode        task.Mode
	limit       int
	maxFailures int
}

// fanOut is one run of a plan.
type fanOut struct {
	plan
	id, run string
	base    uint64
	// members is nil where none has started. It begins with the successes carried over.
	members []*unit
	verdict task.State
	winner  *int
	joined  bool
}

func (u *unit) latest() *attempt {
	if len(u.attempts) == 0 {
		return nil
	}
	return u.attempts[len(u.attempts)-1]
}

// busy reports whether the unit, or some member of it, has yet to end.
func (u *unit) busy() bool { return !u.state.Ended() || u.fanOut.open() }

func (u *unit) enqueue(notBefore time.Duration) {
	u.state, u.notBefore = task.Queued, notBefore
}

func (u *unit) end(by author, state task.State, failure task.FailureCode) {
	u.state, u.failure, u.endedAt = state, failure, by.began
}

func (f *fanOut) open() bool { return f != nil && !f.joined }

func (f *fanOut) count(state task.State) (n int) {
	for _, member := range f.members {
		if member != nil && member.state == state {
			n++
		}
	}
	return n
}

func (f *fanOut) active() int { return f.count(task.Queued) + f.count(task.Running) }

// status is what a fan-out that has joined must report. None stays none.
func (f *fanOut) status() *task.FanOutStatus {
	if f == nil {
		return nil
	}
	succeeded, failed := f.count(task.Succeeded), f.count(task.Failed)
	return &task.FanOutStatus{
		State: f.verdict, Mode: f.mode, Program: f.program, Total: len(f.items), Winner: f.winner,
		Succeeded: succeeded, Failed: failed, Cancelled: len(f.items) - succeeded - failed,
	}
}

// hasWorkLeft reports whether a retry has members to run, or a verdict to reach.
func (f *fanOut) hasWorkLeft() bool {
	return f != nil && (f.verdict != task.Succeeded || (f.mode != task.Race && f.count(task.Succeeded) < len(f.items)))
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
