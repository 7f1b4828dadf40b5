package durable

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// Class divides the deadline index, so that no backlog can hide a lost lease.
type Class string

// The classes. The zero Class is ClassRest.
const (
	ClassRest  Class = ""
	ClassLease Class = "L"
)

const (
	// dueShards spreads each class over partitions. It is part of the stored format.
	dueShards = 64
	// sweepPage is the entries read at a time from one shard.
	sweepPage = 100
)

func dueEntry(key port.Key, class Class, due time.Time) port.Key {
	if due.IsZero() {
		return port.Key{}
	}
	sum := hashParts(key.Partition, key.Sort)
	return port.Key{
		Partition: duePartition(class, int(sum[0])%dueShards),
		Sort:      timeKey(due) + base64.RawURLEncoding.EncodeToString(sum[1:10]),
	}
}

func duePartition(class Class, shard int) string { return string(class) + strconv.Itoa(shard) }

// Report is what one sweep found.
type Report struct {
	Visited, Expired, Errors int
	// Overdue is the age of the oldest deadline met.
	Overdue time.Duration
	// Complete is false if the sweep ran out of time or could not read the index.
	Complete bool
}

func (r *Report) add(shard Report) {
	r.Visited += shard.Visited
	r.Expired += shard.Expired
	r.Errors += shard.Errors
	r.Overdue = max(r.Overdue, shard.Overdue)
	r.Complete = r.Complete && shard.Complete
}

// Sweep hands every record that is due to its kind, until ctx
// ends. Without classes it takes both, leases first.
func (b *Backend) Sweep(ctx context.Context, classes ...Class) Report {
	if len(classes) == 0 {
		classes = []Class{ClassLease, ClassRest}
	}
	var mu sync.Mutex
	report := Report{Complete: true}
	for _, class := range classes {
		now := b.Now()
		before := timeKey(now.Add(time.Millisecond))
		err := b.Each(ctx, dueShards, func(shard int) error {
			found := b.sweepShard(ctx, port.Span{Partition: duePartition(class, shard), Before: before, Limit: sweepPage}, now)
			mu.Lock()
			defer mu.Unlock()
			report.add(found)
			return nil
		})
		report.Complete = report.Complete && err == nil
	}
	return report
}

func (b *Backend) sweepShard(ctx context.Context, span port.Span, now time.Time) (report Report) {
	failed := func(subject string, err error) {
		if ctx.Err() == nil {
			report.Errors++
			b.Log.ErrorContext(ctx, "sweep failed", "record", subject, "error", err)
		}
	}
	for {
		entries, err := b.Ports.Store.Query(ctx, port.IndexDue, span)
		var records []port.Record
		if err == nil {
			records, err = b.Records(ctx, entries)
		}
		if err != nil {
			failed("deadline shard "+span.Partition, err)
			return report
		}
		for _, record := range records {
			if ctx.Err() != nil {
				return report
			}
			due, isDue := dueAt(record, now)
			if !isDue {
				continue
			}
			report.Visited++
			report.Overdue = max(report.Overdue, now.Sub(due))
			expired, err := b.sweepRecord(ctx, record)
			if expired {
				report.Expired++
			}
			if err != nil {
				failed(record.Key.Partition, err)
			}
		}
		if len(entries) < sweepPage {
			report.Complete = ctx.Err() == nil
			return report
		}
		span.After = entries[len(entries)-1].Sort
	}
}

// dueAt takes the deadline from the record itself, since the index may lag.
func dueAt(record port.Record, now time.Time) (due time.Time, isDue bool) {
	sort := record.Indexes[port.IndexDue].Sort
	millis, err := strconv.ParseInt(sort[:min(len(sort), timeKeyLength)], 10, 64)
	due = time.UnixMilli(millis)
	return due, err == nil && !due.After(now)
}

func (b *Backend) sweepRecord(ctx context.Context, record port.Record) (expired bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w %s: %v", ErrUnreadable, record.Key.Partition, cause)
		}
	}()
	kind, known := b.kinds[kindOf(record.Key)]
	if !known {
		return false, fmt.Errorf("%w %s: its kind is unknown to this release", ErrUnreadable, record.Key.Partition)
	}
	expired, err = kind.sweep(b.withBudget(ctx, sweepBudget), record)
	return expired, unlessOutOfTime(err)
}

// sweep deals with a record's deadlines in turn: its outbox's, its queue message's, and the kind's own.
func (t table[T]) sweep(ctx context.Context, raw port.Record) (leaseExpired bool, err error) {
	stored, err := t.Decode(raw)
	if err != nil {
		return false, err
	}
	// An effect that keeps failing must not keep the record's other deadlines from being met.
	outboxErr := t.flushOutbox(ctx, &stored, slices.Clone(outboxOf(stored.Value).Pending))
	if stored.Value != nil && t.kind.Queued != nil {
		stored, err = t.resend(ctx, stored)
	}
	if err == nil && stored.Value != nil && t.kind.OnDeadline != nil {
		if due := t.place(stored.Value).Due; !due.IsZero() && !due.After(t.backend.Now()) {
			leaseExpired, err = t.kind.OnDeadline(ctx, stored)
		}
	}
	return leaseExpired, errors.Join(outboxErr, err)
}
