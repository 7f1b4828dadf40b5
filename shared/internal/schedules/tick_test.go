package schedules_test

import (
	"context"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

const (
	hourly      = `"cron":"0 * * * *","overlap":"allow"`
	everyMinute = `"cron":"* * * * *"`
)

func TestATickStartsItsTaskOnTimeWithNoSweep(t *testing.T) {
	w := newWorld(t, "09:50:00")
	w.put(hourly)
	w.jumpTo("09:59:59.999")
	w.wantTicks()
	w.jumpTo("10:00:00")
	w.wantTicks("10:00:00")
	claim, err := w.Tasks.Poll(t.Context(), "default", 0, nil)
	w.check(err)
	if labels := claim.Dispatch.Labels; labels[task.LabelSchedule] != "report" || labels[task.LabelScheduledFor] != "2027-03-01T10:00:00Z" {
		t.Errorf("the labels are %v", labels)
	}
	if s := w.get(); s.Latest[0].State != task.Running || len(s.Next) != 5 || !s.Next[0].Equal(w.at("11:00:00")) {
		t.Errorf("the schedule is %+v", s)
	}
}

func TestAChangeOfTheClocksLosesAndDoublesNoDay(t *testing.T) {
	for _, c := range []struct{ fields, from, to, first, second string }{
		{`"cron":"30 2 * * *","time_zone":"Europe/Berlin"`,
			"2027-03-27T23:00:00Z", "2027-03-29T01:00:00Z", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"},
		{`"cron":"30 2 * * *","time_zone":"Europe/Berlin"`,
			"2027-10-30T23:00:00Z", "2027-11-01T02:00:00Z", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"},
		{`"cron":"15 2 * * *","time_zone":"Australia/Lord_Howe"`,
			"2027-10-02T14:00:00Z", "2027-10-03T16:00:00Z", "2027-10-03T02:30:00+11:00", "2027-10-04T02:15:00+11:00"},
		{`"cron":"@daily","time_zone":"America/Santiago"`,
			"2027-09-05T03:00:00Z", "2027-09-06T05:00:00Z", "2027-09-05T01:00:00-03:00", "2027-09-06T00:00:00-03:00"},
		{`"cron":"@daily","time_zone":"America/Havana"`,
			"2027-11-07T03:00:00Z", "2027-11-08T06:00:00Z", "2027-11-07T00:00:00-04:00", "2027-11-08T00:00:00-05:00"},
	} {
		w := newWorld(t, c.from)
		if next := w.put(c.fields + `,"overlap":"allow"`).Next[0].Format(time.RFC3339); next != c.first {
			t.Errorf("%s: the next time is %s, want %s", c.fields, next, c.first)
		}
		w.runUntil(c.to)
		w.wantTicks(c.first, c.second)
	}
}

func TestARepeatedMessageStartsOneTaskAndLeadsToOneMessage(t *testing.T) {
	w := newWorld(t, "09:59:30")
	w.put(everyMinute + `,"overlap":"allow"`)
	w.now = w.at("10:00:00")
	frame := w.receive()[0]
	for range 3 {
		w.check(w.Schedules.Accept(t.Context(), frame))
	}
	w.wantTicks("10:00:00")
	if w.now = w.at("10:01:00"); len(w.receive()) != 1 {
		t.Error("the next tick does not have exactly one message")
	}
}

func TestTwoSweepersThatMeetAtAnyCallStartOneTask(t *testing.T) {
	for meetAt := 1; ; meetAt++ {
		w := newWorld(t, "09:55:00")
		w.put(hourly)
		w.now = w.at("10:01:00") // The message is never delivered.
		calls := 0
		slow := w.process(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
			if call.Op != porttest.OpQuery {
				if calls++; calls == meetAt {
					w.sweep()
				}
			}
			return do()
		}), durable.NewestFormat)
		if report := slow.Backend.Sweep(t.Context()); report.Errors > 0 {
			t.Fatalf("at call %d: %+v", meetAt, report)
		}
		w.wantTicks("10:00:00")
		if w.wantCounts(0, 0); calls < meetAt {
			return
		}
	}
}

func TestATickThatWasSentAheadDoesNotRunAfterAChange(t *testing.T) {
	for name, change := range map[string]func(*world){
		"an edit":    func(w *world) { w.put(`"cron":"30 * * * *"`) },
		"a deletion": func(w *world) { w.check(w.Schedules.Delete(t.Context(), report)) },
		"a pause": func(w *world) {
			_, err := w.Schedules.Pause(t.Context(), report)
			w.check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "09:55:00")
			w.put(hourly)
			w.now = w.at("09:59:59")
			change(w)
			w.runUntil("10:20:00")
			w.wantTicks()
		})
	}
}

func TestAPutAroundATickLosesAndDoublesNothing(t *testing.T) {
	for _, at := range []string{"09:59:59.999", "10:00:00", "10:00:00.5"} {
		for _, fields := range []string{hourly, hourly + `,"catch_up_ms":60000`, `"every_ms":3600000,"overlap":"allow"`} {
			w := newWorld(t, "09:50:00")
			w.put(hourly)
			w.now = w.at(at)
			w.put(fields)
			w.deliver()
			w.put(fields)
			w.runUntil("11:05:00")
			w.wantTicks("10:00:00", "11:00:00")
			w.wantCounts(0, 0)
		}
	}
}

func TestAClockThatStepsBackRepeatsNoTick(t *testing.T) {
	w := newWorld(t, "09:55:00")
	w.put(hourly)
	w.jumpTo("10:00:00")
	w.now = w.at("09:55:00")
	w.check(w.Schedules.Delete(t.Context(), report))
	if next := w.put(`"cron":"0,30 * * * *"`).Next[0]; !next.Equal(w.at("10:30:00")) {
		t.Errorf("the next tick is %v", next)
	}
}

func TestAfterAnOutageOnlyTheTicksWithinCatchUpRun(t *testing.T) {
	for _, c := range []struct {
		fields string
		runs   int
	}{
		{everyMinute + `,"overlap":"allow"`, 60},
		{`"every_ms":60000,"overlap":"allow","catch_up_ms":31622400000`, 1000},
		{everyMinute, 1},
		{everyMinute + `,"overlap":"queue"`, 1},
		{everyMinute + `,"overlap":"allow","catch_up_ms":0`, 0},
	} {
		w := newWorld(t, "00:00:00")
		w.put(c.fields)
		last := w.now.Add(10_000 * time.Minute)
		w.now = last.Add(30 * time.Second)
		w.sweep()
		w.wantCounts(0, int64(10_000-c.runs))
		w.deliver()
		for i := range c.runs {
			claim, err := w.Tasks.Poll(t.Context(), "default", 0, nil)
			w.check(err)
			if got, want := claim.Dispatch.Labels[task.LabelScheduledFor], last.Add(time.Duration(i+1-c.runs)*time.Minute); !w.at(got).Equal(want) {
				t.Fatalf("%s: task %d is for %s, want %v", c.fields, i, got, want)
			}
		}
		if started := len(w.started()); started != c.runs {
			t.Errorf("%s: %d tasks started, want %d", c.fields, started, c.runs)
		}
	}
}

func TestATickThatIsOnTimeNeedsNoCatchUp(t *testing.T) {
	w := newWorld(t, "09:59:30")
	w.put(everyMinute + `,"catch_up_ms":0`)
	w.jumpTo("10:00:02")
	w.wantTicks("10:00:00")
}

func TestSkipPassesOverTicksUntilTheTaskEnds(t *testing.T) {
	w := newWorld(t, "09:59:30")
	w.put(everyMinute)
	w.runUntil("10:02:00")
	w.cancelLatest()
	w.runUntil("10:03:00")
	w.wantTicks("10:00:00", "10:03:00")
	w.wantCounts(2, 0)
}

func TestQueueKeepsOneTickAndStartsItWhenTheTaskEnds(t *testing.T) {
	w := newWorld(t, "09:59:30")
	w.put(everyMinute + `,"overlap":"queue"`)
	w.runUntil("10:03:00")
	if waiting := w.get().WaitingTick; !waiting.Equal(w.at("10:01:00")) {
		t.Errorf("the tick that waits is %v", waiting)
	}
	w.cancelLatest()
	w.wantTicks("10:00:00", "10:01:00")
	w.wantCounts(2, 0)
}

func TestAWaitingTickAlsoFollowsATaskFromBeforeTheScheduleQueued(t *testing.T) {
	w := newWorld(t, "09:55:00")
	w.put(hourly)
	w.runUntil("10:30:00")
	w.put(`"cron":"0 * * * *","overlap":"queue"`)
	w.runUntil("11:05:00")
	w.cancelLatest()
	w.runUntil("11:15:00")
	w.wantTicks("10:00:00", "11:00:00")
}

func TestJitterDelaysEveryTickByOneOffset(t *testing.T) {
	w := newWorld(t, "09:59:30")
	offset := time.Duration(w.put(everyMinute+`,"overlap":"allow","jitter_ms":50000,"catch_up_ms":0`).JitterOffsetMS) * time.Millisecond
	if offset <= 0 || offset >= 50*time.Second {
		t.Fatalf("the offset is %v", offset)
	}
	var ticks []string
	for _, tick := range []string{"10:00:00", "10:01:00"} {
		w.jumpTo(w.at(tick).Add(offset - time.Millisecond).Format(time.RFC3339Nano))
		w.wantTicks(ticks...)
		w.jumpTo(w.at(tick).Add(offset).Format(time.RFC3339Nano))
		ticks = append(ticks, tick)
		w.wantTicks(ticks...)
	}
}

func TestAPauseThatEndsBeforeADelayedTickIsDueDoesNotLoseIt(t *testing.T) {
	w := newWorld(t, "09:59:30")
	offset := time.Duration(w.put(hourly+`,"jitter_ms":50000`).JitterOffsetMS) * time.Millisecond
	w.now = w.at("10:00:00").Add(offset / 2)
	_, err := w.Schedules.Pause(t.Context(), report)
	w.check(err)
	_, err = w.Schedules.Resume(t.Context(), report)
	w.check(err)
	w.runUntil("10:05:00")
	w.wantTicks("10:00:00")
}
