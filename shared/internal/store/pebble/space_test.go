package pebble

import (
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/errand/errand/shared/internal/store/port"
)

// fillingFS refuses to create and write files while it is full.
type fillingFS struct {
	vfs.FS
	full atomic.Bool
}

func newFillingFS() *fillingFS {
	files := &fillingFS{}
	files.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if files.full.Load() && (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite) {
			return syscall.ENOSPC
		}
		return nil
	}))
	return files
}

func (f *fillingFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if f.full.Load() {
		return vfs.DiskUsage{}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 30}, nil
}

func TestAFullDiskIsReportedOnceAndWritingGoesOnWhenThereIsSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		files, ctx := newFillingFS(), t.Context()
		db, err := open(directory{fs: files, path: "/"}, slog.New(slog.NewTextHandler(&log, nil)))
		must(t, err)
		store := db.Ports().Store
		put := func(name string) error { return store.Put(ctx, port.Write{Record: newRecord(name)}) }
		must(t, put("before"))

		files.full.Store(true)
		stuck := make(chan error)
		go func() { stuck <- db.Ports().Blobs.Put(ctx, "folder/blob", []byte("bytes")) }()
		time.Sleep(time.Minute)
		if err := put("refused"); !db.Stuck() || !errors.Is(err, ErrCannotWrite) {
			t.Errorf("a write to a full disk gave %v", err)
		}
		must(t, errorOf(store.Get(ctx, newRecord("before").Key)))

		files.full.Store(false)
		must(t, <-stuck)
		must(t, put("after"))
		must(t, db.Close())
		if strings.Count(log.String(), "the disk is full") != 1 {
			t.Errorf("the log has %q", &log)
		}
	})
}
