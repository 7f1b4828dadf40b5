package schedules_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestAPauseOutlastsAPutAndItsTicksNeverRun(t *testing.T) {
	w := newWorld(t, "09:55:00")
	w.put(everyMinute)
	_, err := w.Schedules.Pause(t.Context(), report)
	w.check(err)
	if s := w.put(hourly); !s.Paused || len(s.Next) != 0 {
		t.Errorf("after a put, the schedule is %+v", s)
	}
	w.runUntil("10:30:00")
	_, err = w.Schedules.Resume(t.Context(), report)
	w.check(err)
	w.runUntil("11:00:00")
	w.wantTicks("11:00:00")
	w.wantCounts(0, 0)
}

func TestRunStartsOneTaskForEachKeyAndLeavesTheTicksAlone(t *testing.T) {
	w := newWorld(t, "09:58:00")
	w.put(`"cron":"@hourly"`)
	for _, c := range []struct {
		at, key string
		created bool
	}{{"09:58:10", "a", true}, {"09:58:20", "a", false}, {"09:58:30", "", true}} {
		w.now = w.at(c.at)
		if _, created, err := w.Schedules.Run(t.Context(), report, c.key); err != nil || created != c.created {
			t.Errorf("at %s: created is %t, %v", c.at, created, err)
		}
	}
	w.runUntil("10:00:00")
	w.wantTicks("09:58:10", "09:58:30", "10:00:00")
	if latest := w.get().Latest; len(latest) != 3 {
		t.Errorf("the latest tasks are %+v", latest)
	}
}

func TestBackfillStartsOnlyTheTicksThatHaveNoTask(t *testing.T) {
	w := newWorld(t, "09:55:00")
	w.put(`"cron":"@hourly"`)
	w.runUntil("10:30:00")
	backfill := func(from, to string) (task.Backfilled, error) {
		return w.Schedules.Backfill(t.Context(), report, task.Backfill{From: w.at(from), To: w.at(to)})
	}
	for _, started := range []int{2, 0} {
		if got, err := backfill("08:00:00", "10:45:00"); err != nil || got != (task.Backfilled{Ticks: 3, Started: started}) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if _, err := backfill("05:00:00", "11:00:00"); !errors.Is(err, task.ErrInvalidInput) {
		t.Errorf("for a tick to come, got %v", err)
	}
	if _, err := backfill("2027-01-18T18:00:00Z", "10:00:00"); err == nil || !strings.Contains(err.Error(), "more than 1000 ticks") {
		t.Errorf("for 1,001 ticks, got %v", err)
	}
	w.wantTicks("08:00:00", "09:00:00", "10:00:00")
	if got, err := backfill("2027-01-18T19:00:00Z", "10:00:00"); err != nil || got.Started != 997 {
		t.Errorf("for 1,000 ticks, got %+v, %v", got, err)
	}
}

func TestADefinitionThatCannotRunIsRefusedAndNothingIsStored(t *testing.T) {
	w := newWorld(t, "09:00:00")
	if _, _, err := w.process(w.ports, 1).Schedules.Put(t.Context(), report, w.spec(hourly)); !errors.Is(err, task.ErrFormatTooOld) {
		t.Errorf("at format 1, got %v", err)
	}
	unknown, slow := w.spec(hourly), w.spec(hourly)
	unknown.Task.Queue, slow.Task.AttemptTimeoutMS = "gpu", time.Hour.Milliseconds()
	for pointer, spec := range map[string]*task.ScheduleSpec{"/task/queue": unknown, "/task/attempt_timeout_ms": slow} {
		_, _, err := w.Schedules.Put(t.Context(), report, spec)
		if problem, refused := errors.AsType[*task.Problem](err); !refused || problem.Pointer != pointer {
			t.Errorf("got %v, want a problem at %s", err, pointer)
		}
	}
	if _, err := w.Schedules.Get(t.Context(), report); !errors.Is(err, task.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestTicksWaitWhileLargeDataIsDamagedAndRunAfterAPut(t *testing.T) {
	w := newWorld(t, "09:55:00")
	var blob string
	watched := w.process(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if call.Op == porttest.OpPutBlob {
			blob = call.Blob
		}
		return do()
	}), durable.NewestFormat)
	spec := w.spec(hourly)
	spec.Task.Data = []byte(`"` + strings.Repeat("x", task.MaxDataBytes-2) + `"`)
	_, _, err := watched.Schedules.Put(t.Context(), report, spec)
	w.check(err)
	w.check(w.ports.Blobs.Put(t.Context(), blob, []byte(`"x"`)))
	w.now = w.at("10:00:00")
	if err := w.Schedules.Accept(t.Context(), w.receive()[0]); !errors.Is(err, task.ErrPayloadMissing) {
		t.Errorf("got %v", err)
	}
	w.wantTicks()
	w.putSpec(spec)
	w.runUntil("10:05:00")
	w.wantTicks("10:00:00")
	got, err := w.Tasks.Get(t.Context(), tasks.Scope{}, w.get().Latest[0].TaskID, 0)
	if err != nil || string(got.Data) != string(spec.Task.Data) {
		t.Errorf("the task has %d bytes of data, %v", len(got.Data), err)
	}
}

func TestAListFollowsItsFilterAcrossPages(t *testing.T) {
	w := newWorld(t, "09:00:00")
	w.putMany(150, hourly)
	w.put(hourly + `,"project":"shop"`)
	for _, id := range []task.ScheduleID{
		{TenantID: "acme", Namespace: "shipping", Name: "a"}, {TenantID: "globex", Namespace: "billing", Name: "a"},
	} {
		_, _, err := w.Schedules.Put(t.Context(), id, w.spec(hourly+`,"project":"shop"`))
		w.check(err)
	}
	w.check(w.Schedules.Delete(t.Context(), task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: "report-7"}))
	for filter, want := range map[schedules.Filter]int{
		{}: 152, {TenantID: "acme"}: 151, {TenantID: "acme", Namespace: "billing"}: 150, {Namespace: "shipping"}: 1,
		{Project: "shop"}: 3, {Project: "shop", TenantID: "globex"}: 1, {ProgramID: "other"}: 0,
	} {
		got := 0
		for next := new(""); next != nil; {
			page, err := w.Schedules.List(t.Context(), filter, tasks.Paging{Cursor: *next})
			w.check(err)
			got, next = got+len(page.Items), page.NextCursor
		}
		if got != want {
			t.Errorf("%+v lists %d, want %d", filter, got, want)
		}
	}
}
