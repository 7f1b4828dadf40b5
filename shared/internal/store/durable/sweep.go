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
	// leaseSearchPages bounds the search for lost leases in a shard of ClassRest that has a backlog.
	leaseSearchPages = 100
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
			found := b.sweepShard(ctx, class, port.Span{Partition: duePartition(class, shard), Before: before, Limit: sweepPage}, now)
			mu.Lock()
			defer mu.Unlock()
			report.add(found)
			return nil
		})
		report.Complete = report.Complete && err == nil
	}
	return report
}

func (b *Backend) sweepShard(ctx context.Context, class Class, span port.Span, now time.Time) (report Report) {
	for {
		entries, records, ok := b.readShard(ctx, span, &report)
		if len(entries) == sweepPage && class == ClassRest && span.After == "" {
			b.sweepLeasesFirst(ctx, span, entries[sweepPage-1].Sort, now, &report)
		}
		b.sweepRecords(ctx, records, now, &report)
		if len(entries) < sweepPage {
			report.Complete = ok && ctx.Err() == nil
			return report
		}
		span.After = entries[len(entries)-1].Sort
	}
}

// sweepLeasesFirst deals with the leases among the newest entries of a backlog, after the given one. A claim usually
// leaves its entry in ClassRest, and reading ahead is far quicker than working through the backlog.
func (b *Backend) sweepLeasesFirst(ctx context.Context, span port.Span, after string, now time.Time, report *Report) {
	span.After, span.Descending = after, true
	for range leaseSearchPages {
		entries, records, _ := b.readShard(ctx, span, report)
		b.sweepRecords(ctx, slices.DeleteFunc(records, func(record port.Record) bool {
			leased := b.kinds[kindOf(record.Key)].leased
			return leased == nil || !leased(record)
		}), now, report)
		if len(entries) < sweepPage {
			return
		}
		span.Before = entries[len(entries)-1].Sort
	}
}

// leased reports whether a worker holds the record's work.
func (t table[T]) leased(raw port.Record) bool {
	stored, err := t.Decode(raw)
	return err == nil && stored.Value != nil && t.place(stored.Value).Class == ClassLease
}

// readShard returns a page of entries and their records, or nothing after a fault.
func (b *Backend) readShard(ctx context.Context, span port.Span, report *Report) (entries []port.Entry, records []port.Record, ok bool) {
	err := ctx.Err()
	if err == nil {
		entries, err = b.Ports.Store.Query(ctx, port.IndexDue, span)
	}
	if err == nil {
		records, err = b.Records(ctx, entries)
	}
	if err != nil {
		b.sweepFailed(ctx, "deadline shard "+span.Partition, err, report)
		return nil, nil, false
	}
	return entries, records, true
}

func (b *Backend) sweepRecords(ctx context.Context, records []port.Record, now time.Time, report *Report) {
	for _, record := range records {
		due, isDue := dueAt(record, now)
		if !isDue || ctx.Err() != nil {
			continue
		}
		report.Visited++
		report.Overdue = max(report.Overdue, now.Sub(due))
		expired, err := b.sweepRecord(ctx, record)
		if expired {
			report.Expired++
		}
		if err != nil {
			b.sweepFailed(ctx, record.Key.Partition, err, report)
		}
	}
}

func (b *Backend) sweepFailed(ctx context.Context, subject string, err error, report *Report) {
	if ctx.Err() == nil {
		report.Errors++
		b.Log.ErrorContext(ctx, "sweep failed", "record", subject, "error", err)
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
