package durable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
)

// formatVersion is the first byte of every record; JSON follows it.
const formatVersion = 1

const (
	// maxRounds bounds the conflicts of one update. Someone wins each round.
	maxRounds = 32
	// maxResends bounds the repeats of a write whose fate is unknown.
	maxResends = 2
)

// ErrUnreadable reports a record that is damaged or from a newer release.
var ErrUnreadable = errors.New("unreadable record")

// Placement is where a record appears, apart from under its key.
type Placement struct {
	// Due is when the sweeper must look at the record; zero means never.
	Due   time.Time
	Class Class
	// Lists holds results of ListEntry. The slot of port.IndexDue is ignored.
	Lists [port.IndexCount]port.Key
	TTL   time.Time
}

// Table reads and writes the records of one type. To keep what a newer release
// added, each struct in T needs a jsontext.Value field tagged `json:",embed"`.
type Table[T any] struct {
	backend *Backend
	place   func(*T) Placement
}

// NewTable returns a table whose records are placed by place, which may be nil.
func NewTable[T any](b *Backend, place func(*T) Placement) Table[T] {
	if place == nil {
		place = func(*T) Placement { return Placement{} }
	}
	return Table[T]{backend: b, place: place}
}

// Stored is a record as it was last seen. Value is nil if there was none, so
// Stored{Key: key} is the guess that a record does not exist yet.
type Stored[T any] struct {
	Key      port.Key
	Revision port.Revision
	Value    *T
}

// Decode reads a record, which may be an absent one.
func (t Table[T]) Decode(record port.Record) (Stored[T], error) {
	stored := Stored[T]{Key: record.Key, Revision: record.Revision}
	if record.Revision == port.Absent {
		return stored, nil
	}
	if len(record.Value) == 0 || record.Value[0] != formatVersion {
		return stored, fmt.Errorf("%w %s: it is not in format %d, so a newer release may have written it",
			ErrUnreadable, record.Key.Partition, formatVersion)
	}
	value := new(T)
	if json.Unmarshal(record.Value[1:], value, jsontext.AllowDuplicateNames(true)) != nil {
		// The decoder's message may quote a payload, which must not reach a log.
		return stored, fmt.Errorf("%w %s: its JSON is damaged", ErrUnreadable, record.Key.Partition)
	}
	stored.Value = value
	return stored, nil
}

// Get reads consistently. A missing record is no error.
func (t Table[T]) Get(ctx context.Context, key port.Key) (Stored[T], error) {
	record, err := t.backend.Ports.Store.Get(ctx, key)
	if errors.Is(err, port.ErrNotFound) {
		return Stored[T]{Key: key}, nil
	}
	if err != nil {
		return Stored[T]{}, err
	}
	return t.Decode(record)
}

// Replace returns the write of next over current, under a new revision.
func (t Table[T]) Replace(current Stored[T], next *T) (port.Write, error) {
	body, err := json.Marshal(next,
		json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return port.Write{}, fmt.Errorf("encode record %s: %w", current.Key.Partition, err)
	}
	placement := t.place(next)
	record := port.Record{
		Key:      current.Key,
		Revision: port.Revision(t.backend.NewNonce()),
		Value:    append([]byte{formatVersion}, body...),
		Indexes:  placement.Lists,
	}
	record.Indexes[port.IndexDue] = dueEntry(current.Key, placement.Class, placement.Due)
	if !placement.TTL.IsZero() {
		record.TTL = placement.TTL.Add(time.Second - 1).Truncate(time.Second)
	}
	return port.Write{Record: record, Expect: current.Revision}, nil
}

// Rule turns the current value, nil if there is none, into the next one. It may
// change current and return it; to write nothing it returns nil and leaves
// current alone. It runs again after each conflict, and may then find its own
// earlier write already applied, so it must be safe to repeat.
type Rule[T any] func(current *T) (next *T, err error)

// Update reads a record and applies rule to it.
func (t Table[T]) Update(ctx context.Context, key port.Key, rule Rule[T]) (Stored[T], error) {
	current, err := t.Get(ctx, key)
	if err != nil {
		return current, err
	}
	return t.Apply(ctx, current, rule)
}

// Apply applies rule to a record that was already read, or guessed, and returns
// the record as it then stands.
func (t Table[T]) Apply(ctx context.Context, current Stored[T], rule Rule[T]) (Stored[T], error) {
	for range maxRounds {
		next, err := rule(current.Value)
		if err != nil || next == nil {
			return current, err
		}
		write, err := t.Replace(current, next)
		if err != nil {
			return current, err
		}
		err = t.backend.Commit(ctx, write)
		if err == nil {
			return Stored[T]{Key: current.Key, Revision: write.Record.Revision, Value: next}, nil
		}
		conflict, lost := errors.AsType[*port.ConflictError](err)
		if !lost {
			return current, err
		}
		if current, err = t.Decode(conflict.Current); err != nil {
			return current, err
		}
	}
	return current, fmt.Errorf("%w: record %s keeps changing", port.ErrThrottled, current.Key.Partition)
}

// Create stores value unless the key is taken, and returns what is stored.
func (t Table[T]) Create(ctx context.Context, key port.Key, value *T) (Stored[T], error) {
	return t.Apply(ctx, Stored[T]{Key: key}, func(current *T) (*T, error) {
		if current != nil {
			return nil, nil
		}
		return value, nil
	})
}

// Commit applies one write, or several as a transaction. It repeats a call of
// unknown fate, and takes a conflict with its own revision for success. Any
// other *port.ConflictError may still hide a write that landed and was replaced.
func (b *Backend) Commit(ctx context.Context, writes ...port.Write) error {
	for resends := 0; ; resends++ {
		var err error
		if len(writes) == 1 {
			err = b.Ports.Store.Put(ctx, writes[0])
		} else {
			err = b.Ports.Store.Transact(ctx, writes)
		}
		if conflict, ok := errors.AsType[*port.ConflictError](err); ok {
			for _, write := range writes {
				if conflict.Current.Revision == write.Record.Revision {
					return nil
				}
			}
			return err
		}
		definite := err == nil || errors.Is(err, port.ErrRefused) || errors.Is(err, port.ErrThrottled)
		if definite || resends == maxResends || ctx.Err() != nil {
			return err
		}
	}
}
