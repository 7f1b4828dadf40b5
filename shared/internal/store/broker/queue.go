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

// position is a message's place in a schedule. Each delivery changes it, so it also
// serves as the receipt of that one delivery.
type position struct {
	due int64 // Unix nanoseconds
	id  uint64
	// group is set while the message is delayed.
	group *group
}

func (s position) before(other position) bool {
	return s.due < other.due || s.due == other.due && s.id < other.id
}

func (s position) receipt() string {
	return strconv.FormatUint(s.id, 10) + "@" + strconv.FormatInt(s.due, 10)
}

func parseReceipt(receipt string) (position, error) {
	idText, dueText, _ := strings.Cut(receipt, "@")
	id, idErr := strconv.ParseUint(idText, 10, 64)
	due, dueErr := strconv.ParseInt(dueText, 10, 64)
	if cmp.Or(idErr, dueErr) != nil {
		return position{}, fmt.Errorf("%w: the receipt is not one that a receive returned", port.ErrRefused)
	}
	return position{due: due, id: id}, nil
}

type schedule = btree.BTreeG[position]

// queue holds each message in exactly one place. returned holds those whose visibility timeout has ended, which go first.
type queue struct {
	ready                       *turns
	delayed, inFlight, returned *schedule
	// waiters are the blocked receivers, oldest first. Closing a channel wakes one.
	waiters []chan struct{}
}

func newQueue() *queue {
	return &queue{
		ready:    newTurns(),
		returned: btree.NewG(treeDegree, position.before),
		delayed:  btree.NewG(treeDegree, position.before),
		inFlight: btree.NewG(treeDegree, position.before),
	}
}

func (q *queue) add(message Stored, now time.Time) {
	if message.Due.IsZero() {
		q.promote(now) // Messages that were due earlier go first.
		q.ready.add(message.ID, q.ready.join(message))
		q.wake(1)
		return
	}
	s := position{due: message.Due.UnixNano(), id: message.ID, group: q.ready.join(message)}
	q.delayed.ReplaceOrInsert(s)
	if first, _ := q.delayed.Min(); first == s {
		q.wake(len(q.waiters)) // their timers are now set too late
	}
}

// promote readies the messages whose delay or visibility timeout has ended.
func (q *queue) promote(now time.Time) {
	for _, waiting := range [...]*schedule{q.delayed, q.inFlight} {
		for first, ok := waiting.Min(); ok && first.due <= now.UnixNano(); first, ok = waiting.Min() {
			waiting.DeleteMin()
			if first.group != nil {
				q.ready.add(first.id, first.group)
			} else {
				q.returned.ReplaceOrInsert(first)
			}
			q.wake(1)
		}
	}
}

func (q *queue) readyLen() int { return q.ready.len() + q.returned.Len() }

// take hides up to limit ready messages and returns their new positions.
func (q *queue) take(now time.Time, limit int) []position {
	q.promote(now)
	positions := make([]position, min(limit, q.readyLen()))
	for i := range positions {
		first, found := q.returned.DeleteMin()
		if !found {
			first.id = q.ready.take()
		}
		positions[i] = position{due: now.Add(VisibilityTimeout).UnixNano(), id: first.id}
		q.inFlight.ReplaceOrInsert(positions[i])
	}
	return positions
}

// remove deletes the message that a receipt names. The receipt is valid until the message is delivered again.
func (q *queue) remove(s position) bool {
	_, removed := q.inFlight.Delete(s)
	if !removed {
		_, removed = q.returned.Delete(s)
	}
	return removed
}

// untilNextDue is the time until a message becomes ready by itself, or longest if that is sooner.
func (q *queue) untilNextDue(now time.Time, longest time.Duration) time.Duration {
	for _, waiting := range [...]*schedule{q.delayed, q.inFlight} {
		if first, ok := waiting.Min(); ok {
			longest = min(longest, time.Duration(first.due-now.UnixNano()))
		}
	}
	return longest
}

func (q *queue) addWaiter() chan struct{} {
	woken := make(chan struct{})
	q.waiters = append(q.waiters, woken)
	return woken
}

func (q *queue) removeWaiter(woken chan struct{}) {
	if i := slices.Index(q.waiters, woken); i >= 0 {
		q.waiters = slices.Delete(q.waiters, i, i+1)
	}
}

func (q *queue) wake(count int) {
	count = min(count, len(q.waiters))
	for _, woken := range q.waiters[:count] {
		close(woken)
	}
	q.waiters = q.waiters[count:]
}
