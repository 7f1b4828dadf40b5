package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// idlePipeline is one that no worker runs.
func idlePipeline(t *testing.T) (*errandtest.Service, string) {
	t.Helper()
	service := errandtest.New(t)
	manifest, err := examples.AccountMonitor().Descriptor.ToManifestJSON()
	if err != nil {
		t.Fatal(err)
	}
	p, created, err := service.Client.CreatePipeline(t.Context(),
		process.CreatePipeline{TenantID: "t", Namespace: "n", Queue: "default", Manifest: manifest})
	if err != nil || !created {
		t.Fatalf("created is %v, %v", created, err)
	}
	return service, p.PipelineID
}

func paymentsAt(timesUS ...int) process.Batch {
	batch := process.Batch{LatenessUS: new(int64(0))}
	for _, us := range timesUS {
		batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"account":"a","amount":1,"ts":%d}`, us))
	}
	return batch
}

func TestABatchWhoseReplyIsLostIsAddedOnce(t *testing.T) {
	service, id := idlePipeline(t)
	target, _ := url.Parse(service.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var replies atomic.Int32
	proxy.ModifyResponse = func(r *http.Response) error {
		if replies.Add(1) == 1 {
			r.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	gateway := httptest.NewServer(proxy)
	defer gateway.Close()
	c, err := client.New(client.Options{URL: gateway.URL})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct {
		sequence uint64
		repeated bool
	}{{1, true}, {2, false}} {
		got, err := c.SendBatch(t.Context(), id, paymentsAt(5), client.SendOptions{})
		if err != nil || got.Sequence != want.sequence || got.Repeated != want.repeated {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestALateRowRefusesItsBatchUnlessItMayBeDropped(t *testing.T) {
	service, id := idlePipeline(t)
	if _, err := service.Client.SendBatch(t.Context(), id, paymentsAt(5, 4), client.SendOptions{}); !errors.Is(err, task.ErrLateRow) {
		t.Errorf("got %v", err)
	}
	receipt, err := service.Client.SendBatch(t.Context(), id, paymentsAt(5, 4), client.SendOptions{DropLate: true})
	if err != nil || receipt.Sequence != 1 || fmt.Sprint(receipt.Dropped) != "[1]" {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestTextThatIsNoPipelinesIDReachesNoRoute(t *testing.T) {
	service, id := idlePipeline(t)
	if err := service.Client.DeletePipeline(t.Context(), id+"#"); !errors.Is(err, task.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestACheckedRowHasItsKeyAndItsTime(t *testing.T) {
	checker, err := client.NewRowChecker(examples.AccountMonitor().Descriptor)
	if err != nil {
		t.Fatal(err)
	}
	row, err := checker.Check(json.RawMessage(`{"ts":"1970-01-01T00:00:01Z","amount":2,"account":"a"}`))
	if err != nil || string(row.Row) != `{"account":"a","amount":2,"ts":1000000}` ||
		string(row.Key) != `{"account":"a"}` || row.EventTimeUS != 1e6 {
		t.Errorf("got %s, %s, %d, %v", row.Row, row.Key, row.EventTimeUS, err)
	}
}
