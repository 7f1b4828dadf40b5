package broker

import (
	"github.com/google/btree"

	"github.com/errand/errand/shared/internal/store/port"
)

// group is the messages of one tenant that have one priority. It exists while any of them is ready or delayed.
type group struct {
	groupKey
	messages int
	// lastTurn is that of its newest ready message.
	lastTurn uint64
}

type groupKey struct {
	name     string
	priority port.Priority
}

// readyMessage is a message that has not been delivered yet. Lower turns go first.
type readyMessage struct {
	turn, id uint64
	group    *group
}

func (m readyMessage) before(other readyMessage) bool {
	return m.turn < other.turn || m.turn == other.turn && m.id < other.id
}

// turns decides which of a queue's ready messages is next. Within a priority each group has one message in each
// turn, and a group that has had none starts at the next turn. So one tenant's backlog does not delay another tenant.
type turns struct {
	groups map[groupKey]*group
	ready  [port.PriorityCount]*btree.BTreeG[readyMessage]
	// current is, for each priority, the turn of the last message that was taken.
	current [port.PriorityCount]uint64
	// contested counts the messages in a row that were taken while several priorities had some. It gives the lower ones their share.
	contested uint64
}

func newTurns() *turns {
	t := &turns{groups: map[groupKey]*group{}}
	for priority := range t.ready {
		t.ready[priority] = btree.NewG(treeDegree, readyMessage.before)
	}
	return t
}

// join counts a message in its group, and returns the group.
func (t *turns) join(message Stored) *group {
	key := groupKey{message.Group, message.Priority}
	if t.groups[key] == nil {
		t.groups[key] = &group{groupKey: key}
	}
	t.groups[key].messages++
	return t.groups[key]
}

// add readies a message that has joined its group.
func (t *turns) add(id uint64, g *group) {
	g.lastTurn = max(g.lastTurn, t.current[g.priority]) + 1
	t.ready[g.priority].ReplaceOrInsert(readyMessage{turn: g.lastTurn, id: id, group: g})
}

func (t *turns) len() (n int) {
	for _, ready := range t.ready {
		n += ready.Len()
	}
	return n
}

// take removes the next message and returns its id. There must be one.
func (t *turns) take() uint64 {
	t.contested++
	all := t.len()
	for _, priority := range port.ReceiveOrder(t.contested) {
		if t.ready[priority].Len() == all {
			t.contested = 0
		}
		if next, found := t.ready[priority].DeleteMin(); found {
			t.current[priority] = next.turn
			if next.group.messages--; next.group.messages == 0 {
				delete(t.groups, next.group.groupKey)
			}
			return next.id
		}
	}
	panic("take needs a ready message")
}
