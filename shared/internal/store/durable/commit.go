package durable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

const (
	// maxRounds bounds the conflicts of one commit. Some writer wins each round.
	maxRounds = 32
	// maxRepeats bounds the repeats of a write whose fate is unknown.
	maxRepeats = 2
)

// ErrStale is returned by a rule whose record no longer matches what was prepared for it. See Table.Prepare.
var ErrStale = fmt.Errorf("%w: a record changed while a write to it was being prepared", port.ErrThrottled)

// Rule changes a record in memory, and says what must follow. If the record does not
// exist, value is a zero T for the rule to fill in. A rule does no I/O, and leaves value
// alone unless it asks for a write. It runs again after each conflict, and may then find
// its own earlier write already applied, so it must be safe to repeat.
type Rule[T any] func(value *T, exists bool) (record.Change, error)

// IfExists makes a Rule of a function that cannot fail and has nothing to do for a missing record.
func IfExists[T any](rule func(*T) record.Change) Rule[T] {
	return func(value *T, exists bool) (record.Change, error) {
		if !exists {
			return record.Change{}, nil
		}
		return rule(value), nil
	}
}

// Committed is a record as a rule left it, with the effects that are still to be carried out.
type Committed[T any] struct {
	Stored[T]
	record.Change
}

// Commit is the commit loop, through which every record changes. It applies the rule to a
// record that was already read, or guessed, and writes the result if nobody else has written
// since. Otherwise it starts again from the newer record. The caller must pass the result to Follow or FollowUp.
func (t table[T]) Commit(ctx context.Context, current Stored[T], rule Rule[T]) (_ Committed[T], err error) {
	if t.kind.Wrap != nil {
		if rule, err = t.kind.Wrap(ctx, current.Value, rule); err != nil {
			return Committed[T]{Stored: current}, err
		}
	}
	for range maxRounds {
		value := current.Value
		if value == nil {
			value = new(T)
		}
		change, err := rule(value, current.Value != nil)
		if err != nil {
			return Committed[T]{Stored: current}, err
		}
		if !change.Write {
			return Committed[T]{current, change}, nil
		}
		change.Effects = t.backend.fillOutbox(outboxOf(value), change.Effects)
		write, err := t.Replace(current, value)
		if err == nil {
			write.Quiet = change.Quiet
			err = t.backend.write(ctx, append([]port.Write{write}, change.With...))
		}
		conflict, lost := errors.AsType[*port.ConflictError](err)
		switch {
		case err == nil:
			written := Stored[T]{Key: current.Key, Revision: write.Record.Revision, Value: value}
			if t.kind.OnWrite != nil {
				t.kind.OnWrite(ctx, written)
			}
			return Committed[T]{written, change}, nil
		case lost && conflict.Current.Key == current.Key:
			current, err = t.Decode(conflict.Current)
		case lost:
			// A record of change.With has changed, and only the caller can read that again.
			if current, err = t.Get(ctx, current.Key); err == nil {
				return Committed[T]{Stored: current}, ErrStale
			}
		}
		if err != nil {
			return Committed[T]{}, err
		}
	}
	return Committed[T]{}, fmt.Errorf("%w: record %s keeps changing", port.ErrThrottled, current.Key.Partition)
}

// Prepare is Commit for a rule that needs I/O first, such as reading a blob. prepare does that I/O
// for the record as it was seen, which is nil if there is none, and returns the rule. If the record then changes
// in a way that makes the I/O useless, the rule returns ErrStale, and prepare is called again.
func (t table[T]) Prepare(ctx context.Context, current Stored[T], prepare func(seen *T) (Rule[T], error)) (Committed[T], error) {
	for round := 1; ; round++ {
		rule, err := prepare(current.Value)
		if err != nil || rule == nil {
			return Committed[T]{Stored: current}, err
		}
		c, err := t.Commit(ctx, current, rule)
		if !errors.Is(err, ErrStale) || round == maxRounds {
			return c, err
		}
		current = c.Stored
	}
}

// InTurn calls commit, which calls Commit or Prepare. If the kind is Busy, the process's other writers of the record wait meanwhile.
func (t table[T]) InTurn(ctx context.Context, key port.Key, commit func() (Committed[T], error)) (Committed[T], error) {
	if t.kind.Busy {
		done, err := t.backend.TakeTurn(ctx, key)
		if err != nil {
			return Committed[T]{}, err
		}
		defer done()
	}
	return commit()
}

// Hold is InTurn for a record that must be read first.
func (t table[T]) Hold(ctx context.Context, key port.Key, commit func(Stored[T]) (Committed[T], error)) (Committed[T], error) {
	return t.InTurn(ctx, key, func() (Committed[T], error) {
		current, err := t.Get(ctx, key)
		if err != nil {
			return Committed[T]{}, err
		}
		return commit(current)
	})
}

// Change reads a record, commits the rule, and carries out the effects as FollowUp does.
func (t table[T]) Change(ctx context.Context, key port.Key, rule Rule[T]) (Committed[T], error) {
	c, err := t.Hold(ctx, key, func(current Stored[T]) (Committed[T], error) { return t.Commit(ctx, current, rule) })
	if err == nil {
		t.FollowUp(ctx, &c)
	}
	return c, err
}

// Create stores value unless the key is taken, and returns what is stored.
func (t table[T]) Create(ctx context.Context, key port.Key, value *T) (Stored[T], error) {
	c, err := t.Commit(ctx, Stored[T]{Key: key}, func(stored *T, exists bool) (record.Change, error) {
		if !exists {
			*stored = *value
		}
		return record.Change{Write: !exists}, nil
	})
	return c.Stored, err
}

// write applies one write, or several as a transaction. It repeats a call of
// unknown fate, and takes a conflict with its own revision for success. Any
// other *port.ConflictError may still hide a write that landed and was replaced.
func (b *Backend) write(ctx context.Context, writes []port.Write) error {
	for repeats := 0; ; repeats++ {
		var err error
		if len(writes) == 1 {
			err = b.Ports.Store.Put(ctx, writes[0])
		} else {
			err = b.Ports.Store.Transact(ctx, writes)
		}
		if conflict, ok := errors.AsType[*port.ConflictError](err); ok {
			if slices.ContainsFunc(writes, func(w port.Write) bool { return w.Record.Revision == conflict.Current.Revision }) {
				return nil
			}
			return err
		}
		definite := err == nil || errors.Is(err, port.ErrRefused) || errors.Is(err, port.ErrThrottled)
		if definite || repeats == maxRepeats || ctx.Err() != nil {
			return err
		}
	}
}
