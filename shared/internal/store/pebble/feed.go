package pebble

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	// maxReadBytes ends a batch of the feed, whatever its limit.
	maxReadBytes = 8 << 20
	// backfillPerCommit bounds the memory that reporting the existing records takes.
	backfillPerCommit = 1000
)

// feedStartKey holds the sequence number of the oldest change that has not been dropped. It exists once the feed has been started.
var feedStartKey = []byte{spaceFeedStart}

func changeKey(sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{spaceChange}, sequence)
}

// feed is the change feed. Each change is written in the same Pebble batch as its record, so a crash keeps both or neither.
type feed struct {
	db *DB

	mu      sync.Mutex
	follows func(port.Key) bool
	next    uint64
	// unfinished holds, in order, the numbers of the changes whose batches are still being committed. Writers
	// finish in any order, and Read must not pass over a change that has yet to appear.
	unfinished []uint64

	// first is the oldest change that has not been dropped, and read holds those that Read last returned.
	first uint64
	read  []uint64
}

// report adds a change of a record to the batch, if the feed follows the record.
func (b batch) report(old, next port.Record) {
	f := b.feed
	f.mu.Lock()
	if f.follows == nil || !f.follows(old.Key) {
		f.mu.Unlock()
		return
	}
	sequence := f.next
	f.next++
	f.unfinished = append(f.unfinished, sequence)
	f.mu.Unlock()
	b.reported = append(b.reported, sequence)
	b.set(changeKey(sequence), encodeChange(old, next))
}

// finish records that the batch with these changes has been committed, or has failed.
func (f *feed) finish(reported []uint64) {
	if len(reported) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished = slices.DeleteFunc(f.unfinished, func(sequence uint64) bool {
		_, found := slices.BinarySearch(reported, sequence)
		return found
	})
}

func (f *feed) Start(follows func(port.Key) bool) error {
	return f.db.use(func() error {
		first, err := f.db.get(feedStartKey)
		started := err == nil
		switch {
		case started && len(first) == numberBytes:
			f.first = binary.BigEndian.Uint64(first)
		case started:
			return errDamaged
		case !errors.Is(err, port.ErrNotFound):
			return err
		}
		next, newest := f.first, prefixBounds([]byte{spaceChange})
		newest.descending, newest.limit = true, 1
		err = f.db.scan(newest, func(key, _ []byte) error {
			next = max(next, binary.BigEndian.Uint64(key[1:])+1)
			return nil
		})
		if err != nil {
			return err
		}
		f.mu.Lock()
		f.follows, f.next = follows, max(next, 1)
		f.mu.Unlock()
		if started {
			return nil
		}
		return f.backfill()
	})
}

// backfill reports the records that exist as new. If a crash cuts it short, the next one
// starts the feed after what this one left, so that no record is reported twice.
func (f *feed) backfill() error {
	f.first = f.next
	span := prefixBounds([]byte{spaceRecord})
	span.limit = backfillPerCommit
	for found := span.limit; found == span.limit; {
		found = 0
		err := f.db.commit(pebble.NoSync, func(b batch) error {
			return f.db.scan(span, func(stored, value []byte) error {
				found, span.from = found+1, append(newKey(stored...), 0)
				key, _ := cutKey(stored[1:])
				// A damaged record is left out here, and named by whatever reads it.
				if record, err := decodeRecord(key, value); err == nil {
					b.report(port.Record{Key: key}, record)
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return f.db.commit(pebble.Sync, func(b batch) error {
		b.set(feedStartKey, binary.BigEndian.AppendUint64(nil, f.first))
		return nil
	})
}

var errBatchFull = errors.New("the batch is full")

func (f *feed) Read(_ context.Context, limit int) (port.Changes, error) {
	f.mu.Lock()
	before := f.next
	if len(f.unfinished) > 0 {
		before = f.unfinished[0]
	}
	f.mu.Unlock()
	changes, size := port.Changes{Stream: "embedded", Shard: "0"}, 0
	if f.read = f.read[:0]; before <= f.first {
		return changes, nil
	}
	changes.Items = make([]port.Change, 0, min(before-f.first, uint64(limit)))
	err := f.db.use(func() error {
		return f.db.scan(bounds{from: changeKey(f.first), before: changeKey(before), limit: limit}, func(key, value []byte) error {
			sequence := binary.BigEndian.Uint64(key[1:])
			change, err := decodeChange(slices.Clone(value))
			change.Sequence = strconv.FormatUint(sequence, 10)
			changes.Items, f.read = append(changes.Items, change), append(f.read, sequence)
			if size += len(value); err == nil && size > maxReadBytes {
				return errBatchFull
			}
			return err
		})
	})
	if changes.More = errors.Is(err, errBatchFull) || len(changes.Items) == limit; errors.Is(err, errBatchFull) {
		err = nil
	}
	return changes, err
}

// Drop does not sync. If a crash undoes it, the changes are only delivered again.
func (f *feed) Drop(context.Context) error {
	if len(f.read) == 0 {
		return nil
	}
	first := f.read[len(f.read)-1] + 1
	err := f.db.use(func() error {
		return f.db.commit(pebble.NoSync, func(b batch) error {
			for _, sequence := range f.read {
				b.deleteOnce(changeKey(sequence))
			}
			b.set(feedStartKey, binary.BigEndian.AppendUint64(nil, first))
			return nil
		})
	})
	if err == nil {
		f.first, f.read = first, f.read[:0]
	}
	return err
}
