package ratedapi_test

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/internal/testing/ratedapi"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// callAPI runs tasks that each call an API of 100 calls a minute once, on errandtest's clock.
func callAPI(t *testing.T, tasks int, limit *task.Limit) *ratedapi.API {
	w := worker.New(worker.Options{Log: slog.New(slog.DiscardHandler)})
	ratedapi.Register(w)
	service := errandtest.New(t, w)
	api := &ratedapi.API{Count: 100, Span: time.Minute, Now: service.Now}
	server := httptest.NewServer(api)
	defer server.Close()
	if limit != nil {
		if _, err := service.Client.PutLimit(t.Context(), "api", *limit); err != nil {
			t.Fatal(err)
		}
	}
	items := make([]task.BatchItem, tasks)
	for i := range items {
		items[i].Task = task.SubmitTask{
			TenantID: "acme", Namespace: "crm", Queue: "default", Program: ratedapi.Program, Data: fmt.Appendf(nil, `"%s/%d"`, server.URL, i),
		}
	}
	if _, err := service.Client.SubmitBatch(t.Context(), items); err != nil {
		t.Fatal(err)
	}
	if err := service.RunUntilIdle(t.Context()); err != nil {
		t.Fatal(err)
	}
	return api
}

func TestTwoThousandTasksUnderALimitMeetNo429(t *testing.T) {
	accepted, refused, slowness := callAPI(t, 2000, &task.Limit{Rate: &task.Rate{Count: 100, PerMS: 60_000}}).Tally()
	t.Logf("%d calls, %d refused, in %.3f times the least time", accepted, refused, slowness)
	if accepted != 2000 || refused > 0 || slowness > 1.25 {
		t.Fail()
	}
}

func TestWithoutALimitTheAPIRefusesCalls(t *testing.T) {
	if accepted, refused, _ := callAPI(t, 110, nil).Tally(); accepted != 100 || refused != 30 {
		t.Errorf("the API accepted %d calls and refused %d", accepted, refused)
	}
}
