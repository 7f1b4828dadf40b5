package pebble

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/errand/errand/shared/internal/store/broker"
)

// journal keeps the broker's messages. Deliveries are not recorded, so those in
// flight at a crash are ready again afterwards.
type journal struct {
	db          *DB
	syncPending *atomic.Bool
}

const syncDelay = 10 * time.Millisecond

// Append does not wait for a sync, because the deadline of a message's record has the sweeper send a lost one again.
// Writes reach the disk in order, so once that record says that the message was sent, the message is durable too.
func (j journal) Append(messages []broker.Stored) error {
	defer j.syncSoon()
	return j.db.use(func() error {
		return j.db.commit(pebble.NoSync, func(b batch) error {
			for _, message := range messages {
				b.set(messageKey(message.ID), encodeMessage(message))
			}
			return nil
		})
	})
}

// syncSoon syncs the latest messages of a service that falls idle, so that a crash rarely leaves one to the sweeper.
func (j journal) syncSoon() {
	if !j.syncPending.Swap(true) {
		time.AfterFunc(syncDelay, func() {
			j.syncPending.Store(false)
			_ = j.db.use(func() error { return j.db.pebble.LogData(nil, pebble.Sync) }) // It fails only once the DB is closed.
		})
	}
}

func (j journal) Load(id uint64) (message broker.Stored, err error) {
	err = j.db.use(func() error {
		value, err := j.db.get(messageKey(id))
		if err == nil {
			message, err = decodeMessage(id, value)
		}
		return err
	})
	return message, err
}

// Remove deletes a message without a sync. If a crash undoes that, the message is only delivered again.
func (j journal) Remove(id uint64) error {
	return j.db.use(func() error {
		return j.db.commit(pebble.NoSync, func(b batch) error {
			b.deleteOnce(messageKey(id))
			return nil
		})
	})
}

func (db *DB) restoreMessages() error {
	return db.scan(prefixBounds([]byte{spaceMessage}), func(key, value []byte) error {
		if len(key) != 1+numberBytes {
			return errDamaged
		}
		message, err := decodeMessage(binary.BigEndian.Uint64(key[1:]), value)
		if err == nil {
			db.broker.Restore(message)
		}
		return err
	})
}
