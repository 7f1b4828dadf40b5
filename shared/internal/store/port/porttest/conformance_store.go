package porttest

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/port"
)

var storeScenarios = []scenario{
	{"a record comes back as it was written", recordRoundTrips},
	{"the store shares no memory with its callers", recordsAreCopied},
	{"a put needs the current revision", putIsConditional},
	{"a delete needs the current revision unless the record is gone", deleteIsConditional},
	{"concurrent writers lose no update", noUpdateIsLost},
	{"a transaction writes everything or nothing", transactionIsAtomic},
	{"many records line up with their keys", getManyLinesUp},
	{"keys and items are accepted up to their limits", itemLimits},
	{"transactions are accepted up to their limits", transactionLimits},
	{"an ended context writes nothing", endedContextWritesNothing},
}

func recordRoundTrips(t *testing.T, p port.Ports) {
	full := record(key("tenant#é/\x00", "\U0010FFFF \"sort\""), "r1")
	full.Value = []byte{0, 0xFF, 0xFE, '\n'}
	full.TTL = time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC)
	for index := range port.IndexCount {
		full.Indexes[index] = key(fmt.Sprint("partition", index), fmt.Sprint("sort", index))
	}
	bare := port.Record{Key: key("bare", "-"), Revision: "r1"}
	wantMissing(t, p, full.Key)
	create(t, p, full, bare)
	wantStored(t, p, full)
	wantStored(t, p, bare)

	stripped := record(full.Key, "r2")
	must(t, p.Store.Put(t.Context(), port.Write{Record: stripped, Expect: "r1"}))
	wantStored(t, p, stripped)
}

func recordsAreCopied(t *testing.T, p port.Ports) {
	written := record(key("a", "-"), "r1")
	create(t, p, written)
	clear(written.Value)
	read, err := p.Store.Get(t.Context(), written.Key)
	must(t, err)
	clear(read.Value)
	wantStored(t, p, record(written.Key, "r1"))
}

func putIsConditional(t *testing.T, p port.Ports) {
	k := key("a", "-")
	first, second := record(k, "r1"), record(k, "r2")
	first.Indexes[port.IndexDue] = key("due", "1")
	wantConflict(t, p.Store.Put(t.Context(), port.Write{Record: first, Expect: "r0"}), port.Record{Key: k})
	create(t, p, first)
	wantConflict(t, p.Store.Put(t.Context(), port.Write{Record: second}), first)
	wantConflict(t, p.Store.Put(t.Context(), port.Write{Record: second, Expect: "r0"}), first)
	must(t, p.Store.Put(t.Context(), port.Write{Record: second, Expect: "r1"}))
	wantStored(t, p, second)
}

func deleteIsConditional(t *testing.T, p port.Ports) {
	r := record(key("a", "-"), "r1")
	create(t, p, r)
	wantConflict(t, p.Store.Delete(t.Context(), r.Key, "r0"), r)
	wantConflict(t, p.Store.Delete(t.Context(), r.Key, port.Absent), r)
	must(t, p.Store.Delete(t.Context(), r.Key, "r1"))
	wantMissing(t, p, r.Key)
	must(t, p.Store.Delete(t.Context(), r.Key, "r1"))
	must(t, p.Store.Delete(t.Context(), r.Key, port.Absent))
	create(t, p, r)
}

func noUpdateIsLost(t *testing.T, p port.Ports) {
	const writers, rounds = 6, 4
	k := key("counter", "-")
	var group errgroup.Group
	for writer := range writers {
		group.Go(func() error {
			var current port.Record
			for round := 0; round < rounds; {
				next := port.Record{Key: k, Revision: port.Revision(fmt.Sprint(writer, "/", round)), Value: make([]byte, len(current.Value)+1)}
				err := p.Store.Put(t.Context(), port.Write{Record: next, Expect: current.Revision})
				if conflict, ok := errors.AsType[*port.ConflictError](err); ok {
					current = conflict.Current
					continue
				}
				if err != nil {
					return err
				}
				current, round = next, round+1
			}
			return nil
		})
	}
	must(t, group.Wait())
	counter, err := p.Store.Get(t.Context(), k)
	must(t, err)
	if len(counter.Value) != writers*rounds {
		t.Errorf("%d updates, want %d", len(counter.Value), writers*rounds)
	}
}

func transactionIsAtomic(t *testing.T, p port.Ports) {
	a, b, c := key("a", "-"), key("b", "-"), key("c", "-")
	create(t, p, record(b, "b1"))
	writes := []port.Write{{Record: record(a, "a1")}, {Record: record(b, "b2"), Expect: "b0"}, {Record: record(c, "c1"), Expect: "c0"}}
	wantConflict(t, p.Store.Transact(t.Context(), writes), record(b, "b1"))
	writes[1].Expect = "b1"
	wantConflict(t, p.Store.Transact(t.Context(), writes), port.Record{Key: c})
	wantMissing(t, p, a)
	wantStored(t, p, record(b, "b1"))

	writes[2].Expect = port.Absent
	must(t, p.Store.Transact(t.Context(), writes))
	for _, write := range writes {
		wantStored(t, p, write.Record)
	}
}

func getManyLinesUp(t *testing.T, p port.Ports) {
	const count, storedEvery = 230, 23 // more keys than two of DynamoDB's batches
	keys, want := make([]port.Key, count), make([]port.Record, count)
	for i := range keys {
		keys[i] = key(strconv.Itoa(i%7), strconv.Itoa(count-i))
		want[i].Key = keys[i]
		if i%storedEvery == storedEvery-1 {
			want[i] = record(keys[i], port.Revision(strconv.Itoa(i)))
			create(t, p, want[i])
		}
	}
	for _, n := range []int{0, 1, count} {
		got, err := p.Store.GetMany(t.Context(), keys[:n])
		if err != nil || len(got) != n {
			t.Fatalf("%d records and error %v for %d keys", len(got), err, n)
		}
		for i := range got {
			wantRecord(t, got[i], want[i])
		}
	}
	wantError(t, "a repeated key", errorOf(p.Store.GetMany(t.Context(), []port.Key{keys[0], keys[0]})), port.ErrRefused)
}

func sized(k port.Key, itemBytes int) port.Record {
	r := port.Record{Key: k, Revision: "r1"}
	r.Value = make([]byte, itemBytes-port.ItemBytes(r))
	return r
}

func itemLimits(t *testing.T, p port.Ports) {
	longest := record(key(text(port.MaxPartitionBytes), text(port.MaxSortBytes)), "r1")
	longest.Indexes[port.IndexList] = longest.Key
	largest := sized(key("large", "-"), 300_000) // moto counts a value as base64, so it refuses much more
	create(t, p, longest, largest)
	wantStored(t, p, longest)
	wantStored(t, p, largest)

	k := key("refused", "-")
	for name, r := range map[string]port.Record{
		"an item one byte too large": sized(k, port.MaxItemBytes+1),
		"a long partition key":       record(key(text(port.MaxPartitionBytes+1), "-"), "r1"),
		"a long sort key":            record(key("a", text(port.MaxSortBytes+1)), "r1"),
		"an empty partition key":     record(key("", "-"), "r1"),
		"an empty sort key":          record(key("a", ""), "r1"),
		"a key that is not UTF-8":    record(key("\xff", "-"), "r1"),
		"no revision":                record(k, port.Absent),
		"half an index key":          {Key: k, Revision: "r1", Indexes: [port.IndexCount]port.Key{key("due", "")}},
		"a TTL of 1970":              {Key: k, Revision: "r1", TTL: time.Unix(0, 0)},
	} {
		wantError(t, name, p.Store.Put(t.Context(), port.Write{Record: r}), port.ErrRefused)
	}
	wantMissing(t, p, k)
}

func transactionLimits(t *testing.T, p port.Ports) {
	writes := func(partition string, count, itemBytes int) []port.Write {
		all := make([]port.Write, count)
		for i := range all {
			all[i].Record = sized(key(partition, strconv.Itoa(i)), itemBytes)
		}
		return all
	}
	const small, large, largeCount = 64, port.MaxTransactBytes / 16, 16
	must(t, p.Store.Transact(t.Context(), writes("most", port.MaxTransactWrites, small)))
	must(t, p.Store.Transact(t.Context(), writes("largest", largeCount, large)))
	for name, refused := range map[string][]port.Write{
		"no writes":         nil,
		"too many writes":   writes("refused", port.MaxTransactWrites+1, small),
		"too many bytes":    writes("refused", largeCount, large+1),
		"one key twice":     append(writes("refused", 1, small), writes("refused", 1, small)...),
		"an oversized item": writes("refused", 1, port.MaxItemBytes+1),
	} {
		wantError(t, name, p.Store.Transact(t.Context(), refused), port.ErrRefused)
	}
	wantMissing(t, p, key("refused", "0"))
}

func endedContextWritesNothing(t *testing.T, p port.Ports) {
	ctx, r := endedContext(t), record(key("a", "-"), "r1")
	wantError(t, "put", p.Store.Put(ctx, port.Write{Record: r}), ctx.Err())
	wantMissing(t, p, r.Key)
}
