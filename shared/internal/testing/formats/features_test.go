package formats_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// This file holds what format 2 added. It has a tenant of its own, and a queue that gets a worker only when the fixture is opened.
const tenant, later = "globex", "later"

var nightly = task.ScheduleID{TenantID: tenant, Namespace: "n", Name: "noon"}

// start submits a task, or finds it again.
func start(ctx context.Context, c *client.Client, queue, program, data string) string {
	return must(c.Submit(ctx, task.SubmitTask{
		TenantID: tenant, Namespace: "n", Queue: queue, Program: task.Program{ID: program, Version: "1"}, Data: json.RawMessage(data),
	}, client.SubmitOptions{})).Task.TaskID
}

// until polls, since no call waits for what is not a task's end. The test's timeout bounds it.
func until(done func() bool) {
	for !done() {
		time.Sleep(10 * time.Millisecond)
	}
}

func signal(ctx context.Context, c *client.Client, id, name string) {
	ok(c.Signal(ctx, id, task.Signal{Name: name, Data: json.RawMessage(`{"granted":true}`)}, client.SignalOptions{IdempotencyKey: name}))
}

const (
	waitingOrder   = `{"cents":1,"address":"a"}`
	cancelledOrder = `{"cents":2,"address":"a"}`
	manySteps      = `{"start":0,"steps":60}`
)

// populateFeatures refuses every deletion, so that records which last only a moment are in the fixture too.
func populateFeatures(ports port.Ports) {
	ctx, feed := context.Background(), ports.Feed
	ports = porttest.Intercept(ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if call.Op == porttest.OpDelete {
			return errors.New("nothing is deleted while a fixture is recorded")
		}
		return do()
	})
	ports.Feed = feed
	h, c := serve(ports, recordedAt, 2, served)
	defer h.Close()

	hookURL := task.HookTarget{URL: "https://example.invalid"}
	hookTask := task.HookTarget{Task: &task.HookTask{Queue: later, Program: task.Program{ID: "echo", Version: "1"}}}
	for name, spec := range map[string]task.HookSpec{
		"url":  {On: []task.Trigger{"pipeline_halted"}, Match: task.HookMatch{TenantID: "nobody"}, To: hookURL},
		"rows": {On: []task.Trigger{"pipeline_row"}, Match: task.HookMatch{TenantID: tenant}, To: hookTask},
	} {
		_, _, err := c.PutHook(ctx, name, spec)
		ok(err)
	}
	manifest := must(new(examples.AccountMonitor().Descriptor).ToManifestJSON())
	p, _, err := c.CreatePipeline(ctx, process.CreatePipeline{TenantID: tenant, Namespace: "n", Queue: served, Manifest: manifest})
	ok(err)
	sendRow(ctx, c, p.PipelineID, "a", 1, nil)
	ok(c.DeletePipeline(ctx, p.PipelineID))

	// A workflow that waits, with an unused signal; one with pages of steps; and one that was undone.
	waiting, cancelled := start(ctx, c, served, "order", waitingOrder), start(ctx, c, served, "order", cancelledOrder)
	for _, id := range []string{waiting, cancelled} {
		until(func() bool { return must(c.Get(ctx, id)).WaitReason == task.WaitSignal })
	}
	signal(ctx, c, waiting, "unused")
	must(c.Cancel(ctx, cancelled))
	until(func() bool { return must(c.Get(ctx, cancelled)).Undo == task.UndoSucceeded })
	must(c.Wait(ctx, start(ctx, c, served, "add-up", manySteps)))

	// Cancelling a running task writes to its worker's record of beats.
	running := start(ctx, c, served, "order", `{"call_ms":60000}`)
	until(func() bool { return must(c.Get(ctx, running)).StepCount > 0 })
	must(c.Cancel(ctx, running))
	until(func() bool { return must(c.Get(ctx, running)).Undo == task.UndoRunning })

	// One task holds a limit's slot, and its worker dies. The others wait for it, and one is paused.
	must(c.PutLimit(ctx, "one", task.Limit{Match: task.Match{Programs: []string{"square"}, TenantID: tenant}, Concurrency: 5}))
	must(c.PutLimit(ctx, "one", task.Limit{Match: task.Match{Programs: []string{"square"}, TenantID: tenant}, Concurrency: 1}))
	must(c.PutLimit(ctx, "pause", task.Limit{Match: task.Match{Programs: []string{"count"}, TenantID: tenant}, Paused: true}))
	for _, data := range []string{"2", "3", "4"} {
		start(ctx, c, "limited", "square", data)
	}
	start(ctx, c, later, "count", `{"to":1}`)
	must(c.Claim(ctx, "limited", time.Second, task.Program{ID: "other", Version: "1"})) // A claim after a decline notes the program.
	until(func() bool { return must(c.Claim(ctx, "limited", time.Second)) != nil })

	_, _, err = c.PutSchedule(ctx, nightly, task.ScheduleSpec{
		Cron: "0 12 * * *", TimeZone: "Europe/Berlin", CatchUpMS: new((48 * time.Hour).Milliseconds()),
		Task: task.ScheduledTask{Queue: later, Program: task.Program{ID: "echo", Version: "1"}, Data: json.RawMessage(scheduledData)},
	})
	ok(err)
	until(func() bool { return len(all(c.Failures(ctx, firstDay("acme")))) > 0 })
}

var scheduledData = `"` + strings.Repeat("tick ", 20_000) + `"`

func firstDay(tenantID string) client.Selection {
	return client.Selection{TenantID: tenantID, Since: recordedAt, Until: recordedAt.Add(time.Hour)}
}

// verifyFeatures finds all that populateFeatures stored, and sees the unfinished work end.
func verifyFeatures(t *testing.T, ports port.Ports) {
	ctx := t.Context()
	h, c := serve(ports, openedAt, 2, served, later, "limited")
	defer h.Close()
	expect := func(what string, got any, want string) {
		t.Helper()
		if text := fmt.Sprint(got); text != want {
			t.Errorf("%s is %.200s, want %.200s", what, text, want)
		}
	}
	if report := h.Sweep(ctx); report.Errors > 0 {
		t.Errorf("a sweep reported %+v", report)
	}
	waiting := start(ctx, c, served, "order", waitingOrder)
	signal(ctx, c, waiting, "unused")
	expect("the number of unused signals after a repeat", must(c.Get(ctx, waiting)).UnusedSignals, "1")
	signal(ctx, c, waiting, "approval")
	expect("the approved order", must(c.Wait(ctx, waiting)).State, "succeeded")
	expect("the cancelled order's undo", must(c.Get(ctx, start(ctx, c, served, "order", cancelledOrder))).Undo, "succeeded")
	expect("the number of steps", len(all(c.Steps(ctx, start(ctx, c, served, "add-up", manySteps), client.StepOptions{}))), "60")

	for data, want := range map[string]string{"2": "4", "3": "9", "4": "16"} {
		expect("a limited task's result", string(must(c.Wait(ctx, start(ctx, c, "limited", "square", data))).Result), want)
	}
	paused := start(ctx, c, later, "count", `{"to":1}`)
	until(func() bool { return must(c.Get(ctx, paused)).Limit == "pause" })
	ok(c.ResumeLimit(ctx, "pause"))
	expect("the resumed task", must(c.Wait(ctx, paused)).State, "succeeded")

	until(func() bool { return len(must(c.Schedule(ctx, nightly)).Latest) > 0 })
	tick := must(c.Schedule(ctx, nightly)).Latest[0]
	until(func() bool { return errorOf(c.Get(ctx, tick.TaskID)) == nil })
	expect("the tick's result", string(must(c.Wait(ctx, tick.TaskID)).Result), scheduledData)

	expect("the number of hooks", len(all(c.Hooks(ctx))), "2")
	echoes := all(c.List(ctx, client.Filter{TenantID: tenant, Namespace: "n", Program: "echo"}))
	expect("the number of tasks that the row and the tick started", len(echoes), "2")
	expect("the failures of the first day", must(c.Stats(ctx, client.StatsOptions{Selection: firstDay("acme")})).Total.Failed, "1")
	expect("their groups", len(all(c.Failures(ctx, firstDay("acme")))), "1")
}

func errorOf[T any](_ T, err error) error { return err }
