package mototest_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADumpShowsTheStoredFormatAndLoadsIntoAnotherDeployment(t *testing.T) {
	const line = `{"p1":{"S":"list"},"pk":{"S":"a"},"r":{"S":"r1"},"s1":{"S":"1"},"sk":{"S":"-"},"v":{"B":"AP8="},"x":{"N":"2000000000"}}`
	record := port.Record{Key: port.Key{Partition: "a", Sort: "-"}, Revision: "r1", Value: []byte{0, 0xFF}, TTL: time.Unix(2e9, 0)}
	record.Indexes[port.IndexList] = port.Key{Partition: "list", Sort: "1"}
	ctx, from, to, dir, emptyDir := t.Context(), mototest.New(t), mototest.New(t), t.TempDir(), t.TempDir()
	must(t, from.Dump(ctx, emptyDir))
	must(t, to.Load(ctx, emptyDir))

	must(t, from.Ports().Store.Put(ctx, port.Write{Record: record}))
	must(t, from.Ports().Blobs.Put(ctx, "tasks/a/data", []byte("blob")))
	must(t, from.Dump(ctx, dir))
	if table, err := os.ReadFile(filepath.Join(dir, "table.jsonl")); string(table) != line+"\n" {
		t.Errorf("the table's file holds %s (error %v), want %s", table, err, line)
	}
	must(t, to.Load(ctx, dir))
	if got, err := to.Ports().Store.Get(ctx, record.Key); !reflect.DeepEqual(got, record) {
		t.Errorf("record %+v and error %v, want %+v", got, err, record)
	}
	if got, err := to.Ports().Blobs.Get(ctx, "tasks/a/data"); string(got) != "blob" {
		t.Errorf("blob %q and error %v", got, err)
	}
}
