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
	if cursor != "" && !listCursor.MatchString(cursor) {
		return nil, false, BadCursor()
	}
	var shards [listShards][]port.Entry
	err = b.Each(ctx, listShards, func(shard int) (err error) {
		span := port.Span{Partition: listPartition(name, shard), Before: cursor, Descending: true, Limit: limit + 1}
		shards[shard], err = b.Ports.Store.Query(ctx, index, span)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	entries = slices.Concat(shards[:]...)
	slices.SortFunc(entries, func(a, b port.Entry) int { return strings.Compare(b.Sort, a.Sort) })
	return entries[:min(limit, len(entries))], len(entries) > limit, nil
}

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
