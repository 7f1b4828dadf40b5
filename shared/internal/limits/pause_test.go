package limits_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func TestAPauseHoldsOldAndNewTasksAndLetsThemGoInOrder(t *testing.T) {
	w := newWorld(t)
	w.put("one", `{"concurrency":1}`)
	w.submit("p", `"running"`, "")
	running := w.claim(1)
	ids := w.submitMany("p", "%d", 150)
	w.put("pause", `{"paused":true}`)
	w.succeed(running...)
	w.submitMany("p", `"%d"`, 1)
	w.sweepAfter(48 * time.Hour)
	if w.wantHeld(ids[0], "pause"); w.depth().Ready+w.depth().Delayed > 0 {
		t.Errorf("the queue has %+v", w.depth())
	}
	wantEqual(t, w.keys("pause"), "[] 0/151")
	w.check(w.Limits.Resume(t.Context(), "pause"))
	order, _ := w.drain()
	wantEqual(t, order, append(numbers(150), `"0"`)...)
}

func TestAPauseSpreadsItsWritesOverPartitions(t *testing.T) {
	w := newWorld(t)
	w.put("pause", `{"paused":true}`)
	w.submitMany("p", "%d", 1001)
	w.usage.Reset()
	for i := range 400 {
		w.submit("p", fmt.Sprintf("[%d]", i), "")
	}
	for partition, units := range w.usage.Counts().WriteUnitsByPartition {
		if units > 100 {
			t.Errorf("400 tasks wrote %d units to %v", units, partition)
		}
	}
}

func TestAPauseOutlastsADeploymentAndAnApply(t *testing.T) {
	w := newWorld(t)
	w.put("l", `{"concurrency":1,"paused":true,"project":"shop"}`)
	w.submitMany("p", "%d", 3)
	w.App = w.newProcess()
	w.put("l", `{"concurrency":2,"project":"shop"}`)
	_, _, narrowed := w.Limits.Put(t.Context(), "l", task.Limit{Match: task.Match{TenantID: "x"}, Concurrency: 2, Project: "shop"})
	for _, err := range []error{narrowed, w.Limits.Delete(t.Context(), "l", "shop"), w.Limits.Delete(t.Context(), "l", "other")} {
		if !errors.Is(err, task.ErrConflict) {
			t.Errorf("got %v", err)
		}
	}
	w.claim(0)
	w.check(w.Limits.Resume(t.Context(), "l"))
	w.claim(2)
	w.check(w.Limits.Delete(t.Context(), "l", "shop"))
	w.claim(1)
}

func TestAnotherProcessObeysAPauseWithinItsCachesLifeAndAResumeAtOnce(t *testing.T) {
	w := newWorld(t)
	worker, admin := w.App, w.newProcess()
	as := func(process *app.App) *world {
		w.App = process
		return w
	}
	w.submitMany("p", "%d", 2)
	as(admin).put("pause", `{"paused":true}`)
	w.now = w.now.Add(durable.DeclarationsCacheLife)
	as(worker).claim(0)
	w.check(admin.Limits.Resume(t.Context(), "pause"))
	w.submit("p", "2", "")
	as(worker).claim(3)
}

func TestAResumeThatACrashCutsShortIsFinishedByTheSweeper(t *testing.T) {
	w := newWorld(t)
	w.put("pause", `{"paused":true}`)
	w.submitMany("p", "%d", 5)
	w.sweepAfter(time.Minute)
	crashed := false
	w.fail = func(c porttest.Call) bool {
		was := crashed
		crashed = crashed || (c.Op == porttest.OpPut && c.Writes[0].Record.Key.Partition == "deployment#limits")
		return was
	}
	w.check(w.Limits.Resume(t.Context(), "pause"))
	w.fail, w.App = nil, w.newProcess()
	w.claim(0)
	w.sweepAfter(time.Minute)
	w.claim(5)
}

func TestALimitThatCannotWorkIsRefusedWithItsPointer(t *testing.T) {
	w := newWorld(t)
	for body, pointer := range map[string]string{
		`{}`:                                        "/concurrency",
		`{"concurrency":0}`:                         "/concurrency",
		`{"concurrency":101}`:                       "/concurrency",
		`{"rate":{"count":0,"per_ms":1000}}`:        "/rate/count",
		`{"rate":{"count":1,"per_ms":0}}`:           "/rate/per_ms",
		`{"rate":{"count":1}}`:                      "/rate/per_ms",
		`{"paused":true,"per":["/data/a","data"]}`:  "/per/1",
		`{"paused":true,"per":["/account"]}`:        "/per/0",
		`{"paused":true,"per":["/data/~2"]}`:        "/per/0",
		`{"paused":true,"per":[""]}`:                "/per/0",
		`{"paused":true,"match":{"queue":"other"}}`: "/match/queue",
		`{"paused":true,"match":{"tenant_id":""}}`:  "/match/tenant_id",
		`{"paused":true,"match":{"programs":[]}}`:   "/match/programs",
		`{"paused":true,"match":{"namespace":"n"}}`: "/match/namespace",
		`{"match":{"programs":["p@1"]}}`:            "/match/programs/0",
	} {
		limit, err := request.Limit([]byte(body))
		if err == nil {
			_, _, err = w.Limits.Put(t.Context(), "l", limit)
		}
		if problem, _ := errors.AsType[*task.Problem](err); problem == nil || problem.Pointer != pointer {
			t.Errorf("%s: got %v, and want a problem at %s", body, err, pointer)
		}
	}
	if stored, err := w.Limits.List(t.Context()); len(stored) > 0 || err != nil {
		t.Errorf("got %v, %v", stored, err)
	}
}

func TestADeploymentHasUpToAHundredLimitsAndNoneAtFormatOne(t *testing.T) {
	w := newWorld(t)
	limit := task.Limit{Concurrency: 1}
	old := app.New(durable.Config{Ports: w.ports})
	_, _, err := old.Limits.Put(t.Context(), "l", limit)
	if !errors.Is(err, task.ErrFormatTooOld) || !strings.Contains(err.Error(), "limits") {
		t.Errorf("got %v", err)
	}
	for _, name := range numbers(100) {
		w.put(name, `{"concurrency":2}`)
	}
	_, _, err = w.Limits.Put(t.Context(), "more", limit)
	if dryRun := w.Limits.Check(t.Context(), "more", limit); !errors.Is(err, task.ErrConflict) || !errors.Is(dryRun, task.ErrConflict) {
		t.Errorf("got %v, and %v from a dry run", err, dryRun)
	}
	w.put("99", `{"concurrency":1}`)
}

func TestNoPauseHoldsErrandsOwnWork(t *testing.T) {
	w := newWorld(t)
	w.put("pause", `{"paused":true}`)
	own := submission("deliver", "0")
	own.Queue = durable.BuiltInQueue
	w.check(w.Tasks.Start(t.Context(), tasks.Start{ID: w.Backend.NewUUID(), Submission: &own}))
	if claim, err := w.Tasks.Poll(t.Context(), durable.BuiltInQueue, 0, nil); claim == nil {
		t.Errorf("nothing was claimed: %v", err)
	}
}
