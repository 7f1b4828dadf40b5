package port

import "context"

// Change is one write or removal of a record. Old and New have only their Key, Revision and Value.
// Old has the revision Absent for a new record, and New has it for a removed one.
type Change struct {
	// Sequence is a decimal number without leading zeros. It rises within a shard.
	Sequence string
	Old, New Record
}

// Changes is a batch of one shard of a change feed, oldest first. The changes of one record arrive in
// order. Any change may be delivered again, in a batch that begins or ends somewhere else.
type Changes struct {
	// Stream names the feed. A new name means that changes may have been missed since the last batch.
	Stream string
	Shard  string
	Items  []Change
	// More is set if Feed.Read left changes for the next batch.
	More bool
}

// Feed is the change feed of a store that lives in this process. One goroutine at a time may use it.
type Feed interface {
	// Start makes the store report the changes of the records whose keys it is told to follow. The first
	// time, the records that exist are reported as new. Call it each time the store is opened, before anything writes.
	Start(follows func(Key) bool) error
	// Read returns up to limit of the oldest changes, all of them durable. It does not wait for any.
	Read(ctx context.Context, limit int) (Changes, error)
	// Drop removes the changes that Read last returned. It need not be durable.
	Drop(ctx context.Context) error
}
