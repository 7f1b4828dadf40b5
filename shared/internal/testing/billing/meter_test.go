package billing_test

import (
	"errors"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/testing/billing"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

// The meter of the ports, which the simulation and other tests use, must agree with the wire.
func TestBothMetersFollowDynamoDBsBillingRules(t *testing.T) {
	d := mototest.New(t)
	wire := billing.Attach(&d.AWS)
	ports, usage := porttest.Meter(d.Ports())
	ctx, store := t.Context(), ports.Store

	key := func(partition string) port.Key { return port.Key{Partition: partition, Sort: "-"} }
	write := func(partition string, expect, revision port.Revision, itemBytes int, due string) port.Write {
		record := port.Record{Key: key(partition), Revision: revision}
		if due != "" {
			record.Indexes[port.IndexDue] = port.Key{Partition: "due", Sort: due}
		}
		record.Value = make([]byte, itemBytes-port.ItemBytes(record))
		return port.Write{Record: record, Expect: expect}
	}
	check := func(what string, writeUnits int, readUnits float64, err error) {
		t.Helper()
		if _, conflict := errors.AsType[*port.ConflictError](err); err != nil && !conflict {
			t.Fatalf("%s: %v", what, err)
		}
		got, other := wire.Take(), usage.Counts()
		usage.Reset()
		if got.WriteUnits != writeUnits || got.ReadUnits != readUnits || got.TotalCalls() != 1 {
			t.Errorf("%s: the wire shows %+v, want %d write and %v read units in one call", what, got, writeUnits, readUnits)
		}
		if other.WriteUnits != writeUnits || other.ReadUnits != readUnits {
			t.Errorf("%s: the ports show %+v, want %d write and %v read units", what, other, writeUnits, readUnits)
		}
	}
	check("a new item of 1 KB with an entry", 2, 0, store.Put(ctx, write("a", "", "1", 1024, "x")))
	check("a byte more, and the entry stays", 2, 0, store.Put(ctx, write("a", "1", "2", 1025, "x")))
	check("a failed condition", 2, 0, store.Put(ctx, write("a", "1", "3", 100, "y")))
	check("a smaller item whose entry moves", 4, 0, store.Put(ctx, write("a", "2", "3", 100, "y")))
	check("a transaction", 2+1+10, 0, store.Transact(ctx, []port.Write{write("b", "", "1", 100, "z"), write("c", "", "1", 4097, "")}))
	_, err := store.Get(ctx, key("c"))
	check("a read of 4 KB and a byte", 0, 2, err)
	_, err = store.GetMany(ctx, []port.Key{key("a"), key("b"), key("missing")})
	check("a batch of reads", 0, 3, err)
	_, err = store.Query(ctx, port.IndexDue, port.Span{Partition: "due", Limit: 10})
	check("a read of an index", 0, 0.5, err)
	check("a deletion with its entry", 2, 0, store.Delete(ctx, key("a"), "3"))
}
