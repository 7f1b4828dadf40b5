package pebble

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/errand/errand/shared/internal/store/port"
)

func followsTasks(key port.Key) bool { return strings.HasPrefix(key.Partition, "task") }

func wantChanges(t *testing.T, feed port.Feed, want string) {
	t.Helper()
	changes, err := feed.Read(t.Context(), 100)
	must(t, err)
	var got []string
	for _, c := range changes.Items {
		got = append(got, fmt.Sprintf("%s %s:%s>%s", c.Sequence, c.New.Key.Partition, c.Old.Value, c.New.Value))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the feed has %q, want %q", got, want)
	}
}

func TestTheFeedHasEveryAcknowledgedChangeAfterAPowerCut(t *testing.T) {
	ctx, disk := t.Context(), vfs.NewCrashableMem()
	p := openOn(t, disk).Ports()
	cutPower := func() {
		disk = disk.CrashClone(vfs.CrashCloneCfg{})
		p = openOn(t, disk).Ports()
		must(t, p.Feed.Start(followsTasks))
	}
	record := newRecord("task1")
	must(t, p.Store.Transact(ctx, []port.Write{{Record: record}, {Record: newRecord("other")}}))
	must(t, p.Feed.Start(followsTasks))
	record.Revision, record.Value = "r2", []byte("second")
	must(t, p.Store.Put(ctx, port.Write{Record: record, Expect: "r1"}))
	if p.Store.Transact(ctx, []port.Write{{Record: newRecord("task2")}, {Record: record, Expect: "r1"}}) == nil {
		t.Fatal("a stale write was taken")
	}
	cutPower()
	wantChanges(t, p.Feed, "1 task1:>value, 2 task1:value>second")

	must(t, p.Feed.Drop(ctx))
	must(t, p.Store.Delete(ctx, newRecord("other").Key, "r1")) // This syncs the drop too.
	cutPower()
	record.Revision = "r3"
	must(t, p.Store.Put(ctx, port.Write{Record: record, Expect: "r2", Quiet: true}))
	must(t, p.Store.Delete(ctx, record.Key, "r3"))
	wantChanges(t, p.Feed, "3 task1:second>")
}

func TestTheFeedShowsNoChangeBeforeItIsSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stalled atomic.Bool
		resume := make(chan struct{})
		p := openOn(t, withSyncHook(func() {
			if stalled.Load() {
				<-resume
			}
		})).Ports()
		must(t, p.Feed.Start(followsTasks))
		stalled.Store(true)
		written := make(chan error)
		go func() { written <- p.Store.Put(t.Context(), port.Write{Record: newRecord("task1")}) }()
		synctest.Wait()
		wantChanges(t, p.Feed, "")
		close(resume)
		must(t, <-written)
		wantChanges(t, p.Feed, "1 task1:>value")
	})
}
