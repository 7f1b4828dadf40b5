package steps

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Log is the steps of one run. Every write is billed on the whole record, so the steps that have
// ended move out of it into page records. Their list only grows, so a page never changes.
type Log struct {
	// ID is in the keys of the pages. A retry that forgets steps makes a new log.
	ID string `json:"id"`
	// Paged counts the ended steps that are in pages. Recent holds those that ended after them.
	Paged   int     `json:"paged,omitzero"`
	Recent  []*Step `json:"recent,omitempty"`
	Pending []*Step `json:"pending,omitempty"`
	// Stored and Ended are the next step's Number and Order.
	Stored int `json:"stored,omitzero"`
	Ended  int `json:"ended,omitzero"`
	// ResultBytes is the length of all the steps' results.
	ResultBytes int `json:"bytes,omitzero"`
	// Epoch counts the retries from a step, each of which gives new steps new effect keys.
	Epoch int `json:"epoch,omitzero"`
	// Members counts the members of the run's fan-outs, so that each has an ordinal of its own.
	Members uint64 `json:"members,omitzero"`
	// Undos holds the Number of each undo that is registered and has not begun, oldest first.
	Undos []int `json:"undos,omitempty"`
	// Stopping holds the children that were cancelled, belong to no pending step, and may still be at work.
	Stopping []Child        `json:"stopping,omitempty"`
	Unknown  jsontext.Value `json:",embed"`
}

// Len is the number of steps. A nil log has none.
func (l *Log) Len() int {
	if l == nil {
		return 0
	}
	return l.Paged + len(l.Recent) + len(l.Pending)
}

// Find returns the step with this name if it is in the record, and otherwise nil.
func (l *Log) Find(name string) *Step {
	for _, steps := range [][]*Step{l.Pending, l.Recent} {
		if i := slices.IndexFunc(steps, func(s *Step) bool { return s.Name == name }); i >= 0 {
			return steps[i]
		}
	}
	return nil
}

// FindPending returns the oldest pending step that matches, or nil. The log may be nil.
func (l *Log) FindPending(matches func(*Step) bool) *Step {
	if l != nil {
		if i := slices.IndexFunc(l.Pending, matches); i >= 0 {
			return l.Pending[i]
		}
	}
	return nil
}

// Awaited returns the oldest step that the task is suspended for, or nil if it is not suspended.
func (l *Log) Awaited() *Step { return l.FindPending(func(s *Step) bool { return s.Awaited }) }

// StopAwaiting ends a suspension. The log may be nil.
func (l *Log) StopAwaiting() {
	for s := l.Awaited(); s != nil; s = l.Awaited() {
		s.Awaited = false
	}
}

// HasUndos reports whether an undo is registered and has not begun. The log may be nil.
func (l *Log) HasUndos() bool { return l != nil && len(l.Undos) > 0 }

// HasChildrenAtWork reports whether a child has yet to report its end. The log may be nil.
func (l *Log) HasChildrenAtWork() bool {
	return l != nil && (len(l.Stopping) > 0 || l.FindPending(func(s *Step) bool { return s.Kind == task.StepCall }) != nil)
}

// Add stores a new step as pending.
func (l *Log) Add(now record.Time, s *Step) {
	s.Number, s.CreatedAt, s.Epoch = l.Stored, now, l.Epoch
	l.Stored, l.Pending = l.Stored+1, append(l.Pending, s)
}

// Fits reports whether the run has room for one more result.
func (l *Log) Fits(result *work.Payload) bool {
	return l.ResultBytes+result.Len() <= task.MaxStepResultBytes
}

// EndAlone gives a pending step its outcome, and changes no other step. A result that the run has no room for fails the step.
func (l *Log) EndAlone(now record.Time, s *Step, result *work.Payload, failure *work.Failure) {
	if !l.Fits(result) {
		result, failure = nil, &work.Failure{
			Code: task.FailureTooLarge, Message: fmt.Sprintf("the results of a run's steps may take at most %d bytes", task.MaxStepResultBytes),
		}
	}
	s.EndedAt, s.Result, s.Error, s.Awaited = max(now, s.CreatedAt), result, failure, false
	s.Order, s.Stored = l.Ended, l.Stored
	l.Pending = slices.DeleteFunc(l.Pending, func(other *Step) bool { return other == s })
	l.Recent, l.Ended, l.ResultBytes = append(l.Recent, s), l.Ended+1, l.ResultBytes+result.Len()
}

// End gives a pending step its outcome, and makes it the winner of each any that waits for it.
func (l *Log) End(now record.Time, s *Step, result *work.Payload, failure *work.Failure) {
	l.EndAlone(now, s, result, failure)
	l.decideFor(now, s)
}

// decideFor makes a step that has ended the winner of each any that waits for it.
func (l *Log) decideFor(now record.Time, s *Step) {
	waitsForIt := func(other *Step) bool { return slices.Contains(other.Any, s.Name) }
	for race := l.FindPending(waitsForIt); race != nil; race = l.FindPending(waitsForIt) {
		l.Decide(now, race, s)
	}
}

// Decide ends an any with its winner. The other steps' waits for signals are withdrawn, so that they take none.
func (l *Log) Decide(now record.Time, race, winner *Step) {
	l.End(now, race, Text(winner.Name), nil)
	lost := func(s *Step) bool { return s.Kind == task.StepSignal && slices.Contains(race.Any, s.Name) }
	for loser := l.FindPending(lost); loser != nil; loser = l.FindPending(lost) {
		l.Withdraw(now, loser, race)
	}
}

// Withdraw fails a pending step because of the step by.
func (l *Log) Withdraw(now record.Time, s, by *Step) {
	l.End(now, s, nil, &work.Failure{Code: task.FailureWithdrawn, Message: fmt.Sprintf("the step %q withdrew it", by.Name)})
}

// NextTimer returns the pending step whose sleep or timeout is over first, or nil. The log may be nil.
func (l *Log) NextTimer() (next *Step) {
	if l == nil {
		return nil
	}
	for _, s := range l.Pending {
		if s.Until != 0 && (next == nil || s.Until < next.Until) {
			next = s
		}
	}
	return next
}

// EndTimers ends the sleeps and the timeouts that are over, in order of time. No write is spent on a timer by
// itself. Instead every rule calls this first, so a timer that is over always wins against a later event.
func (l *Log) EndTimers(now record.Time) (changed bool) {
	for s := l.NextTimer(); s != nil && s.Until <= now; s = l.NextTimer() {
		var failure *work.Failure
		if s.Kind == task.StepSignal {
			failure = &work.Failure{Code: task.FailureTimedOut, Message: fmt.Sprintf("no signal %q came in time", s.Signal)}
		}
		l.End(s.Until, s, nil, failure)
		changed = true
	}
	return changed
}

// Clone returns a copy that can be changed without changing l.
func (l *Log) Clone() *Log {
	clone := *l
	clone.Recent, clone.Undos, clone.Stopping, clone.Pending = slices.Clone(l.Recent), slices.Clone(l.Undos), slices.Clone(l.Stopping), nil
	for _, s := range l.Pending {
		clone.Pending = append(clone.Pending, new(*s))
	}
	return &clone
}
