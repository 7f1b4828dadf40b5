package rules

import (
	"time"

	"github.com/errand/errand/shared/task"
)

const (
	// maxDelay is the longest that a message can be delayed.
	maxDelay = 15 * time.Minute
	// sendAhead is how long before its time the sweeper sends delayed work. It
	// leaves room for late sweeps within maxDelay.
	sendAhead = 10 * time.Minute
	// ResendAfter is the wait after a send that the sweeper saw succeed, so that
	// a backlog does not multiply.
	ResendAfter = 6 * time.Hour

	// UnknownProgramPatience and minDeclines are how long, and how often, workers
	// must turn a program down before its task fails. They outlast a rolling deploy.
	UnknownProgramPatience = time.Hour
	minDeclines            = 60
)

// DeclineDelay is how long a message waits after work that workers first turned
// down at since is turned down again.
func DeclineDelay(since, now Time) time.Duration {
	return min(max(now.Sub(since)/4, time.Second), time.Minute)
}

// Effects is what must follow a rule. The zero value is nothing.
type Effects struct {
	// Write is set if the record changed.
	Write bool
	// Send asks for the task's frame to be sent, after the write, with Delay.
	Send  bool
	Delay time.Duration
	// Drive asks for the lanes of the task's fan-out to be opened or stopped.
	Drive bool
	// Report asks for a member's end to be told to its lane.
	Report bool
}

var write = Effects{Write: true}

// enqueue makes the task claimable from notBefore. Its deadline covers the send.
func (t *Task) enqueue(m Moment, notBefore Time) Effects {
	t.State = task.Queued
	t.Extras = t.Extras || t.Last != nil // The next claim writes a history record.
	t.NotBefore = 0
	t.Declined = nil
	if notBefore > m.Now {
		t.NotBefore = notBefore
	}
	delay := t.delay(m)
	if delay > maxDelay {
		t.Due = notBefore.Add(-sendAhead)
		return write
	}
	t.Due = m.AfterGrace().Add(delay)
	return Effects{Write: true, Send: true, Delay: delay}
}

func (t *Task) delay(m Moment) time.Duration { return max(t.NotBefore.Sub(m.Now), 0) }

// Sent notes that the sweeper's send succeeded.
func (t *Task) Sent(m Moment) { t.Due = m.Now.Add(t.delay(m) + ResendAfter) }

// Admit says what a message for this run and ordinal may do: claim the task, be
// sent on because it is early, or neither. An empty run is the current one.
func (t *Task) Admit(m Moment, runID string, ordinal uint64) (ready bool, early Effects) {
	if t.State != task.Queued || t.Ordinal != ordinal || (runID != "" && runID != t.RunID) {
		return false, Effects{}
	}
	delay := t.delay(m)
	if delay > maxDelay && t.Due < t.NotBefore {
		return false, Effects{} // The sweeper will send it ahead.
	}
	return delay == 0, Effects{Send: delay > 0, Delay: delay}
}

// OutOfPatience reports whether the next Decline may fail the task.
func (t *Task) OutOfPatience(m Moment) bool {
	return t.Declined != nil && t.Declined.Count+1 >= minDeclines && m.Now.Sub(t.Declined.Since) >= UnknownProgramPatience
}

// Decline passes a ready task on, because this worker lacks its program. It
// spends no attempt, but a program that nobody has fails in the end. Another
// worker is known to have had the program until seenUntil, which may be zero.
func (t *Task) Decline(m Moment, seenUntil Time) Effects {
	if t.OutOfPatience(m) && m.Now >= seenUntil.Add(UnknownProgramPatience) {
		return t.Fail(m, task.FailureUnknownProgram, "no worker of the queue has the program "+t.Program().String())
	}
	if t.Declined == nil {
		t.Declined = &Declined{Since: m.Now}
	}
	t.Declined.Count++
	delay := DeclineDelay(t.Declined.Since, m.Now)
	if t.Declined.Count == 1 {
		delay = 0 // Another worker may be waiting.
	}
	t.Due = m.AfterGrace().Add(delay)
	return Effects{Write: true, Send: true, Delay: delay}
}
