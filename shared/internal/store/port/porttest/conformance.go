package porttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

// The queues that the suite uses.
const (
	queueA = "default"
	queueB = "other"
)

type scenario struct {
	name string
	run  func(t *testing.T, p port.Ports)
}

// Run checks that adapters keep the ports' contracts. Each call of open must
// return empty ports on the real clock, with the queues "default" and "other"
// and with indexes that do not lag.
func Run(t *testing.T, open func(t *testing.T) port.Ports) {
	for _, scenarios := range [][]scenario{storeScenarios, spanScenarios, queueScenarios, blobScenarios} {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				s.run(t, open(t))
			})
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: error %v, want %v", what, got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func endedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func text(size int) string { return strings.Repeat("x", size) }

func key(partition, sort string) port.Key { return port.Key{Partition: partition, Sort: sort} }

func record(k port.Key, revision port.Revision) port.Record {
	return port.Record{Key: k, Revision: revision, Value: []byte("value of " + revision)}
}

func create(t *testing.T, p port.Ports, records ...port.Record) {
	t.Helper()
	for _, r := range records {
		must(t, p.Store.Put(t.Context(), port.Write{Record: r}))
	}
}

func wantRecord(t *testing.T, got, want port.Record) {
	t.Helper()
	if got.Key != want.Key || got.Revision != want.Revision || !bytes.Equal(got.Value, want.Value) ||
		got.Indexes != want.Indexes || !got.TTL.Equal(want.TTL) {
		t.Errorf("record\n%s\nwant\n%s", describe(got), describe(want))
	}
}

func describe(r port.Record) string {
	return fmt.Sprintf("%.40q at %q, %d bytes %.40q, indexes %.40q, TTL %v", r.Key, r.Revision, len(r.Value), r.Value, r.Indexes, r.TTL)
}

func wantStored(t *testing.T, p port.Ports, want port.Record) {
	t.Helper()
	got, err := p.Store.Get(t.Context(), want.Key)
	must(t, err)
	wantRecord(t, got, want)
}

func wantMissing(t *testing.T, p port.Ports, k port.Key) {
	t.Helper()
	wantError(t, "get", errorOf(p.Store.Get(t.Context(), k)), port.ErrNotFound)
}

func wantConflict(t *testing.T, err error, current port.Record) {
	t.Helper()
	conflict, ok := errors.AsType[*port.ConflictError](err)
	if !ok {
		t.Fatalf("error %v, want a conflict", err)
	}
	wantRecord(t, conflict.Current, current)
}
