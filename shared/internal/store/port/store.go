package port

import (
	"context"
	"time"
)

// Limits of the record store, which are DynamoDB's.
const (
	MaxItemBytes      = 400 * 1024
	MaxPartitionBytes = 2048
	MaxSortBytes      = 1024
	MaxTransactWrites = 100
)

// Key places a record in the table or in an index. Both parts are non-empty
// UTF-8, and sort keys order by their bytes.
type Key struct {
	Partition string
	Sort      string
}

// Index names one of the table's sparse, keys-only indexes.
type Index int

// The indexes. Their numbers are part of the stored format.
const (
	IndexDue Index = iota
	IndexList
	IndexCorrelation
	IndexFailed
	IndexAllFailed
	IndexCount
)

// Revision identifies one write of a record. The writer picks it at random, so
// it can recognise its own write in a conflict.
type Revision string

// Absent is the revision of a record that does not exist.
const Absent Revision = ""

// Record is opaque bytes under a key.
type Record struct {
	Key      Key
	Revision Revision
	Value    []byte
	// Indexes holds the record's place in each index; a zero Key means none.
	// Writers keep sort keys unique within an index partition.
	Indexes [IndexCount]Key
	// TTL, in whole seconds, lets the store drop the record at any later time,
	// perhaps days later. Zero keeps it.
	TTL time.Time
}

// Write stores Record if the current revision is Expect.
type Write struct {
	Record Record
	Expect Revision
	// Quiet lets a store leave the write out of its change feed, which saves a local one much of its work.
	Quiet bool
}

// ConflictError reports a failed condition.
type ConflictError struct {
	// Current is the record under the key whose condition failed (in a
	// transaction, the first such). Its Key is always set; its Revision is
	// Absent if there is no record.
	Current Record
}

func (e *ConflictError) Error() string {
	return "record " + e.Current.Key.Partition + " was changed by another writer"
}

// Span selects sort keys within one partition.
type Span struct {
	Partition string
	// After and Before are exclusive bounds; empty means none.
	After, Before string
	Descending    bool
	// Limit is required. A shorter reply means that the span has no more.
	Limit int
}

// Entry is a record's place in an index.
type Entry struct {
	Sort string
	Key  Key
}

// Store is a table of records with conditional writes. A write is durable when
// it returns, and a read never shows one that is not.
type Store interface {
	// Get reads consistently, or returns ErrNotFound.
	Get(ctx context.Context, key Key) (Record, error)
	// GetMany reads any number of distinct keys consistently. The reply lines
	// up with keys; a missing record has its Key and the revision Absent.
	GetMany(ctx context.Context, keys []Key) ([]Record, error)
	// Put applies one write, or returns a *ConflictError.
	Put(ctx context.Context, write Write) error
	// Transact applies all the writes or none, and may return a *ConflictError.
	Transact(ctx context.Context, writes []Write) error
	// Delete removes the record at revision expect, or returns a
	// *ConflictError. Deleting a missing record succeeds.
	Delete(ctx context.Context, key Key, expect Revision) error
	// Range reads records of one partition consistently.
	Range(ctx context.Context, span Span) ([]Record, error)
	// Query reads an index, which may lag behind the records.
	Query(ctx context.Context, index Index, span Span) ([]Entry, error)
}
