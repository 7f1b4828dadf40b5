package pebble

import (
	"bytes"
	"context"
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/port"
)

// BenchmarkTasks makes the calls of whole tasks, four synced writes each, from
// 32 writers. With -benchtime 100000x it leaves that many stored.
func BenchmarkTasks(b *testing.B) {
	p := openOnDisk(b, b.TempDir()).Ports()
	var begun atomic.Int64
	var writers errgroup.Group
	b.ResetTimer()
	for range 32 {
		writers.Go(func() (err error) {
			for err == nil && begun.Add(1) <= int64(b.N) {
				err = liveOneTask(b.Context(), p)
			}
			return err
		})
	}
	must(b, writers.Wait())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}

func liveOneTask(ctx context.Context, p port.Ports) error {
	id := rand.Text()
	record := port.Record{Key: port.Key{Partition: id, Sort: "-"}, Value: make([]byte, 700)}
	_, _ = rand.Read(record.Value[:200]) // Never fails. Ids and hashes do not compress.
	record.Indexes[port.IndexList] = port.Key{Partition: "list" + id[:1], Sort: time.Now().Format(time.StampMicro) + id}
	step := func(revision port.Revision, due port.Key) error {
		expect := record.Revision
		record.Revision, record.Indexes[port.IndexDue] = revision, due
		return p.Store.Put(ctx, port.Write{Record: record, Expect: expect})
	}
	for _, call := range []func() error{
		func() error { return step("submitted", port.Key{Partition: id[:1], Sort: id}) },
		func() error { return p.Queues.Send(ctx, "q", port.Message{Body: bytes.Repeat([]byte(id), 15)}) },
		func() error {
			deliveries, err := p.Queues.Receive(ctx, "q", 1, 0)
			if err := exactlyOne(deliveries, err); err != nil {
				return err
			}
			return p.Queues.Delete(ctx, "q", deliveries[0].Receipt)
		},
		func() error { return errorOf(p.Store.Get(ctx, record.Key)) },
		func() error { return step("claimed", port.Key{Partition: "L" + id[:1], Sort: id}) },
		func() error {
			record.TTL = time.Now().Add(time.Hour).Truncate(time.Second)
			return step("settled", port.Key{})
		},
	} {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}
