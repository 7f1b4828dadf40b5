package schedules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

var report = task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: "report"}

// world is a deployment in memory whose clock, built-in worker and sweeper move only when the test says so. No task runs.
type world struct {
	*app.App
	t     testing.TB
	now   time.Time
	ports port.Ports
	usage *porttest.Usage
}

func newWorld(t testing.TB, start string) *world {
	w := &world{t: t}
	w.now = w.at(start)
	w.ports, w.usage = porttest.Meter(memory.New(func() time.Time { return w.now }))
	w.App = w.process(w.ports, durable.NewestFormat)
	return w
}

func (w *world) process(ports port.Ports, format int) *app.App {
	queues := map[string]durable.Queue{"default": {MaxAttemptTimeout: 10 * time.Minute}}
	return app.New(durable.Config{
		Ports: ports, Queues: queues, Format: format, Parallelism: 1, Now: func() time.Time { return w.now },
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// at reads a time in RFC 3339, or a time of day on 1 March 2027 in UTC.
func (w *world) at(text string) time.Time {
	if !strings.Contains(text, "T") {
		text = "2027-03-01T" + text + "Z"
	}
	at, err := time.Parse(time.RFC3339, text)
	w.check(err)
	return at
}

// spec reads a definition from its fields other than the task.
func (w *world) spec(fields string) *task.ScheduleSpec {
	w.t.Helper()
	spec, err := request.Schedule([]byte(`{` + fields + `,"task":{"queue":"default","program":{"id":"report","version":"1"},"data":{}}}`))
	w.check(err)
	return &spec
}

func (w *world) put(fields string) task.Schedule { return w.putSpec(w.spec(fields)) }

func (w *world) putSpec(spec *task.ScheduleSpec) task.Schedule {
	w.t.Helper()
	schedule, _, err := w.Schedules.Put(w.t.Context(), report, spec)
	w.check(err)
	return schedule
}

func (w *world) get() task.Schedule {
	w.t.Helper()
	schedule, err := w.Schedules.Get(w.t.Context(), report)
	w.check(err)
	return schedule
}

// receive takes the messages that are ready on the built-in queue.
func (w *world) receive() (frames []task.DispatchRequest) {
	for {
		deliveries, err := w.ports.Queues.Receive(w.t.Context(), durable.BuiltInQueue, port.MaxReceive, 0)
		if w.check(err); len(deliveries) == 0 {
			return frames
		}
		for _, delivery := range deliveries {
			frames = append(frames, task.DispatchRequest{})
			w.check(frames[len(frames)-1].UnmarshalJSON(delivery.Body))
			w.check(w.ports.Queues.Delete(w.t.Context(), durable.BuiltInQueue, delivery.Receipt))
		}
	}
}

// deliver plays the built-in worker until it has nothing to do.
func (w *world) deliver() {
	for frames := w.receive(); len(frames) > 0; frames = w.receive() {
		for _, frame := range frames {
			w.check(w.Schedules.Accept(w.t.Context(), frame))
		}
	}
}

func (w *world) sweep() {
	w.t.Helper()
	if report := w.Backend.Sweep(w.t.Context()); report.Errors > 0 {
		w.t.Fatalf("the sweep failed: %+v", report)
	}
}

// jumpTo moves the clock in one go, and delivers the messages that are then ready.
func (w *world) jumpTo(text string) {
	w.now = w.at(text)
	w.deliver()
}

// runUntil lets time pass with a healthy worker and a sweep every five minutes.
func (w *world) runUntil(text string) {
	for end := w.at(text); w.now.Before(end); {
		w.now = w.now.Truncate(time.Minute).Add(time.Minute)
		if w.deliver(); w.now.Minute()%5 == 0 {
			w.sweep()
		}
	}
}

// started returns the tasks in the order of their nominal times.
func (w *world) started() (all []task.Task) {
	filter := tasks.Filter{Scope: tasks.Scope{TenantID: report.TenantID, Namespace: report.Namespace}}
	for next := new(""); next != nil; {
		page, err := w.Tasks.List(w.t.Context(), filter, tasks.Paging{Cursor: *next, Limit: tasks.MaxPageLimit})
		w.check(err)
		all, next = append(all, page.Items...), page.NextCursor
	}
	slices.SortFunc(all, func(a, b task.Task) int { return a.ScheduledFor.Compare(b.ScheduledFor) })
	return all
}

// wantTicks checks the nominal times of the tasks, each given as for at.
func (w *world) wantTicks(times ...string) {
	w.t.Helper()
	var got, want []string
	for _, t := range w.started() {
		got = append(got, t.ScheduledFor.Format(time.RFC3339))
	}
	for _, text := range times {
		want = append(want, w.at(text).UTC().Format(time.RFC3339))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the tasks are for %v, want %v", got, want)
	}
}

func (w *world) wantCounts(skipped, missed int64) {
	w.t.Helper()
	if s := w.get(); s.Skipped != skipped || s.Missed != missed {
		w.t.Errorf("%d ticks were skipped and %d missed, want %d and %d", s.Skipped, s.Missed, skipped, missed)
	}
}

func (w *world) cancelLatest() {
	_, err := w.Tasks.Cancel(w.t.Context(), tasks.Scope{}, w.get().Latest[0].TaskID)
	w.check(err)
}

// putMany makes count schedules in one scope.
func (w *world) putMany(count int, fields string) {
	spec := w.spec(fields)
	for i := range count {
		id := task.ScheduleID{TenantID: report.TenantID, Namespace: report.Namespace, Name: fmt.Sprint("report-", i)}
		_, _, err := w.Schedules.Put(w.t.Context(), id, spec)
		w.check(err)
	}
}
