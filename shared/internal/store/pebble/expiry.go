package pebble

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	expiryInterval = time.Minute
	// deletesPerCommit bounds the memory and the locks of a large removal.
	deletesPerCommit = 256
)

func (db *DB) expireUntil(ctx context.Context) {
	for ticks := time.Tick(expiryInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			if err := db.expire(ctx, now); err != nil {
				db.disk.log.ErrorContext(ctx, "removing expired records failed", "error", err)
			}
		}
	}
}

// expire removes the records whose TTL is before now, until ctx ends.
func (db *DB) expire(ctx context.Context, now time.Time) error {
	due := bounds{from: []byte{spaceExpiry}, before: expiryPrefix(now), limit: deletesPerCommit}
	for ctx.Err() == nil {
		var keys []port.Key
		err := db.use(func() error {
			return db.scan(due, func(stored, _ []byte) error {
				key, _ := cutKey(stored[1+numberBytes:])
				keys = append(keys, key)
				due.from = append(newKey(stored...), 0)
				return nil
			})
		})
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := db.deleteExpired(keys, now); err != nil {
			return err
		}
	}
	return nil
}

// deleteExpired reads each record again under its lock, since a writer may have renewed it.
func (db *DB) deleteExpired(keys []port.Key, now time.Time) error {
	return db.write(keys, func(b batch) error {
		for _, key := range keys {
			record, err := db.record(key)
			if err != nil {
				return err
			}
			if !record.TTL.IsZero() && record.TTL.Before(now) {
				b.deleteRecord(record)
			}
		}
		return nil
	})
}
