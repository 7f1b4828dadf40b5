package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

// sweepOnce invokes the sweeper with 55 seconds, and returns the one line that it wrote.
func sweepOnce(t *testing.T, b *durable.Backend) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 55*time.Second)
	defer cancel()
	var log bytes.Buffer
	_, err := sweeper{backend: b, pipelines: pipelines.New(b), table: "table", metrics: &log}.Invoke(ctx, []byte("{}"))
	must(t, err)
	if bytes.IndexByte(log.Bytes(), '\n') != log.Len()-1 {
		t.Errorf("the log is not one line: %s", &log)
	}
	return log.Bytes()
}

func TestASweepReportsItsMetricsInTheEmbeddedFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := durable.New(durable.Config{Ports: memory.New(time.Now)})
		table := durable.Register(b, durable.Kind[int]{
			Names:      []string{"lease"},
			Place:      func(*int) durable.Placement { return durable.Placement{Due: time.Now().Add(-90 * time.Second)} },
			OnDeadline: func(context.Context, durable.Stored[int]) (bool, error) { return true, nil },
		})
		for i, kind := range []string{"lease", "lease", "bad"} {
			_, err := table.Create(t.Context(), durable.KeyOf(kind, fmt.Sprint(i)), &i)
			must(t, err)
		}
		got := sweepOnce(t, b)
		const want = `{"_aws":{"Timestamp":946684800000,"CloudWatchMetrics":[{"Namespace":"Errand","Dimensions":[["Table"]],"Metrics":[` +
			`{"Name":"Sweeps","Unit":"Count"},{"Name":"OverdueSeconds","Unit":"Seconds"},` +
			`{"Name":"SweepErrors","Unit":"Count"},{"Name":"LeasesExpired","Unit":"Count"}]}]},` +
			`"Table":"table","Sweeps":1,"SweepErrors":1,"LeasesExpired":2,"OverdueSeconds":90,"Visited":3,"Complete":true}` + "\n"
		if string(got) != want {
			t.Errorf("line\n%swant\n%s", got, want)
		}
	})
}

func TestASweepOfASilentTableStopsBeforeItsTimeoutAndReportsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := porttest.Intercept(memory.New(time.Now), func(ctx context.Context, _ porttest.Call, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		})
		start := time.Now()
		var line sweepLine
		must(t, json.Unmarshal(sweepOnce(t, durable.New(durable.Config{Ports: silent})), &line))
		if took := time.Since(start); took != 50*time.Second || line.Complete || line.SweepErrors != 1 {
			t.Errorf("after %v: %+v", took, line)
		}
	})
}

func TestASweepStoresTheFormatAndARollbackDoesNotLowerIt(t *testing.T) {
	ports := memory.New(time.Now)
	for _, c := range []struct {
		deployed int
		want     error
	}{{1, task.ErrFormatTooOld}, {2, nil}, {1, nil}} {
		sweepOnce(t, durable.New(durable.Config{Ports: ports, Format: c.deployed}))
		if err := durable.New(durable.Config{Ports: ports}).RequireFormat(t.Context(), 2, "steps"); !errors.Is(err, c.want) {
			t.Errorf("after a sweep at format %d, got %v, want %v", c.deployed, err, c.want)
		}
	}
}
