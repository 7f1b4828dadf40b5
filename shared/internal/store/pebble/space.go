package pebble

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// minFreeBytes is how much must be free on a full disk before writing goes on.
	minFreeBytes    = 4 << 20
	spaceCheckPause = time.Second
)

// ErrCannotWrite is the error of a write that was refused because an earlier one is stuck.
var ErrCannotWrite = errors.New("the data directory's disk is full or failing")

// diskWatch pauses writing while the disk is full. Left to itself, Pebble would
// end the process or retry in a busy loop, depending on which file met the error.
type diskWatch struct {
	dir directory
	log *slog.Logger
	// waiting counts the goroutines that wait for the disk.
	waiting atomic.Int32
}

// awaitSpace is the callback of vfs.OnDiskFull, which blocks all writes to files
// until it returns, and then repeats the one that failed.
func (w *diskWatch) awaitSpace() {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	w.log.Error("the disk is full, so nothing can be stored; free some space and the service goes on", "data", w.dir.path)
	var usage vfs.DiskUsage
	for err := error(nil); err == nil && usage.AvailBytes < minFreeBytes; {
		time.Sleep(spaceCheckPause)
		usage, err = w.dir.fs.GetDiskUsage(w.dir.path)
	}
	w.log.Info("the disk has space again", "data", w.dir.path)
}

// backgroundError reports any other failure of a flush or a compaction, such as a quota, and delays Pebble's next try.
func (w *diskWatch) backgroundError(err error) {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	w.log.Error("writing to the disk failed, and will be tried again", "data", w.dir.path, "error", err)
	time.Sleep(spaceCheckPause)
}

// Stuck reports whether writing has paused because the disk is full or failing. New writes then
// fail with ErrCannotWrite, while those under way, and Close, wait until the disk recovers.
func (db *DB) Stuck() bool { return db.disk.waiting.Load() > 0 }
