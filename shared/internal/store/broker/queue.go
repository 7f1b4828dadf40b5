package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/errand/errand/shared/internal/store/port"
)

const treeDegree = 32

// slot is a message's place in a schedule. Each delivery moves it, so a slot
// also serves as a receipt that later deliveries make stale.
type slot struct {
	due int64 // Unix nanoseconds
	id  uint64
}

func (s slot) before(other slot) bool {
	return s.due < other.due || s.due == other.due && s.id < other.id
}

func (s slot) receipt() string {
	return strconv.FormatUint(s.id, 10) + "@" + strconv.FormatInt(s.due, 10)
}

func parseReceipt(receipt string) (slot, error) {
	idText, dueText, _ := strings.Cut(receipt, "@")
	id, idErr := strconv.ParseUint(idText, 10, 64)
	due, dueErr := strconv.ParseInt(dueText, 10, 64)
	if cmp.Or(idErr, dueErr) != nil {
		return slot{}, fmt.Errorf("%w: the receipt is not one that a receive returned", port.ErrRefused)
	}
	return slot{due: due, id: id}, nil
}

type schedule = btree.BTreeG[slot]

// queue holds each message in exactly one of three schedules.
type queue struct {
	ready, delayed, hidden *schedule
	// sleepers are the blocked receivers, oldest first. Closing a channel wakes one.
	sleepers []chan struct{}
}

func newQueue() *queue {
	return &queue{
		ready:   btree.NewG(treeDegree, slot.before),
		delayed: btree.NewG(treeDegree, slot.before),
		hidden:  btree.NewG(treeDegree, slot.before),
	}
}

func (q *queue) add(message Stored, now time.Time) {
	if message.Due.IsZero() {
		q.ready.ReplaceOrInsert(slot{due: now.UnixNano(), id: message.ID})
		q.wake(1)
		return
	}
	s := slot{due: message.Due.UnixNano(), id: message.ID}
	q.delayed.ReplaceOrInsert(s)
	if first, _ := q.delayed.Min(); first == s {
		q.wake(len(q.sleepers)) // their timers are now set too late
	}
}

// promote readies the messages whose delay or visibility timeout has ended.
func (q *queue) promote(now time.Time) {
	for _, waiting := range [...]*schedule{q.delayed, q.hidden} {
		for first, ok := waiting.Min(); ok && first.due <= now.UnixNano(); first, ok = waiting.Min() {
			waiting.DeleteMin()
			q.ready.ReplaceOrInsert(first)
			q.wake(1)
		}
	}
}

// take hides up to limit ready messages and returns their new slots.
func (q *queue) take(now time.Time, limit int) []slot {
	q.promote(now)
	slots := make([]slot, min(limit, q.ready.Len()))
	for i := range slots {
		first, _ := q.ready.DeleteMin()
		slots[i] = slot{due: now.Add(VisibilityTimeout).UnixNano(), id: first.id}
		q.hidden.ReplaceOrInsert(slots[i])
	}
	return slots
}

// remove honours a receipt until the message is delivered again.
func (q *queue) remove(s slot) bool {
	_, removed := q.hidden.Delete(s)
	if !removed {
		_, removed = q.ready.Delete(s)
	}
	return removed
}

// untilNextDue is the time until a message becomes ready by itself, or longest if that is sooner.
func (q *queue) untilNextDue(now time.Time, longest time.Duration) time.Duration {
	for _, waiting := range [...]*schedule{q.delayed, q.hidden} {
		if first, ok := waiting.Min(); ok {
			longest = min(longest, time.Duration(first.due-now.UnixNano()))
		}
	}
	return longest
}

func (q *queue) addSleeper() chan struct{} {
	alarm := make(chan struct{})
	q.sleepers = append(q.sleepers, alarm)
	return alarm
}

func (q *queue) removeSleeper(alarm chan struct{}) {
	if i := slices.Index(q.sleepers, alarm); i >= 0 {
		q.sleepers = slices.Delete(q.sleepers, i, i+1)
	}
}

func (q *queue) wake(count int) {
	count = min(count, len(q.sleepers))
	for _, alarm := range q.sleepers[:count] {
		close(alarm)
	}
	q.sleepers = q.sleepers[count:]
}
