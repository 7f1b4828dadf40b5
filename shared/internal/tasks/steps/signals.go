package steps

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// RecentKeys is how many keys of signals a task's record holds. Older ones get records of their own.
const RecentKeys = 8

// Mailbox holds a task's signals. Unlike its Log, it lasts through continue-as-new and every retry.
type Mailbox struct {
	// Unused holds the signals that no wait has taken, oldest first.
	Unused []Signal `json:"unused,omitempty"`
	// Keys recognises repeats of the latest signals. OlderKeys is set once some are in records of their own.
	Keys      []SignalKey    `json:"keys,omitempty"`
	OlderKeys bool           `json:"older,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

// Signal is a stored signal.
type Signal struct {
	Name    string         `json:"name"`
	Data    *work.Payload  `json:"data"`
	Unknown jsontext.Value `json:",embed"`
}

// SignalKey recognises the repeat of a signal.
type SignalKey struct {
	// Key is a hash of the sender's idempotency key, and Sum one of the signal. A signal
	// without a key has a random Key and no Sum, which covers only a repeat of its own write.
	Key     string         `json:"k"`
	Sum     string         `json:"sum,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Len is the number of unused signals. A nil mailbox has none.
func (b *Mailbox) Len() int {
	if b == nil {
		return 0
	}
	return len(b.Unused)
}

// MayHaveOlderKeys reports whether a key has a record of its own, or may have got one for a write that did not follow.
// The mailbox may be nil.
func (b *Mailbox) MayHaveOlderKeys() bool {
	return b != nil && (b.OlderKeys || len(b.Keys) >= RecentKeys)
}

// TakeSignals gives unused signals, oldest first, to the oldest waits for their names. The mailbox may be nil.
func (l *Log) TakeSignals(now record.Time, b *Mailbox) {
	if b.Len() == 0 || l.FindPending(func(s *Step) bool { return s.Kind == task.StepSignal }) == nil {
		return
	}
	b.Unused = slices.DeleteFunc(b.Unused, func(signal Signal) bool {
		wait := l.FindPending(func(s *Step) bool { return s.Signal == signal.Name })
		if wait == nil {
			return false
		}
		l.End(now, wait, signal.Data, nil)
		return wait.Error == nil // A signal that the run has no room for stays unused.
	})
}
