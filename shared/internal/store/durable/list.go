package durable

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

// listShards keeps 10,000 new entries a second in one list under a partition's
// 1,000 writes. It is part of the stored format.
const listShards = 16

// spareEntries is what is read of each shard beyond twice its share of a page.
const spareEntries = 16

var listCursor = regexp.MustCompile(`^[0-9]{13}[0-9A-Za-z_-]{1,64}$`)

// ListEntry places id in the list called name, in order of at. Neither holds users' text.
func ListEntry(name string, at time.Time, id string) port.Key {
	return port.Key{Partition: listPartition(name, int(hashParts(id)[0])%listShards), Sort: timeKey(at) + id}
}

func listPartition(name string, shard int) string { return name + "#" + strconv.Itoa(shard) }

// List reads up to limit entries, newest first, and says whether more follow.
// The cursor is empty or an entry's Sort: a position, which gives no access.
func (b *Backend) List(
	ctx context.Context, index port.Index, name, cursor string, limit int,
) (entries []port.Entry, more bool, err error) {
	return b.ListWithin(ctx, ListSpan{Index: index, Names: []string{name}, Cursor: cursor, Limit: limit})
}

// ListSpan selects entries of one or more lists.
type ListSpan struct {
	Index port.Index
	Names []string
	// Since and Until bound the entries' times, unless they are zero. Since is included, and Until is not.
	Since, Until time.Time
	Cursor       string
	Limit        int
}

// ListWithin is List for a span. It merges the span's lists, and may return fewer entries than the limit though more follow.
func (b *Backend) ListWithin(ctx context.Context, within ListSpan) (entries []port.Entry, more bool, err error) {
	if within.Cursor != "" && !listCursor.MatchString(within.Cursor) {
		return nil, false, BadCursor()
	}
	shards := make([][]port.Entry, listShards*len(within.Names))
	// A hash spreads a list evenly over its shards, so reading twice a shard's share nearly always fills the page.
	span := port.Span{Before: within.Cursor, Descending: true, Limit: min(within.Limit+1, 2*within.Limit/max(len(shards), 1)+spareEntries)}
	if !within.Since.IsZero() {
		span.After = timeKey(within.Since)
	}
	if until := timeKey(within.Until); !within.Until.IsZero() && (span.Before == "" || until < span.Before) {
		span.Before = until
	}
	err = b.Each(ctx, len(shards), func(i int) (err error) {
		span := span
		span.Partition = listPartition(within.Names[i/listShards], i%listShards)
		shards[i], err = b.Ports.Store.Query(ctx, within.Index, span)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	// A shard that filled its read may have more, so the merged order is known only down to its last entry.
	oldestKnown := ""
	for _, shard := range shards {
		if len(shard) == span.Limit {
			oldestKnown = max(oldestKnown, shard[len(shard)-1].Sort)
		}
	}
	entries = slices.DeleteFunc(slices.Concat(shards...), func(entry port.Entry) bool { return entry.Sort < oldestKnown })
	slices.SortFunc(entries, func(a, b port.Entry) int { return strings.Compare(b.Sort, a.Sort) })
	return entries[:min(within.Limit, len(entries))], len(entries) > within.Limit || oldestKnown != "", nil
}

// ListedID returns the id that ListEntry was given for an entry.
func ListedID(entry port.Entry) string { return entry.Sort[min(len(entry.Sort), timeKeyLength):] }

// BadCursor is the problem for a cursor that the service did not make.
func BadCursor() error {
	return task.ErrInvalidInput.Problemf("the cursor is not a next_cursor of this list")
}

// Records reads the records of entries, in order. One may be absent, since an index lags.
func (b *Backend) Records(ctx context.Context, entries []port.Entry) ([]port.Record, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	// A lagging index can show one record in two places, and keys must be distinct.
	position := make(map[port.Key]int, len(entries))
	var keys []port.Key
	for _, entry := range entries {
		if _, seen := position[entry.Key]; !seen {
			position[entry.Key] = len(keys)
			keys = append(keys, entry.Key)
		}
	}
	distinct, err := b.Ports.Store.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	records := make([]port.Record, len(entries))
	for i, entry := range entries {
		records[i] = distinct[position[entry.Key]]
	}
	return records, nil
}
