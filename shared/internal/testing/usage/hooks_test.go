package usage

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// countHooked counts the life of a small task in a deployment with one kind of hook: "none", "unmatched", "url" or "task".
// It counts the second such task, since a process reads the declarations once in 30 seconds however many tasks it runs.
func countHooked(tb testing.TB, kind string) figures {
	d := deploy(tb)
	config := d.sweeper.Config
	config.Ports.Queues = builtInAsOther{config.Ports.Queues}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	if declaration := map[string]string{
		"unmatched": fmt.Sprintf(`{"on":["failed"],"to":{"url":%q}}`, receiver.URL),
		"url":       fmt.Sprintf(`{"on":["succeeded"],"to":{"url":%q}}`, receiver.URL),
		"task":      `{"on":["succeeded"],"to":{"task":{"queue":"default","program":{"id":"notify","version":"1"}}}}`,
	}[kind]; declaration != "" {
		spec, err := request.Hook([]byte(declaration))
		must(tb, err)
		_, _, err = app.New(config).Hooks.Put(tb.Context(), "hook", spec)
		must(tb, err)
	}
	w := executor.NewWorker(executor.Settings{Queue: "default"})
	w.HandleAny(succeed)
	builtIn := app.New(config)
	builtIn.Deliver = delivery.NewHandler(builtIn.Backend, builtIn.Hooks, delivery.Config{Allowed: delivery.Loopback})
	builtInFeed, err := builtIn.BuiltInFeed()
	must(tb, err)
	d.feed, err = app.New(config).Feed(w)
	must(tb, err)

	live := func(data string) {
		d.add("table-bytes", -float64(d.meter.TableBytes()))
		switch runOne(d, submission(data)); kind {
		case "task":
			d.work(1)
		case "url":
			messages, err := d.lambda.Receive(tb.Context(), "other", 1, port.MaxReceiveWait)
			if len(messages) != 1 || builtInFeed.Handle(tb.Context(), messages) != nil {
				tb.Fatalf("no event was delivered: %v", err)
			}
			d.add("batches", 1)
		}
		d.add("table-bytes", float64(d.meter.TableBytes()))
	}
	live(`{"invoice":1041}`)
	return d.count(func() { live(`{"invoice":1042}`) })
}

// builtInAsOther sends the built-in queue's messages to the queue "other", since the deployment on moto has no built-in one.
type builtInAsOther struct{ port.Queues }

func (q builtInAsOther) Send(ctx context.Context, queue string, messages ...port.Message) error {
	if queue == durable.BuiltInQueue {
		queue = "other"
	}
	return q.Queues.Send(ctx, queue, messages...)
}

func succeed(context.Context, *executor.Attempt) task.Outcome { return succeeded }

func TestATaskThatMatchesNoHookCostsWhatItDidAndADeliveryLittleMore(t *testing.T) {
	none, unmatched, delivered := countHooked(t, "none"), countHooked(t, "unmatched"), countHooked(t, "url")
	if delete(none, "table-bytes"); none["write-units"] != 6 || none["calls"] != 5 {
		t.Errorf("without hooks a task used %v", none)
	}
	if delete(unmatched, "table-bytes"); !maps.Equal(unmatched, none) {
		t.Errorf("beside a hook that it does not match, a task used %v, and without one %v", unmatched, none)
	}
	if delivered["write-units"] > 13 || delivered["calls"] > 12 {
		t.Errorf("with its delivery a task used %v", delivered)
	}
}

// BenchmarkHookUsage reports counts, which are exact; its times mean nothing.
func BenchmarkHookUsage(b *testing.B) {
	for _, kind := range []string{"none", "unmatched", "url", "task"} {
		b.Run(kind, func(b *testing.B) {
			for unit, figure := range countHooked(b, kind) {
				b.ReportMetric(figure, unit)
			}
		})
	}
}
