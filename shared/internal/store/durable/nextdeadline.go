package durable

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// NextDeadline returns the earliest deadline of any record, or the zero time if there is
// none. It reads every shard of the index, so it is for tests that move their own clock.
func (b *Backend) NextDeadline(ctx context.Context) (time.Time, error) {
	var next record.Time
	err := b.eachWithDeadline(ctx, 1, func(raw port.Record) bool {
		due, _ := dueAt(raw, time.Time{})
		next = record.Earliest(next, record.At(due))
		return true
	})
	return next.UTC(), err
}

// WorkStartsAfter reports whether any record has work that waits for a time later than now.
// A deadline that only removes ended work or resends a message does not count.
func (b *Backend) WorkStartsAfter(ctx context.Context, now time.Time) (waits bool, err error) {
	err = b.eachWithDeadline(ctx, math.MaxInt32, func(raw port.Record) bool {
		startsAt := b.kinds[kindOf(raw.Key)].startsAt
		waits = startsAt != nil && startsAt(raw) > record.At(now)
		return !waits
	})
	return waits, err
}

// startsAt returns the time from which a record's work may start, or zero if it waits for no time.
func (t table[T]) startsAt(raw port.Record) record.Time {
	switch stored, err := t.Decode(raw); {
	case err != nil || stored.Value == nil:
	case t.kind.WaitsUntil != nil:
		return t.kind.WaitsUntil(stored.Value)
	case t.kind.Queued != nil:
		if notBefore, queued := t.kind.Queued(stored.Value); queued {
			return notBefore
		}
	}
	return 0
}

// eachWithDeadline visits the first records of each shard of the deadline index, until visit returns false.
func (b *Backend) eachWithDeadline(ctx context.Context, perShard int, visit func(port.Record) bool) error {
	for shard := range dueShards {
		for _, class := range []Class{ClassRest, ClassLease} {
			entries, err := b.Ports.Store.Query(ctx, port.IndexDue, port.Span{Partition: duePartition(class, shard), Limit: perShard})
			if err != nil {
				return err
			}
			records, err := b.Records(ctx, entries)
			if err != nil || slices.ContainsFunc(records, func(raw port.Record) bool { return raw.Revision != port.Absent && !visit(raw) }) {
				return err
			}
		}
	}
	return nil
}
