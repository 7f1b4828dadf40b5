package pebble

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func openOnDisk(tb testing.TB, dir string) *DB {
	tb.Helper()
	db, err := Open(dir)
	must(tb, err)
	tb.Cleanup(func() { must(tb, db.Close()) })
	return db
}

func openOn(t *testing.T, files vfs.FS) *DB {
	t.Helper()
	db, err := open(directory{fs: files, path: "/"}, slog.Default())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func newRecord(partition string) port.Record {
	record := port.Record{Key: port.Key{Partition: partition, Sort: "-"}, Revision: "r1", Value: []byte("value")}
	record.Indexes[port.IndexDue] = port.Key{Partition: "due", Sort: partition}
	return record
}

var dueSpan = port.Span{Partition: "due", Limit: 1000}

func TestTheEmbeddedPortsConform(t *testing.T) {
	porttest.Run(t, func(t *testing.T) port.Ports { return openOnDisk(t, t.TempDir()).Ports() })
}

func TestASecondProcessIsToldThatTheDirectoryIsInUse(t *testing.T) {
	const variable, want = "ERRAND_TEST_LOCKED_DIRECTORY", "in use by another Errand process"
	if dir := os.Getenv(variable); dir != "" {
		t.Log(errorOf(Open(dir)))
		return
	}
	dir := t.TempDir()
	db := openOnDisk(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the same process got %v", err)
	}
	second := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), variable+"="+dir)
	if output, err := second.CombinedOutput(); err != nil || !bytes.Contains(output, []byte(want)) {
		t.Errorf("the second process ended with %v and wrote %s", err, output)
	}
	must(t, db.Close())
	openOnDisk(t, dir)
}

func TestADirectoryThatCannotBeReadIsRefusedAndLeftAlone(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{formatFile, "2\n", "format version 2"},
		{formatFile, "one", "not a format version"},
		{storeFolder, "someone else's", "not Errand's"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), fileMode))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s holding %q: error %v, want one with %q", c.file, c.content, err, c.want)
		}
		entries, _ := os.ReadDir(dir)
		if content, _ := os.ReadFile(filepath.Join(dir, c.file)); len(entries) != 1 || string(content) != c.content {
			t.Errorf("the directory now holds %v, and %s holds %q", entries, c.file, content)
		}
	}
}

func TestANewDirectoryHasFormatOneAndIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	db := openOnDisk(t, dir)
	must(t, db.Ports().Blobs.Put(t.Context(), "large", make([]byte, maxInlineBytes+1)))
	must(t, db.pebble.Flush())
	must(t, db.Close())
	if content, err := os.ReadFile(filepath.Join(dir, formatFile)); string(content) != "1\n" {
		t.Errorf("format %q and error %v", content, err)
	}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&^folderMode != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestCallsDuringAndAfterCloseReturnAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, ctx, record := openOn(t, vfs.NewMem()), t.Context(), newRecord("a")
		p, blocked := db.Ports(), make(chan error)
		go func() { blocked <- errorOf(p.Queues.Receive(ctx, "q", 1, port.MaxReceiveWait)) }()
		synctest.Wait()
		must(t, db.Close())
		for i, err := range []error{
			<-blocked,
			errorOf(p.Store.Get(ctx, record.Key)),
			p.Store.Put(ctx, port.Write{Record: record}),
			p.Store.Delete(ctx, record.Key, record.Revision),
			errorOf(p.Store.Range(ctx, dueSpan)),
			errorOf(p.Store.Query(ctx, port.IndexDue, dueSpan)),
			p.Queues.Send(ctx, "q", port.Message{Body: []byte("x")}),
			errorOf(p.Queues.Receive(ctx, "q", 1, 0)),
			p.Queues.Delete(ctx, "q", "1@1"),
			errorOf(p.Queues.Depths(ctx)),
			p.Blobs.Put(ctx, "a", nil),
			errorOf(p.Blobs.Get(ctx, "a")),
			p.Blobs.Delete(ctx, "a"),
			p.Blobs.DeleteFolder(ctx, "a/"),
		} {
			if !errors.Is(err, errClosed) {
				t.Errorf("call %d: error %v", i, err)
			}
		}
	})
}
