// Package pebble stores records, messages and blobs in a local folder, for "errand dev".
//
// A write is synced before it is acknowledged or shown to a reader. Writers
// lock only their own keys, so concurrent ones share a sync.
package pebble

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/errand/errand/shared/internal/store/broker"
	"github.com/errand/errand/shared/internal/store/port"
)

const (
	// cacheBytes bounds Pebble's memory: its memtables are taken out of it.
	cacheBytes      = 48 << 20
	memTableBytes   = 12 << 20
	bloomBitsPerKey = 10
	// compactAfter is three times Pebble's default. Our keys are hashes, so each compaction rewrites
	// the whole next level, and fewer of them halve that work. The filters keep reads fast meanwhile.
	compactAfter = 12
	// With more than busyWriters writes under way, syncs are busySyncPause apart. See syncPause.
	busyWriters, busySyncPause = 16, time.Millisecond
)

var errClosed = errors.New("the data directory is closed")

// DB is an open data directory. It is safe for concurrent use.
type DB struct {
	dir    directory
	lock   io.Closer
	pebble *pebble.DB
	broker *broker.Broker
	locks  keyLocks
	disk   diskWatch
	feed   feed
	recent recent
	// writers counts the synced writes that hold their locks and have not returned.
	writers atomic.Int64

	stopExpiry context.CancelFunc
	expiry     sync.WaitGroup

	// closing is read-locked by each call and locked by Close, because Pebble panics if it is used once closed.
	closing sync.RWMutex
	closed  bool
}

// Open opens or creates the data directory dir. It fails if another process
// has it open, or if a newer version of Errand wrote it.
func Open(dir string) (*DB, error) { return OpenWithLog(dir, slog.Default()) }

// OpenWithLog is Open, with the log that is told about a full disk.
func OpenWithLog(dir string, log *slog.Logger) (*DB, error) {
	return open(directory{fs: privateFS{vfs.Default}, path: dir}, log)
}

func open(dir directory, log *slog.Logger) (_ *DB, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("data directory %q: %w", dir.path, err)
		}
	}()
	db := &DB{dir: dir, locks: keyLocks{held: map[port.Key]chan struct{}{}}, disk: diskWatch{dir: dir, log: log}}
	db.feed.db = db
	db.dir.fs = vfs.OnDiskFull(dir.fs, db.disk.awaitSpace)
	if db.lock, err = dir.acquire(); err != nil {
		return nil, err
	}
	if db.pebble, err = pebble.Open(dir.join(storeFolder), db.options()); err != nil {
		return nil, errors.Join(err, db.lock.Close())
	}
	db.broker = broker.New(journal{db, new(atomic.Bool)}, time.Now)
	if err := db.restoreMessages(); err != nil {
		return nil, errors.Join(err, db.pebble.Close(), db.lock.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	db.stopExpiry = cancel
	db.expiry.Go(func() { db.expireUntil(ctx) })
	return db, nil
}

func (db *DB) options() *pebble.Options {
	opts := &pebble.Options{
		FS:            db.dir.fs,
		EventListener: &pebble.EventListener{BackgroundError: db.disk.backgroundError},
		Logger:        quietLogger{pebble.DefaultLogger},
		CacheSize:     cacheBytes,
		MemTableSize:  memTableBytes,

		L0CompactionThreshold: compactAfter,
		L0StopWritesThreshold: 2 * compactAfter,
		WALMinSyncInterval:    db.syncPause,
		// Pinned, so that a newer Pebble does not change our format unasked.
		FormatMajorVersion: pebble.FormatTableFormatV6,
	}
	// Every new record begins with a read of a key that is not there. Deeper levels inherit the filter.
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey)
	return opts
}

// syncPause is how long Pebble waits after a sync before the next. A sync takes processor time however few writes it
// serves, so a busy store lets more of them gather. Each write still waits for its sync, and a lone writer never pauses.
func (db *DB) syncPause() time.Duration {
	if db.writers.Load() > busyWriters {
		return busySyncPause
	}
	return 0
}

// quietLogger drops Pebble's progress notes and keeps its errors. A failed sync
// stays fatal, because what the disk holds is then unknown.
type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

// Ports returns the adapters. After Close, their calls return an error.
func (db *DB) Ports() port.Ports {
	return port.Checked(port.Ports{Store: store{db}, Queues: db.broker, Blobs: blobs{db}, Feed: &db.feed})
}

// Close wakes blocked receivers, waits for other calls and releases the directory. It may be repeated.
func (db *DB) Close() error {
	db.broker.Stop(errClosed)
	db.stopExpiry()
	db.expiry.Wait()
	db.closing.Lock()
	defer db.closing.Unlock()
	if db.closed {
		return nil
	}
	db.closed = true
	return errors.Join(db.pebble.Close(), db.lock.Close())
}

// use runs do unless the DB is closed. Calls of it must not nest.
func (db *DB) use(do func() error) error {
	db.closing.RLock()
	defer db.closing.RUnlock()
	if db.closed {
		return errClosed
	}
	return do()
}

// write locks keys, and commits what fill puts into a batch unless it fails.
func (db *DB) write(keys []port.Key, fill func(batch) error) error {
	return db.use(func() error {
		defer db.locks.lock(keys)()
		db.writers.Add(1)
		defer db.writers.Add(-1)
		return db.commit(pebble.Sync, fill)
	})
}

func (db *DB) commit(durability *pebble.WriteOptions, fill func(batch) error) error {
	if db.Stuck() {
		return ErrCannotWrite
	}
	b := db.pebble.NewBatch()
	var notes batchNotes
	err := fill(batch{b, &db.feed, &notes})
	if err == nil {
		err = b.Commit(durability)
	}
	db.recent.apply(notes.written, err == nil)
	db.feed.finish(notes.reported)
	return cmp.Or(err, b.Close())
}

// get returns a copy of the value, or port.ErrNotFound.
func (db *DB) get(key []byte) ([]byte, error) {
	if value := db.recent.get(key); value != nil {
		return bytes.Clone(value), nil
	}
	value, closer, err := db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, port.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

// scan visits the keys within b. The slices last only until visit returns.
func (db *DB) scan(b bounds, visit func(key, value []byte) error) (err error) {
	iterator, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: b.from, UpperBound: b.before})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, iterator.Close()) }()
	move, next := iterator.First, iterator.Next
	if b.descending {
		move, next = iterator.Last, iterator.Prev
	}
	for visited := 0; visited < b.limit && move(); visited, move = visited+1, next {
		value, err := iterator.ValueAndErr()
		if err != nil {
			return err
		}
		if err := visit(iterator.Key(), value); err != nil {
			return err
		}
	}
	return nil
}

// batch wraps a Pebble batch, whose methods never fail unless it is indexed. Ours are not.
type batch struct {
	pebble *pebble.Batch
	feed   *feed
	*batchNotes
}

// batchNotes is what must be told to others once a batch is committed.
type batchNotes struct {
	// reported holds the numbers of the changes that the batch adds to the feed.
	reported []uint64
	written  []written
}

// set keeps value, which the caller must not change afterwards.
func (b batch) set(key, value []byte) {
	b.note(key, value)
	_ = b.pebble.Set(key, value, nil)
}

func (b batch) delete(key []byte) {
	b.note(key, nil)
	_ = b.pebble.Delete(key, nil)
}

// deleteOnce deletes a key that was set exactly once since it was last absent. Pebble then drops
// the key and its tombstone together, which keeps scans of indexes and queues fast.
func (b batch) deleteOnce(key []byte) {
	b.note(key, nil)
	_ = b.pebble.SingleDelete(key, nil)
}

func (b batch) note(key, value []byte) {
	if remembers(key) {
		b.written = append(b.written, written{string(key), value})
	}
}
