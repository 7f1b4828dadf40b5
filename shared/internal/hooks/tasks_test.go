package hooks_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func TestAHookIsForTheEndsThatItMatches(t *testing.T) {
	for declaration, want := range map[string][]task.EventType{
		`"on":["succeeded","failed","cancelled"]`: {task.EventTaskCancelled, task.EventTaskFailed, task.EventTaskSucceeded},

		`"on":["failed"],"match":{"tenant_id":"acme","namespace":"billing","queue":"default"}`: {task.EventTaskFailed},
		`"on":["succeeded","failed"],"match":{"programs":["echo","sleep"]}`:                    {task.EventTaskSucceeded},
		`"on":["failed","pipeline_row"],"match":{"pipeline":"p","row":{"a":1}}`:                {task.EventTaskFailed},
		`"on":["failed"],"match":{"tenant_id":"globex"}`:                                       nil,
		`"on":["failed"],"match":{"namespace":"shipping"}`:                                     nil,
		`"on":["failed"],"match":{"queue":"other"}`:                                            nil,
		`"on":["pipeline_halted"]`:                                                             nil,
	} {
		w := newWorld(t)
		w.put("hook", `{%s,%s}`, declaration, toIdle)
		w.submit("echo", "1")
		w.submit("fail", failing)
		must(w.Tasks.Cancel(t.Context(), acme, w.submit("echo", "2").TaskID))
		w.pass(0)
		var got []task.EventType
		for _, started := range w.listed("idle") {
			got = append(got, eventOf[task.Task](started.Data).Type)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: the events are %v, want %v", declaration, got, want)
		}
	}
}

func TestAFanOutHasOneEventAndItsMembersNone(t *testing.T) {
	w := newWorld(t)
	w.put("hook", `{"on":["succeeded"],%s}`, toIdle)
	fanOut := must(request.FanOut([]byte(
		`{"tenant_id":"acme","namespace":"billing","queue":"default","program":{"id":"echo","version":"1"},"items":[1,2,3]}`)))
	_, _, err := w.Tasks.SubmitFanOut(t.Context(), acme, fanOut, "")
	wantEqual(t, "submitting", err, nil)
	w.pass(0)
	started := w.listed("idle")
	if len(started) != 1 || eventOf[task.Task](started[0].Data).Data.FanOut.Succeeded != 3 {
		t.Errorf("the hook started %+v", started)
	}
}

func TestACrashBetweenATasksEndAndItsEventLosesNothing(t *testing.T) {
	afterTheEnd := 0
	for calls, crashed := int64(0), true; crashed; calls++ {
		w, r := newWorld(t), newReceiver(t)
		w.put("call", `{"on":["cancelled"],"to":{"url":%q}}`, r.URL)
		w.put("start", `{"on":["cancelled"],%s}`, toIdle)
		id := w.submit("echo", "1").TaskID
		in, didCrash := w.crashing(calls)
		_, _ = in.Tasks.Cancel(t.Context(), acme, id) // The task's state says whether it took effect.
		if crashed = didCrash(); w.get(id).State != task.Cancelled {
			continue
		}
		afterTheEnd++
		w.pass(2 * time.Minute)
		w.pass(2 * time.Minute)
		if started, requests := w.listed("idle"), r.requests(); len(started) != 1 || len(requests) != 1 {
			t.Errorf("a crash after %d calls led to %d tasks and %d requests", calls, len(started), len(requests))
		}
	}
	if afterTheEnd < 4 {
		t.Errorf("only %d crashes came after the task's end", afterTheEnd)
	}
}

func TestAnEventTellsOfTheTaskAsItEndedThoughItIsRetriedFirst(t *testing.T) {
	for calls := range int64(20) {
		w := newWorld(t)
		w.put("start", `{"on":["cancelled"],%s}`, toIdle)
		first := w.submit("echo", `"card-4242"`)
		in, _ := w.crashing(calls)
		if _, _ = in.Tasks.Cancel(t.Context(), acme, first.TaskID); w.get(first.TaskID).State != task.Cancelled {
			continue
		}
		wantEqual(t, "tasks started before the crash", len(w.listed("idle")), 0)
		must(w.Tasks.Retry(t.Context(), acme, first.TaskID, task.Retry{RunID: first.RunID}))
		w.pass(2 * time.Minute)
		wantEqual(t, "the task's state now", w.get(first.TaskID).State, task.Succeeded)
		e := eventOf[task.Task](w.listed("idle")[0].Data)
		if d := e.Data; d.State != task.Cancelled || d.RunID != first.RunID || d.Data != nil || !e.Timestamp.Equal(d.EndedAt) {
			t.Errorf("the event is %+v", e)
		}
		return
	}
	t.Fatal("the task was never cancelled")
}

func TestATaskThatFailsAgainAfterARetryHasTwoEvents(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL)
	first := w.submit("fail", failing)
	w.pass(0)
	second := must(w.Tasks.Retry(t.Context(), acme, first.TaskID, task.Retry{RunID: first.RunID}))
	w.pass(0)
	got := r.requests()
	if len(got) != 2 || got[0].id() == got[1].id() {
		t.Fatalf("the requests are %+v", got)
	}
	wantEqual(t, "the first run", eventOf[task.Task](got[0].body).Data.RunID, first.RunID)
	wantEqual(t, "the second run", eventOf[task.Task](got[1].body).Data.RunID, second.RunID)
}

func TestATaskThatAFailureStartedAndItsDescendantsStartNoOther(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.put("start", `{"on":["failed"],"to":{"task":{"queue":"default","program":{"id":"fail-widely","version":"1"}}}}`)
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL)
	w.submit("fail", failing)
	for range 5 {
		w.ms.Add(time.Minute.Milliseconds())
		for range 10 { // The work is bounded, since it would never end if hooks did loop.
			w.workOnce(w.instance, "default")
			w.workOnce(w.instance, durable.BuiltInQueue)
		}
	}
	all := w.listed("default")
	wantEqual(t, "tasks: the first, the hook's, its child and its detached task", len(all), 4)
	for _, each := range all {
		wantEqual(t, each.Program.ID, each.State, task.Failed)
	}
	wantEqual(t, "failures that were reported to the URL", len(r.requests()), 4)
}

func TestAnotherProcessLearnsOfAHookWithinAMinute(t *testing.T) {
	w := newWorld(t)
	other := w.newInstance(w.ports)
	cancelThere := func() { must(other.Tasks.Cancel(t.Context(), acme, w.submit("echo", "1").TaskID)) }
	cancelThere()
	w.put("start", `{"on":["cancelled"],%s}`, toIdle)
	w.pass(time.Minute)
	cancelThere()
	wantEqual(t, "tasks started", len(w.listed("idle")), 1)
}

func TestAStartedTaskHasTheHooksSettingsAndCanonicalData(t *testing.T) {
	w := newWorld(t)
	w.put("start", `{"on":["failed"],"to":{"task":{"queue":"idle","program":{"id":"alert","version":"7"},
		"retry_policy":{"max_attempts":9,"retry_delay_ms":1},"attempt_timeout_ms":60000}}}`)
	w.submit("fail", failing)
	w.pass(0)
	got := w.listed("idle")[0]
	if got.Program.String() != "alert@7" || got.RetryPolicy.MaxAttempts != 9 || got.AttemptTimeoutMS != 60000 {
		t.Errorf("the task is %+v", got)
	}
	var event map[string]any
	sorted := must(json.Marshal(must(&event, json.Unmarshal(got.Data, &event))))
	wantEqual(t, "the data", string(got.Data), string(sorted))
}
