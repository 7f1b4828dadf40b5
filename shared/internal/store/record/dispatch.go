package record

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/port"
)

const (
	// sendAhead is how long before its time the sweeper sends the message of work that
	// waits longer than a queue can delay. It leaves room for a late sweep.
	sendAhead = 10 * time.Minute

	// DeclinePatience and minDeclines are how long, and how often, workers must turn work
	// down before it fails for want of its code. Together they outlast a rolling deploy.
	DeclinePatience = time.Hour
	minDeclines     = 60
)

// ResendBackoff spaces out the sweeper's messages for work that stays queued. The
// sweeper cannot tell a lost message from one in a backlog, and must not swell a backlog.
var ResendBackoff = backoff.Policy{First: 6 * time.Hour, Max: 48 * time.Hour}

// Dispatch is the part of a record that gets its work to a worker. Tasks, members and pipelines embed it.
type Dispatch struct {
	// Due is when the sweeper must look at the record. It is zero only when nothing is left to do.
	Due Time `json:"due,omitzero"`
	// Unmoved is set if a claim left Due as it was. The record's entry then also stays in its partition of the deadline index.
	Unmoved bool `json:"unmoved,omitzero"`
	// Message is the number of the current queue message. Any message may claim the work,
	// but only the current one may lead to another message, so duplicates die out.
	Message int64 `json:"msg,omitzero"`
	// Backlogged is set if the work waited so long for its last claim that the sweeper sent a duplicate. Each new message is
	// then recorded as sent, so that the sweeper adds no other. Workers who never catch up would not use them all.
	Backlogged bool `json:"backlog,omitzero"`
	// Resends counts the times that the current message was recorded as sent, which is usually the sweeper's doing.
	Resends  int       `json:"resends,omitzero"`
	Declined *Declined `json:"declined,omitzero"`
}

// Declined counts the times that workers turned the work down because they lack its code.
type Declined struct {
	Since   Time           `json:"since"`
	Count   int            `json:"n"`
	Unknown jsontext.Value `json:",embed"`
}

// Dispatching returns d itself. It lets the commit loop find the Dispatch that a record embeds.
func (d *Dispatch) Dispatching() *Dispatch { return d }

// Label returns the current message's number as a frame carries it.
func (d *Dispatch) Label() string { return strconv.FormatInt(d.Message, 10) }

// isCurrent reports whether a frame with this label is the current message. Frames sent by format 1 code have no label.
func (d *Dispatch) isCurrent(label string) bool { return label == "" || label == d.Label() }

// Send offers the work to workers, from notBefore on, with a new message. The deadline
// that it sets repairs a send that fails, and covers a wait that is too long for a queue.
func (d *Dispatch) Send(m Moment, notBefore Time) Change {
	d.Message, d.Resends, d.Unmoved = d.Message+1, 0, false
	delay := max(notBefore.Sub(m.Now), 0)
	if delay > port.MaxDelay {
		d.Due = notBefore.Add(-sendAhead)
		return Write()
	}
	d.Due = m.AfterGrace().Add(delay)
	return Write(Effect{Kind: DispatchEffect, Delay: delay})
}

// Resent records that the current message has been sent, and sets the time for the next resend.
func (d *Dispatch) Resent(m Moment, notBefore Time) Change {
	if d.Due < notBefore {
		// This is the first send after a long wait. It gets the deadline of any first send, which a claim can leave in place.
		d.Due = max(m.Now, notBefore).Add(m.Grace)
		return Write()
	}
	d.Resends++
	d.Due = max(m.Now, notBefore).Add(ResendBackoff.Delay(d.Resends))
	return Write()
}

// Postpone deals with a message that came before notBefore. The current one is replaced by a later one, and any other is dropped.
func (d *Dispatch) Postpone(m Moment, label string, notBefore Time) Change {
	if !d.isCurrent(label) {
		return Change{}
	}
	return d.Send(m, notBefore)
}

// OutOfPatience reports whether workers have turned the work down for long enough that the next Decline may give up.
func (d *Dispatch) OutOfPatience(m Moment) bool {
	return d.Declined != nil && d.Declined.Count+1 >= minDeclines && m.Now.Sub(d.Declined.Since) >= DeclinePatience
}

// Decline passes the work on, because the worker that got the message lacks its code. If nobodyHasIt
// and patience has run out, it changes nothing and returns giveUp: the caller then fails the work.
func (d *Dispatch) Decline(m Moment, label string, nobodyHasIt bool) (_ Change, giveUp bool) {
	if !d.isCurrent(label) {
		return Change{}, false
	}
	if nobodyHasIt && d.OutOfPatience(m) {
		return Change{}, true
	}
	if d.Declined == nil {
		d.Declined = &Declined{Since: m.Now, Count: 1}
		return d.Send(m, m.Now), false // Another worker may be waiting, so the first time has no delay.
	}
	d.Declined.Count++
	// The delay grows with the time since the first decline, and no faster than their count:
	// in a backlog declines are far apart, even though a worker with the code is running.
	delay := min(m.Now.Sub(d.Declined.Since)/4, time.Duration(d.Declined.Count/2)*time.Second, time.Minute)
	return d.Send(m, m.Now.Add(max(delay, time.Second))), false
}

// Grant gives the work to a worker, and returns its lease. The lease ends after a window without a beat, or at its timeout.
func (d *Dispatch) Grant(m Moment, id string, window, timeout time.Duration) Lease {
	lease := Lease{ID: id, StartedAt: m.Now, WindowMS: window.Milliseconds(), TimeoutAt: m.Now.Add(timeout)}
	d.Due, d.Resends, d.Declined, d.Unmoved = lease.ExpiresAt(), 0, nil, false
	return lease
}

// GrantInPlace is Grant for work that is usually short. It leaves the deadline where the message put
// it, if that is still to come and no later than the lease's end, because moving it costs two index writes.
func (d *Dispatch) GrantInPlace(m Moment, id string, window, timeout time.Duration) Lease {
	due := d.Due
	lease := d.Grant(m, id, window, timeout)
	if m.Now < due && due <= d.Due {
		d.Due, d.Unmoved = due, true
	}
	return lease
}

// CheckLease is for the sweeper, and reports whether the lease has run out. If not, it moves
// the deadline on to the lease's end, which beats leave alone because it costs two index writes.
func (d *Dispatch) CheckLease(m Moment, lease *Lease) (expired bool) {
	d.Due, d.Unmoved = lease.ExpiresAt(), false
	return d.Due <= m.Now
}
