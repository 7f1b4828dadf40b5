package limits

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/record"
)

// A process that loses a key's record to others twice in a row pauses, and then reads it again. Without
// the pause, many writers would each pay for many failed writes, and some would never get through.
const triesBeforePause = 2

var (
	conflictBackoff = backoff.Policy{First: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	errContended    = errors.New("other processes keep changing the key")
)

// keyRule changes a key, and reports whether it did. It may run more than once, and in another goroutine than its caller's.
type keyRule func(k *slots.Key, now record.Time) (changed bool)

// keyChange is one call of changeKey.
type keyChange struct {
	rule    keyRule
	blank   *slots.Key
	version int64

	// done is closed when the change has a result.
	done   chan struct{}
	result *slots.Key
	err    error
}

// keyChanges holds the changes that wait for their turn at each key.
type keyChanges struct {
	mu    sync.Mutex
	byKey map[keyID][]*keyChange
}

func (q *keyChanges) add(id keyID, change *keyChange) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.byKey[id] = append(q.byKey[id], change)
}

// take removes and returns own, and with all set every other change of the key too. It returns nil if own has been taken already.
func (q *keyChanges) take(id keyID, own *keyChange, all bool) []*keyChange {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.byKey[id]
	i := slices.Index(waiting, own)
	switch {
	case i < 0:
		return nil
	case all || len(waiting) == 1:
		delete(q.byKey, id)
		return waiting
	default:
		q.byKey[id] = slices.Delete(waiting, i, i+1)
		return []*keyChange{own}
	}
}

// changeKey commits a rule on a key, and returns the key as it is afterwards, which the caller must not change.
// If the key has no record the rule starts from blank, or is left out if that is nil. The result may then be nil.
//
// The changes that this process makes to one key at about the same time share one write, so a busy key is not held to one start a write.
func (s *Service) changeKey(ctx context.Context, set *declaredSet, id keyID, blank *slots.Key, rule keyRule) (*slots.Key, error) {
	own := &keyChange{rule: rule, blank: blank, version: set.Version, done: make(chan struct{})}
	s.changes.add(id, own)
	endTurn, err := s.backend.TakeTurn(ctx, id.record())
	if err == nil {
		defer endTurn()
	}
	if batch := s.changes.take(id, own, err == nil); batch != nil {
		var result *slots.Key
		if err == nil {
			result, err = s.commitChanges(ctx, id, batch)
		}
		for _, change := range batch {
			change.result, change.err = result, err
			close(change.done)
		}
	}
	if <-own.done; own.err != nil {
		return nil, fmt.Errorf("change a limit's key: %w", own.err)
	}
	return own.result, nil
}

func (s *Service) commitChanges(ctx context.Context, id keyID, batch []*keyChange) (*slots.Key, error) {
	for pauses := 1; ; pauses++ {
		stored, err := s.keys.Get(ctx, id.record())
		if err != nil {
			return nil, err
		}
		tries := 0
		c, err := s.keys.Commit(ctx, stored, func(k *slots.Key, exists bool) (record.Change, error) {
			if tries++; tries > triesBeforePause && s.realTime {
				return record.Change{}, errContended
			}
			return applyChanges(k, exists, s.backend.Moment(), batch), nil
		})
		if !errors.Is(err, errContended) {
			return c.Value, err
		}
		if err := backoff.Sleep(ctx, conflictBackoff.Jittered(pauses)); err != nil {
			return nil, err
		}
	}
}

func applyChanges(k *slots.Key, exists bool, m record.Moment, batch []*keyChange) (change record.Change) {
	for _, c := range batch {
		switch {
		case c.blank != nil && exists:
			k.LineSlots = c.blank.LineSlots
		case c.blank != nil:
			*k, exists = *c.blank, true
		case !exists:
			continue
		}
		if c.rule(k, m.Now) {
			change = k.Touch(m, c.version)
		}
	}
	return change
}
