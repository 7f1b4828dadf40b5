package durable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// ErrUnreadable reports a record that is damaged or from a newer release.
var ErrUnreadable = errors.New("unreadable record")

// Placement says where a record appears besides under its key, and when it expires.
type Placement struct {
	// Due is when the sweeper must look at the record; zero means never.
	Due   time.Time
	Class Class
	// Lists holds results of ListEntry. The slot of port.IndexDue is ignored.
	Lists [port.IndexCount]port.Key
	TTL   time.Time
}

// Kind is all that the commit loop and the sweeper know about one kind of record. Every field is optional.
type Kind[T any] struct {
	// Names are the kinds, as given to KeyOf, of the records that have deadlines or receive events.
	Names []string
	// Place returns the record's placement. The loop adds the deadline of the outbox.
	Place func(*T) Placement
	// Format returns the oldest format whose code would handle the record rightly. Default 1.
	Format func(*T) int
	// Busy makes this process's updates of one record go one at a time. Set it where
	// writers often meet, since a write that fails its condition is billed too.
	Busy bool
	// Wrap, if set, replaces the rule of each commit, in order to add effects that depend on what the deployment has declared,
	// such as hooks. It is called once, before the loop, so it may do I/O. seen is the record that the commit starts from, or nil.
	Wrap func(ctx context.Context, seen *T, rule Rule[T]) (Rule[T], error)
	// OnWrite is called after each durable write. It may log or notify, and must not block.
	OnWrite func(ctx context.Context, written Stored[T])

	// Frame returns the record's queue message and trace header. T must then embed record.Dispatch.
	Frame func(ctx context.Context, value *T) (frame task.DispatchRequest, trace string, err error)
	// Queued reports whether the record waits for a worker, and from when. The sweeper resends its message while it does.
	Queued func(*T) (notBefore record.Time, queued bool)

	// WaitsUntil is for a kind without messages whose records make other work wait for a time. See Backend.WorkStartsAfter.
	WaitsUntil func(*T) record.Time

	// Advance does the work on other records that follows from this record's state. See record.AdvanceEffect.
	Advance func(ctx context.Context, stored Stored[T]) error
	// Receive applies an event that another record delivered. One sender's events first arrive in order, but any may come again later.
	Receive func(ctx context.Context, key port.Key, event []byte) error
	// OnDeadline deals with a record whose own deadline has passed, and says whether it took a lease away.
	// It must move or clear the deadline, or it is called again at the next sweep. Other sweepers may be at the same record.
	OnDeadline func(ctx context.Context, stored Stored[T]) (leaseExpired bool, err error)
}

// Table reads and writes the records of one kind. To keep what a newer release
// added, each struct in T needs a jsontext.Value field tagged `json:",embed"`.
// It is an interface because Go would otherwise compile its methods again in every package that imports a service.
type Table[T any] interface {
	Get(ctx context.Context, key port.Key) (Stored[T], error)
	GetMany(ctx context.Context, keys []port.Key) ([]Stored[T], error)
	Decode(raw port.Record) (Stored[T], error)
	Replace(current Stored[T], next *T) (port.Write, error)
	Delete(ctx context.Context, stored Stored[T]) error

	Commit(ctx context.Context, current Stored[T], rule Rule[T]) (Committed[T], error)
	Prepare(ctx context.Context, current Stored[T], prepare func(seen *T) (Rule[T], error)) (Committed[T], error)
	InTurn(ctx context.Context, key port.Key, commit func() (Committed[T], error)) (Committed[T], error)
	Hold(ctx context.Context, key port.Key, commit func(Stored[T]) (Committed[T], error)) (Committed[T], error)
	Change(ctx context.Context, key port.Key, rule Rule[T]) (Committed[T], error)
	Create(ctx context.Context, key port.Key, value *T) (Stored[T], error)

	Follow(ctx context.Context, changes ...*Committed[T]) error
	FollowUp(ctx context.Context, changes ...*Committed[T])
}

// table implements Table, and documents its methods.
type table[T any] struct {
	backend *Backend
	kind    *Kind[T]
}

// Register adds a kind of record to the backend, and returns its table. Call it before the backend is used.
func Register[T any](b *Backend, kind Kind[T]) Table[T] {
	t := table[T]{backend: b, kind: &kind}
	for _, name := range kind.Names {
		b.kinds[name] = registered{leased: t.leased, sweep: t.sweep, receive: kind.Receive, startsAt: t.startsAt}
	}
	return t
}

// registered is a Kind without its type.
type registered struct {
	leased   func(port.Record) bool
	sweep    func(context.Context, port.Record) (leaseExpired bool, err error)
	receive  func(ctx context.Context, key port.Key, event []byte) error
	startsAt func(port.Record) record.Time
}

// Stored is a record as it was last seen. Value is nil if there was none, so
// Stored{Key: key} is the guess that a record does not exist yet.
type Stored[T any] struct {
	Key      port.Key
	Revision port.Revision
	Value    *T
}

// Decode reads a record, which may be an absent one. See pack for its bytes.
func (t table[T]) Decode(raw port.Record) (Stored[T], error) {
	stored := Stored[T]{Key: raw.Key, Revision: raw.Revision}
	if raw.Revision == port.Absent {
		return stored, nil
	}
	if len(raw.Value) == 0 || raw.Value[0] == 0 || raw.Value[0] > NewestFormat {
		return stored, fmt.Errorf("%w %s: it is not in format 1 to %d, so a newer release may have written it",
			ErrUnreadable, raw.Key.Partition, NewestFormat)
	}
	body, err := unpack(raw.Value)
	value, ok := record.Decode[T](body)
	if err != nil || !ok {
		return stored, fmt.Errorf("%w %s: its JSON is damaged", ErrUnreadable, raw.Key.Partition)
	}
	stored.Value = value
	return stored, nil
}

// Get reads consistently. A missing record is no error.
func (t table[T]) Get(ctx context.Context, key port.Key) (Stored[T], error) {
	raw, err := t.backend.Ports.Store.Get(ctx, key)
	if errors.Is(err, port.ErrNotFound) {
		return Stored[T]{Key: key}, nil
	}
	if err != nil {
		return Stored[T]{}, err
	}
	return t.Decode(raw)
}

// GetMany is Get for any number of distinct keys. The reply lines up with them.
func (t table[T]) GetMany(ctx context.Context, keys []port.Key) ([]Stored[T], error) {
	raws, err := t.backend.Ports.Store.GetMany(ctx, keys)
	found := make([]Stored[T], len(raws))
	for i := 0; i < len(raws) && err == nil; i++ {
		found[i], err = t.Decode(raws[i])
	}
	return found, err
}

// Replace returns the write of next over current, under a new revision. It does no I/O, so a rule may use it for Change.With.
func (t table[T]) Replace(current Stored[T], next *T) (port.Write, error) {
	body, err := record.Encode(next)
	if err != nil {
		return port.Write{}, fmt.Errorf("encode record %s: %w", current.Key.Partition, err)
	}
	placement := t.place(next)
	raw := port.Record{
		Key:      current.Key,
		Revision: port.Revision(t.backend.NewNonce()),
		Value:    t.backend.pack(t.format(next), body),
		Indexes:  placement.Lists,
	}
	if due := outboxOf(next).PendingDue; due != 0 {
		// The record must be swept, and must not expire, while it has effects to carry out.
		placement.Due, placement.TTL = record.Earliest(record.At(placement.Due), due).UTC(), time.Time{}
	}
	if t.kind.Queued != nil && dispatchOf(next).Unmoved {
		placement.Class = ClassRest // where its message put it
	}
	raw.Indexes[port.IndexDue] = dueEntry(current.Key, placement.Class, placement.Due)
	if !placement.TTL.IsZero() {
		raw.TTL = placement.TTL.Add(time.Second - 1).Truncate(time.Second)
	}
	return port.Write{Record: raw, Expect: current.Revision}, nil
}

func (t table[T]) place(value *T) Placement {
	if t.kind.Place == nil {
		return Placement{}
	}
	return t.kind.Place(value)
}

// Delete removes a record, unless it has changed since it was read. That is no error.
func (t table[T]) Delete(ctx context.Context, stored Stored[T]) error {
	if err := t.backend.Ports.Store.Delete(ctx, stored.Key, stored.Revision); !IsConflict(err) {
		return err
	}
	return nil
}

// DeleteAll removes the records, of any kind, at the revisions that were read. Absent ones are passed over.
func (b *Backend) DeleteAll(ctx context.Context, records []port.Record) error {
	return b.Each(ctx, len(records), func(i int) error {
		if records[i].Revision == port.Absent {
			return nil
		}
		return b.Ports.Store.Delete(ctx, records[i].Key, records[i].Revision)
	})
}

// IsConflict reports whether a write failed because its record had changed.
func IsConflict(err error) bool {
	_, conflict := errors.AsType[*port.ConflictError](err)
	return conflict
}
