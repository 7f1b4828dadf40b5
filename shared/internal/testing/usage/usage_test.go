package usage

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

// text is a JSON string of exactly size bytes. They are random letters and digits, which compress by only a quarter.
func text(size int) string {
	random := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	return `"` + base64.StdEncoding.EncodeToString(random)[:size-len(`""`)] + `"`
}

func runOne(d *deployment, s task.SubmitTask) (id string) {
	id = d.submit(s, http.StatusCreated)
	d.work(1)
	return id
}

func runBatch(d *deployment, n int) {
	var batch struct {
		Items []task.BatchItem `json:"items"`
	}
	for i := range n {
		batch.Items = append(batch.Items, task.BatchItem{Task: submission(`{"invoice":` + strconv.Itoa(i) + "}")})
	}
	d.request(http.MethodPost, "/v1/tasks/batch", encode(d.tb, batch), http.StatusOK)
	d.work(n)
}

func withData(size int) func(*deployment) {
	return func(d *deployment) {
		d.handler = func(context.Context, *executor.Attempt) task.Outcome { return succeeded }
		runOne(d, submission(text(size)))
	}
}

// lives each carry one task to its success.
var lives = map[string]func(*deployment){
	"task": func(d *deployment) { runOne(d, small) },
	"correlation_key": func(d *deployment) {
		keyed := small
		keyed.CorrelationKey = new("customer-42")
		runOne(d, keyed)
	},
	"data_1KB":  withData(1000),
	"data_4KB":  withData(4000),
	"data_10KB": withData(10_000),
	"data_1MiB": withData(task.MaxDataBytes),
	"result_10KB": func(d *deployment) {
		d.handler = func(context.Context, *executor.Attempt) task.Outcome {
			return task.Outcome{Kind: task.OutcomeSucceeded, Result: []byte(text(10_000))}
		}
		runOne(d, small)
	},
	"beat":         func(d *deployment) { runFor(d, window/4, succeeded, d.submit(small, http.StatusCreated)) },
	"running_4min": func(d *deployment) { runFor(d, 4*time.Minute, succeeded, d.submit(small, http.StatusCreated)) },
	"backlog": func(d *deployment) {
		d.submit(small, http.StatusCreated)
		d.advance(time.Minute)
		d.sweep(durable.ClassRest)
		d.work(2)
	},
	"retry": func(d *deployment) {
		d.handler = func(context.Context, *executor.Attempt) task.Outcome {
			return task.Outcome{Kind: task.OutcomeFailed, Error: "connection refused", RetryAfterMS: new(int64(0))}
		}
		runOne(d, small)
		d.handler = echo
		d.work(1)
	},
	"get": func(d *deployment) { d.request(http.MethodGet, "/v1/tasks/"+runOne(d, small), "", http.StatusOK) },
	"wait_5s": func(d *deployment) {
		d.request(http.MethodGet, "/v1/tasks/"+d.submit(small, http.StatusCreated)+"?wait=5s", "", http.StatusOK)
		d.work(1)
	},
}

// countLife goes on until the task has been removed.
func countLife(tb testing.TB, life func(*deployment)) figures {
	d := deploy(tb)
	return d.count(func() {
		d.add("table-bytes", -float64(d.meter.TableBytes()))
		life(d)
		d.add("table-bytes", float64(d.meter.TableBytes()))
		for _, later := range []time.Duration{24 * time.Hour, d.sweeper.Retention} {
			d.advance(later)
			d.sweep(durable.ClassRest)
		}
	})
}

func countRepeat(tb testing.TB) figures {
	d := deploy(tb)
	runOne(d, small)
	return d.count(func() { d.submit(small, http.StatusOK) })
}

func countBatch(tb testing.TB, n int) figures {
	d := deploy(tb)
	used := d.count(func() { runBatch(d, n) })
	for unit := range used {
		used[unit] /= float64(n)
	}
	return used
}

func TestACorrelationKeyCostsOneWriteUnitAndABatchSharesItsSends(t *testing.T) {
	for name, c := range map[string]struct {
		used              figures
		writeUnits, calls float64
	}{
		"with a correlation key": {countLife(t, lives["correlation_key"]), 7, 5},
		"each of a batch of 20":  {countBatch(t, 20), 6, 4.1},
	} {
		if c.used["write-units"] != c.writeUnits || c.used["calls"] != c.calls {
			t.Errorf("%s used %v, want %v write units and %v calls", name, c.used, c.writeUnits, c.calls)
		}
	}
}

// BenchmarkUsage reports counts, which are exact; its times mean nothing.
func BenchmarkUsage(b *testing.B) {
	report := func(name string, count func(testing.TB) figures) {
		b.Run(name, func(b *testing.B) {
			for unit, figure := range count(b) {
				b.ReportMetric(figure, unit)
			}
		})
	}
	for name, life := range lives {
		report(name, func(tb testing.TB) figures { return countLife(tb, life) })
	}
	for name, kind := range typicalMix {
		report(name, kind.count)
	}
	report("ten_running_4min", countTenRunning)
	report("repeat", countRepeat)
	report("batch", func(tb testing.TB) figures { return countBatch(tb, task.MaxBatchItems) })
	report("idle_sweep", func(tb testing.TB) figures {
		d := deploy(tb)
		return d.count(func() { d.sweeper.Sweep(tb.Context()) })
	})
}
