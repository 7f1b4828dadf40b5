// Package slots holds the pure rules of one key of a limit: who has its slots, how many
// claims it has had lately, and when the next task may start. It has no clock, randomness or I/O.
package slots

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// holdersCheck is the longest time between the sweeper's checks of a key's holders. It is the usual time if nobody waits.
	holdersCheck = 15 * time.Minute
	// longestSleep bounds the time between the sweeper's checks of a key that has waiters.
	longestSleep = time.Hour
	// clockMargin is how long a key outlives its past claims, because the next claim's clock may be behind the sweeper's.
	clockMargin = 2 * time.Minute
)

// Key is the record of one key of a limit. It exists while the key is in use. Its waiters are records of their own.
type Key struct {
	// Limit is the limit's name, and Per is a digest of its pointers. Values are what they point at, for display.
	Limit  string           `json:"limit,omitzero"`
	Per    string           `json:"per,omitzero"`
	Values []jsontext.Value `json:"values,omitempty"`
	// LineSlots is set if this is a line, which belongs to no one limit. See the comment of package limits.
	LineSlots int `json:"line,omitzero"`
	// Version is that of the newest declared limits that a writer has known.
	Version int64 `json:"v"`

	Holders []Holder `json:"holders,omitempty"`
	// Waiting estimates the waiters. It is zero only if there are none.
	Waiting int `json:"waiting,omitzero"`
	// Starts counts the claims that the rate still applies to. Floor is the time until which those that were dropped applied.
	Starts []Starts    `json:"starts,omitempty"`
	Floor  record.Time `json:"floor,omitzero"`
	// HeldUntil is the end of a handler's hold_limit.
	HeldUntil record.Time `json:"held,omitzero"`

	// Alarm is the time of the one message that will wake the waiters, or zero. Queue is where it goes.
	Alarm record.Time `json:"alarm,omitzero"`
	Queue string      `json:"queue,omitzero"`
	// Stalled is set from when the sweeper finds that time alone will make no room for the waiters, until the next change.
	Stalled bool `json:"stalled,omitzero"`
	// TouchedAt is the time of the last write that was not the sweeper's.
	TouchedAt record.Time    `json:"at"`
	Due       record.Time    `json:"due"`
	Unknown   jsontext.Value `json:",embed"`
}

// Holder is a task that has a slot: it is on its way to a worker, or is running.
type Holder struct {
	// Task is the partition of the task's record, and Ticket is from rules.Task.
	Task   string `json:"t"`
	Ticket string `json:"k,omitzero"`
	// Counted is set once its claim is in Starts. Until then the rate keeps room for it.
	Counted bool           `json:"c,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Bounds is what the limit allows a key now. The zero value allows everything, and stands for a limit that is gone.
type Bounds struct {
	Paused      bool
	Concurrency int
	// Count and Per are the rate, if Count is set.
	Count int
	Per   time.Duration
	// Lead is how long before the rate allows its claim a task may be sent to a worker, to make up for the time that takes.
	Lead time.Duration
}

// maxHolders bounds the record. Under a rate alone it bounds the tasks that are on their way to a worker.
func (b Bounds) maxHolders() int {
	if b.Concurrency > 0 {
		return b.Concurrency
	}
	return task.MaxConcurrency
}

func (k *Key) find(taskKey, ticket string) int {
	return slices.IndexFunc(k.Holders, func(h Holder) bool { return h.Task == taskKey && h.Ticket == ticket })
}

// Holds reports whether the task has a slot under this ticket.
func (k *Key) Holds(taskKey, ticket string) bool { return k.find(taskKey, ticket) >= 0 }

// Room returns how many more tasks may take a slot now.
func (k *Key) Room(b Bounds, now record.Time) int {
	if b == (Bounds{}) {
		return task.MaxConcurrency
	}
	if b.Paused || k.HeldUntil > now {
		return 0
	}
	room := b.maxHolders() - len(k.Holders)
	if b.Count > 0 {
		room = min(room, b.Count-k.uncounted()-k.recent(b, now.Add(b.Lead)))
	}
	return max(room, 0)
}

// Take gives the task a slot if there is room, and reports whether it has one.
func (k *Key) Take(b Bounds, now record.Time, taskKey, ticket string) bool {
	if k.Holds(taskKey, ticket) {
		return true
	}
	if k.Room(b, now) == 0 {
		return false
	}
	k.Holders = append(k.Holders, Holder{Task: taskKey, Ticket: ticket})
	return true
}

// Free takes a slot back. It returns false for a repeat. The task's record must already show that it cannot use the slot.
func (k *Key) Free(taskKey, ticket string) bool {
	i := k.find(taskKey, ticket)
	if i >= 0 {
		k.Holders = slices.Delete(k.Holders, i, i+1)
	}
	return i >= 0
}

// StartsAt returns the first time, from now on, at which a holder may be claimed. ok is false if it must give its slot
// back and wait, because the key has been paused, held or narrowed since the slot was taken.
func (k *Key) StartsAt(b Bounds, now record.Time) (at record.Time, ok bool) {
	if b.Paused || k.HeldUntil > now || len(k.Holders) > b.maxHolders() {
		return 0, false
	}
	if at = now; b.Count > 0 {
		at = max(at, k.Floor, k.whenAtMost(b, b.Count-1))
	}
	return at, at <= now.Add(b.Lead)
}

// AddWaiters changes the estimate of the waiters. Only a reader that has found none may set Waiting to zero.
func (k *Key) AddWaiters(n int) { k.Waiting = max(k.Waiting+n, min(k.Waiting, 1)) }

// WakesAt returns when the next waiter can take a slot. It is zero if there is none, or if time alone will not make room.
func (k *Key) WakesAt(b Bounds, now record.Time) record.Time {
	switch {
	case k.Waiting == 0:
		return 0
	case k.Room(b, now) > 0:
		return now
	case b.Paused || len(k.Holders) >= b.maxHolders() || (b.Count > 0 && k.uncounted() >= b.Count):
		return 0
	case b.Count > 0:
		return max(k.HeldUntil, k.whenAtMost(b, b.Count-k.uncounted()-1).Add(-b.Lead))
	default:
		return k.HeldUntil
	}
}

// NeedsAlarm reports whether SetAlarm would set one.
func (k *Key) NeedsAlarm(b Bounds, now record.Time) bool {
	at := k.WakesAt(b, now)
	return at != 0 && k.Queue != "" && at.Sub(now) <= port.MaxDelay && (k.Alarm == 0 || max(at, now) < k.Alarm)
}

// SetAlarm sets the alarm for when the next waiter can take a slot, unless one comes by then. If it returns true the caller sends it.
func (k *Key) SetAlarm(b Bounds, now record.Time) bool {
	needed := k.NeedsAlarm(b, now)
	if needed {
		k.Alarm = k.WakesAt(b, now)
	}
	return needed
}

// Idle reports whether the record may be removed, given that the key has no waiters.
func (k *Key) Idle(m record.Moment, b Bounds) bool {
	return len(k.Holders) == 0 && k.Waiting == 0 && (b == Bounds{} || m.Now >= k.busyUntil(b).Add(clockMargin))
}

// busyUntil is when the key's hold is over and its past claims no longer count.
func (k *Key) busyUntil(b Bounds) record.Time { return max(k.HeldUntil, k.whenAtMost(b, 0)) }

// Touch goes with every write but the sweeper's. Whatever the writer still has to do is then covered by the deadline.
func (k *Key) Touch(m record.Moment, version int64) record.Change {
	due := m.AfterGrace()
	if k.Waiting == 0 {
		due = m.Now.Add(holdersCheck) // A slot that is left taken harms nobody yet, and most attempts end before then.
	}
	k.Due, k.TouchedAt, k.Version = record.Earliest(k.Due, due), m.Now, max(k.Version, version)
	k.Stalled = false
	return record.Write()
}

// Checked records that the sweeper has checked the key's holders, and sets the time for its next check.
func (k *Key) Checked(m record.Moment, b Bounds) record.Change {
	if k.Alarm <= m.Now {
		k.Alarm = 0 // Its message is lost or late.
	}
	wakes := k.WakesAt(b, m.Now)
	switch k.Stalled = k.Waiting > 0 && wakes == 0; {
	case k.Waiting > 0 && len(k.Holders) > 0:
		k.Due = m.Now.Add(min(max(2*m.Now.Sub(k.TouchedAt), m.Grace), holdersCheck)) // Long attempts are checked ever less often.
	case len(k.Holders) > 0:
		k.Due = m.Now.Add(holdersCheck)
	case k.Waiting == 0:
		k.Due = max(m.Now.Add(m.Grace), k.busyUntil(b).Add(clockMargin))
	case k.Stalled:
		k.Due = m.Now.Add(longestSleep)
	case wakes.Sub(m.Now) > port.MaxDelay:
		k.Due = min(wakes.Add(-port.MaxDelay/2), m.Now.Add(longestSleep)) // The alarm can be sent then.
	default:
		k.Due = max(m.AfterGrace(), wakes)
	}
	return record.Write()
}

// WaitsUntil returns the key's deadline if it may have waiters that only wait for a time, and otherwise zero.
func (k *Key) WaitsUntil() record.Time {
	if k.Waiting == 0 || k.Stalled || (len(k.Starts) == 0 && k.HeldUntil == 0) {
		return 0
	}
	return k.Due
}

// Clone returns a copy whose holders can be changed by themselves.
func (k *Key) Clone() *Key {
	clone := *k
	clone.Holders = slices.Clone(k.Holders)
	return &clone
}
