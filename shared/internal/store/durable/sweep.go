package durable

import (
	"context"
	"encoding/base64"
	"fmt"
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

// Sweeper deals with one record whose deadline has passed, and says whether it
// took a lease away. It must move or clear the deadline, or it is called again
// at the next sweep. Other sweepers may be at the same record.
type Sweeper func(ctx context.Context, record port.Record) (expired bool, err error)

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

// Sweep hands every record that is due to the sweeper for its kind, until ctx
// ends. Without classes it takes both, leases first.
func (b *Backend) Sweep(ctx context.Context, sweepers map[string]Sweeper, classes ...Class) Report {
	if len(classes) == 0 {
		classes = []Class{ClassLease, ClassRest}
	}
	var mu sync.Mutex
	report := Report{Complete: true}
	for _, class := range classes {
		now := b.Now()
		before := timeKey(now.Add(time.Millisecond))
		err := b.Each(ctx, dueShards, func(shard int) error {
			found := b.sweepShard(ctx, sweepers, port.Span{Partition: duePartition(class, shard), Before: before, Limit: sweepPage}, now)
			mu.Lock()
			defer mu.Unlock()
			report.add(found)
			return nil
		})
		report.Complete = report.Complete && err == nil
	}
	return report
}

func (b *Backend) sweepShard(ctx context.Context, sweepers map[string]Sweeper, span port.Span, now time.Time) (report Report) {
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
			expired, err := sweepRecord(ctx, sweepers, record)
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

func sweepRecord(ctx context.Context, sweepers map[string]Sweeper, record port.Record) (expired bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w %s: %v", ErrUnreadable, record.Key.Partition, cause)
		}
	}()
	sweeper, known := sweepers[kindOf(record.Key)]
	if !known {
		return false, fmt.Errorf("%w %s: its kind is unknown to this release", ErrUnreadable, record.Key.Partition)
	}
	return sweeper(ctx, record)
}
