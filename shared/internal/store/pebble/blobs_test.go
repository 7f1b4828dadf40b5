package pebble

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

func TestReplacedCheckpointsTakeNoRoomOnTheDisk(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(dir)
	must(t, err)
	for i := range 20 {
		must(t, db.Ports().Blobs.Put(t.Context(), "task/"+strconv.Itoa(i), make([]byte, 60_000)))
		must(t, db.Ports().Blobs.Delete(t.Context(), "task/"+strconv.Itoa(i-1)))
	}
	must(t, db.Close())
	var size int64
	must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	if size > 200_000 {
		t.Errorf("the directory holds %d bytes", size)
	}
}

func TestALargeBlobThatAnEarlierReleaseKeptInPebbleIsNotMoved(t *testing.T) {
	dir, value := t.TempDir(), bytes.Repeat([]byte("x"), 60_000)
	db, err := Open(dir)
	must(t, err)
	defer db.Close()
	must(t, db.pebble.Set(blobKey("old"), append([]byte{placedInline}, value...), pebble.Sync))
	must(t, db.Ports().Blobs.Put(t.Context(), "old", value))
	must(t, os.RemoveAll(filepath.Join(dir, blobFolder)))
	if got, err := db.Ports().Blobs.Get(t.Context(), "old"); err != nil || !bytes.Equal(got, value) {
		t.Errorf("got %d bytes and the error %v", len(got), err)
	}
}
