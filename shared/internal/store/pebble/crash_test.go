package pebble

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/errand/errand/shared/internal/store/port"
)

func TestAPowerCutLosesNothingThatWasAcknowledged(t *testing.T) {
	ctx, record, large := t.Context(), newRecord("a"), make([]byte, maxInlineBytes+1)
	for name, c := range map[string]struct{ write, read func(port.Ports) error }{
		"a record": {
			func(p port.Ports) error { return p.Store.Put(ctx, port.Write{Record: record}) },
			func(p port.Ports) error { return errorOf(p.Store.Get(ctx, record.Key)) },
		},
		"an index entry": {
			func(p port.Ports) error { return p.Store.Transact(ctx, []port.Write{{Record: record}}) },
			func(p port.Ports) error { return exactlyOne(p.Store.Query(ctx, port.IndexDue, dueSpan)) },
		},
		"a message in flight, once a record has been written after it": {
			func(p port.Ports) error {
				return errors.Join(p.Queues.Send(ctx, "q", port.Message{Body: []byte("x")}), exactlyOne(p.Queues.Receive(ctx, "q", 1, 0)),
					p.Store.Put(ctx, port.Write{Record: record}))
			},
			func(p port.Ports) error { return exactlyOne(p.Queues.Receive(ctx, "q", 1, 0)) },
		},
		"a small blob": {
			func(p port.Ports) error { return p.Blobs.Put(ctx, "a", []byte("x")) },
			func(p port.Ports) error { return errorOf(p.Blobs.Get(ctx, "a")) },
		},
		"a large blob": {
			func(p port.Ports) error { return p.Blobs.Put(ctx, "a", large) },
			func(p port.Ports) error {
				value, err := p.Blobs.Get(ctx, "a")
				if err == nil && len(value) != len(large) {
					return fmt.Errorf("it has %d bytes", len(value))
				}
				return err
			},
		},
	} {
		disk := vfs.NewCrashableMem()
		must(t, c.write(openOn(t, disk).Ports()))
		// The clone has only what was synced.
		if err := c.read(openOn(t, disk.CrashClone(vfs.CrashCloneCfg{})).Ports()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func exactlyOne[T any](found []T, err error) error {
	if err == nil && len(found) != 1 {
		return fmt.Errorf("found %d", len(found))
	}
	return err
}

// withSyncHook calls hook before each sync of Pebble's log.
func withSyncHook(hook func()) vfs.FS {
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log") {
			hook()
		}
		return nil
	}))
}

func TestWritersShareASyncAndNoReaderSeesAWriteBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers = 32
		var syncs, returned atomic.Int64
		var stalled atomic.Bool
		resume := make(chan struct{})
		store := openOn(t, withSyncHook(func() {
			if stalled.Load() {
				syncs.Add(1)
				<-resume
			}
		})).Ports().Store
		stalled.Store(true)

		var calls sync.WaitGroup
		start := func(call func(ctx context.Context) error) {
			calls.Go(func() {
				if err := call(t.Context()); err != nil {
					t.Error(err)
				}
				returned.Add(1)
			})
			synctest.Wait()
		}
		for i := range writers {
			start(func(ctx context.Context) error { return store.Put(ctx, port.Write{Record: newRecord(fmt.Sprint(i))}) })
		}
		start(func(ctx context.Context) error { return errorOf(store.Get(ctx, newRecord("0").Key)) })
		start(func(ctx context.Context) error {
			return exactlyOne(store.Range(ctx, port.Span{Partition: "0", Limit: 1}))
		})
		start(func(ctx context.Context) error { return errorOf(store.Query(ctx, port.IndexDue, dueSpan)) })
		if returned.Load() != 0 {
			t.Errorf("%d calls returned before the sync", returned.Load())
		}
		close(resume)
		calls.Wait()
		if syncs.Load() != 2 {
			t.Errorf("%d syncs, want one for the first writer and one for the rest", syncs.Load())
		}
	})
}

func TestARecordIsDroppedAfterItsTTLUnlessItWasRenewed(t *testing.T) {
	db, ctx, now := openOn(t, vfs.NewMem()), t.Context(), time.Unix(2e9, 0)
	store, old, renewed := db.Ports().Store, newRecord("old"), newRecord("renewed")
	old.TTL, renewed.TTL = now.Add(-time.Second), now.Add(-time.Second)
	must(t, store.Transact(ctx, []port.Write{{Record: old}, {Record: renewed}}))
	renewed.TTL = now.Add(time.Second)
	must(t, store.Put(ctx, port.Write{Record: renewed, Expect: renewed.Revision}))
	must(t, db.expire(ctx, now))
	if err := errorOf(store.Get(ctx, old.Key)); !errors.Is(err, port.ErrNotFound) {
		t.Errorf("the old record: error %v", err)
	}
	must(t, errorOf(store.Get(ctx, renewed.Key)))
	must(t, exactlyOne(store.Query(ctx, port.IndexDue, dueSpan)))
}
