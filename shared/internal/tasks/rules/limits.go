package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// Limits is what a task's record says about the limits that bind it. Package limits has the other side: the keys and their slots.
type Limits struct {
	Wait *LimitWait `json:"wait,omitzero"`
	// Slots are those of the latest attempt.
	Slots *Slots `json:"slots,omitzero"`
	// Replaced are the slots of a cancelled member whose record a retry took over while its worker could still be running.
	Replaced *Slots         `json:"replaced,omitzero"`
	Unknown  jsontext.Value `json:",embed"`
}

// LimitWait is how a task has waited for limits before one attempt. It means nothing to any later attempt.
type LimitWait struct {
	Attempt string `json:"for"`
	// Parks counts the times that the task was parked.
	Parks int `json:"n"`
	// Order is when it began to wait, in microseconds. It keeps its Order when it moves from one key to another.
	Order int64 `json:"order"`
	// Version is that of the declared limits by which it was last judged. A process with older ones must read them again.
	Version int64 `json:"v"`

	// These are set while the task is parked. Row is its place among the waiters of Key, and Line is its line, if it has one.
	Limit   string         `json:"limit,omitzero"`
	Key     string         `json:"key,omitzero"`
	Row     string         `json:"row,omitzero"`
	Line    string         `json:"line,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Slots names the keys in which an attempt has a slot, and the ticket under which it has them.
type Slots struct {
	Ticket string   `json:"t"`
	Keys   []string `json:"k"`
	// Until is set for Limits.Replaced, and is when the attempt's lease has surely run out.
	Until   record.Time    `json:"until,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

func (s *Slots) has(key, ticket string) bool {
	return s != nil && s.Ticket == ticket && slices.Contains(s.Keys, key)
}

// nextAttempt returns a short name for the task's next claim. No other claim of this record, past or future, has that name.
func (t *Task) nextAttempt() string {
	sequence, generation := int64(0), 0
	if t.Last != nil {
		sequence = t.Last.Sequence + 1
	}
	if t.Member != nil {
		generation = t.Member.Generation
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", t.Nonce, t.RunID, generation, sequence))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// LimitWait returns how the task has waited before its next attempt. It is the zero value if it has not.
func (t *Task) LimitWait() LimitWait {
	if t.Limits == nil || t.Limits.Wait == nil || t.Limits.Wait.Attempt != t.nextAttempt() {
		return LimitWait{}
	}
	return *t.Limits.Wait
}

// Parked reports whether the task waits for a limit. It then has no message, and only Unpark lets a worker claim it.
func (t *Task) Parked() bool { return t.LimitWait().Row != "" && !t.State.Ended() }

// HeldBy returns the name of the limit that the task waits for, if there is one.
func (t *Task) HeldBy() string {
	if !t.Parked() {
		return ""
	}
	return t.Limits.Wait.Limit
}

// Ticket is what slots for the task's next claim are reserved under. It changes at each claim, park and retry, and
// never changes back. So once the record has another ticket, slots under the old one can be given to other tasks.
func (t *Task) Ticket() string { return t.nextAttempt() + strconv.Itoa(t.LimitWait().Parks) }

// Offer changes whenever the task's Ticket does, and whenever it is sent to workers anew. Of the
// processes that judge one Offer by the limits, only the first may park or unpark the task.
func (t *Task) Offer() string { return t.Ticket() + "." + t.Label() }

// WantsClaim reports whether the task is parked or waits for a worker, now or after a delay.
func (t *Task) WantsClaim() bool {
	_, queued := t.Queued()
	return queued || t.Parked()
}

// ReadySince is when the task's next attempt could first have begun.
func (t *Task) ReadySince() record.Time {
	if t.Last == nil {
		return max(t.CreatedAt, t.NotBefore)
	}
	return max(t.Last.EndedAt, t.NotBefore)
}

// HasSlot reports whether the task, which may be nil, can still use a slot that it has in a key under this ticket.
func (t *Task) HasSlot(key, ticket string, now record.Time) bool {
	switch {
	case t == nil:
		return false
	case t.WantsClaim() && t.Ticket() == ticket:
		return true
	case t.Limits == nil:
		return false
	default:
		return (t.atWork() && t.Limits.Slots.has(key, ticket)) || (t.Limits.Replaced.has(key, ticket) && now < t.Limits.Replaced.Until)
	}
}

func (t *Task) atWork() bool { return t.State == task.Running || t.Stopping }

// HoldsSlots reports whether the latest attempt was claimed with slots.
func (t *Task) HoldsSlots() bool { return t.Limits != nil && t.Limits.Slots != nil }

// EndedSlots returns the slots of the latest attempt if it is no longer at work, and otherwise nil.
func (t *Task) EndedSlots() *Slots {
	if !t.HoldsSlots() || t.atWork() {
		return nil
	}
	return t.Limits.Slots
}

// Park makes the task wait at the place that wait names. Its deadline only guards against the loss of that place.
func (t *Task) Park(m record.Moment, wait LimitWait) record.Change {
	wait.Attempt, wait.Parks = t.nextAttempt(), t.LimitWait().Parks+1
	t.Limits = cmp.Or(t.Limits, &Limits{})
	t.Limits.Wait, t.Limits.Slots, t.Resends, t.Declined = &wait, nil, 0, nil
	return t.StayParked(m)
}

// StayParked sets the time at which a parked task's place is checked again. The checks grow rare, since they are billed.
func (t *Task) StayParked(m record.Moment) record.Change {
	t.Resends++
	t.Due, t.Unmoved = m.Now.Add(record.ResendBackoff.Delay(t.Resends)), false
	return record.Write()
}

// Unpark offers the task to workers. The caller has reserved its slots, by the declared limits of this version.
func (t *Task) Unpark(m record.Moment, order, version int64) record.Change {
	wait := LimitWait{Attempt: t.nextAttempt(), Parks: t.LimitWait().Parks, Order: order, Version: version}
	t.Limits = cmp.Or(t.Limits, &Limits{})
	t.Limits.Wait = &wait
	return t.Send(m, m.Now)
}

// UseSlots must come just before Claim. It records the keys in which the attempt has slots, which may be none.
func (t *Task) UseSlots(now record.Time, keys []string) {
	if t.Limits == nil && len(keys) == 0 {
		return
	}
	next := &Limits{}
	if len(keys) > 0 {
		next.Slots = &Slots{Ticket: t.Ticket(), Keys: keys}
	}
	if t.Limits != nil && t.Limits.Replaced != nil && now < t.Limits.Replaced.Until {
		next.Replaced = t.Limits.Replaced
	}
	if t.Limits = next; next.Slots == nil && next.Replaced == nil {
		t.Limits = nil
	}
}

// LimitsForRetry returns the Limits of the record that replaces this member's, so that a cancelled attempt keeps its slots.
func (t *Task) LimitsForRetry() *Limits {
	switch {
	case t.Stopping && t.HoldsSlots():
		slots := &Slots{Ticket: t.Limits.Slots.Ticket, Keys: t.Limits.Slots.Keys, Until: t.Last.Lease.TimeoutAt}
		if window := record.Time(t.Last.Lease.WindowMS); window > 0 {
			slots.Until = min(slots.Until, t.Last.EndedAt+2*window) // The lease's last beat may be in its worker's record, and not here.
		}
		return &Limits{Replaced: slots}
	case t.Limits != nil && t.Limits.Replaced != nil:
		return &Limits{Replaced: t.Limits.Replaced}
	default:
		return nil
	}
}
