package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestAnOperatorFindsAFailedTaskReadsItsErrorAndRetriesIt(t *testing.T) {
	s := startPreferringAWS(t)
	failed := s.failedTask(`{"amount_cents":12900,"currency":"EUR","customer_id":18446744073709551615}`, "card declined")
	b := signedIn(s, "")
	b.click(failed.TaskID[:8])
	b.see("The handler reported an error card declined", "Attempt 1", "connection refused", "Attempt 3")
	b.photograph("task-failed")

	b.click("Retry")
	b.fill("version0", "Two")
	b.click("Retry task")
	b.see("Nothing was done a version may hold only")
	b.photograph("retry-dialog")
	b.fill("version0", "2")
	b.click("Retry task")
	b.see("A new run has started, with charge-card@2.", "Waiting for a worker", "Earlier run")
	s.settle(s.claim("payments"), success("-9223372036854775808"))
	b.wait(soon)
	b.see("succeeded", "-9223372036854775808")
	b.wantCount(".heading button", 0)
}

func TestAFreshConsoleOffersTheScopesAndTheLatestTasks(t *testing.T) {
	s := start(t)
	other := submission("mail", "send-newsletter", "1")
	other.TenantID = "globex"
	s.ago(time.Hour)
	old := s.submitWith(other, client.SubmitOptions{})
	s.ago(0)
	latest := s.submit("mail", "send-receipt", "1")
	b := signedIn(s, "")
	b.click("Latest tasks")
	b.see(latest.TaskID[:8])
	b.click("globex / billing")
	b.see(old.TaskID[:8])
	b.miss(latest.TaskID[:8])
	b.click("Overview")
	b.click("Latest tasks")
	b.see(latest.TaskID[:8])
}

func TestEmptyPagesSayWhatToDoNext(t *testing.T) {
	b := signedIn(start(t), "")
	for _, page := range []struct{ fragment, text string }{
		{"overview", "Submitted 0"},
		{"tasks", "errand submit FILE"},
		{"tasks" + scope, "No tasks in this scope"},
		{"failed", "No task matches"},
		{"failures", "No failed tasks"},
		{"pipelines", "errand pipeline create"},
		{"schedules", "errand schedule"},
		{"limits", "errand limit"},
		{"hooks", "errand hook"},
		{"nowhere", "no such page"},
		{"tasks/../tokens", "no such page"},
	} {
		b.open(page.fragment)
		b.see(page.text)
	}
	b.open("overview")
	b.photograph("overview-empty")
}

func TestOpenListsFollowTheService(t *testing.T) {
	s := start(t)
	b := signedIn(s, "tasks")
	first := s.submit("mail", "send-receipt", "1")
	b.wait(soon)
	b.see(first.TaskID[:8] + " queued")
	s.settle(s.claim("mail"), success("1"))
	b.wait(soon)
	b.see(first.TaskID[:8] + " succeeded")

	b.open("overview")
	s.submit("mail", "send-receipt", "2")
	b.wait(soon)
	b.see("Submitted 2", "mail 1")

	b.open("pipelines")
	s.process(s.pipeline("balances", "events"), "a-1", 5)
	b.wait(soon)
	b.see("running balances events 0 1")

	b.open("tasks/" + s.fanOut(10, 0).TaskID)
	b.miss(`{"pages":2}`)
	s.settle(s.claim("documents"), success(`{"pages":2}`))
	b.wait(soon)
	b.see("1 of 10 members ended", `#0 succeeded {"invoice":1000} {"pages":2}`)
}

func TestAPageThatIsFrozenOrHiddenReadsNothingAndSaysHowOldItIs(t *testing.T) {
	s := start(t)
	b := signedIn(s, "tasks"+scope)
	unread := func(do func()) {
		t.Helper()
		before := s.gateway.requests.Load()
		if do(); s.gateway.requests.Load() != before {
			t.Errorf("the page made %d requests", s.gateway.requests.Load()-before)
		}
	}
	b.click("Live")
	late := s.submit("mail", "send-receipt", "1")
	unread(func() { b.wait(10 * time.Second) })
	b.miss(late.TaskID[:8])
	b.click("Frozen, 10 s old")
	b.see(late.TaskID[:8], "Live")

	const setHidden = `Object.defineProperty(document, "hidden", { value: %t, configurable: true });
		document.dispatchEvent(new Event("visibilitychange")); driver.settle()`
	b.script(setHidden, true)
	later := s.submit("mail", "send-receipt", "2")
	unread(func() { b.wait(time.Minute) })
	b.script(setHidden, false)
	b.see(later.TaskID[:8])
}

func TestALaggingIndexNeverShowsAWrongState(t *testing.T) {
	s := startPreferringAWS(t)
	failed := s.failedTask("1", "declined")
	b := signedIn(s, "tasks"+scope+"&state=failed")
	b.see(failed.TaskID[:8])
	s.index.lagging.Store(true)
	must(s.api.Retry(t.Context(), failed.TaskID, task.Retry{RunID: failed.RunID}))(t)
	unlisted := s.submit("mail", "send-receipt", "1")
	s.settle(s.claim("mail"), fatal("no such address"))
	b.wait(soon)
	b.miss(failed.TaskID[:8], unlisted.TaskID[:8])

	b.search(unlisted.TaskID)
	b.see("no such address")
	b.back()
	s.index.lagging.Store(false)
	b.wait(soon)
	b.see(unlisted.TaskID[:8])
}

func TestGoingBackKeepsThePlaceInAList(t *testing.T) {
	s := start(t)
	var ids []string
	for i := range 110 {
		s.ago(time.Duration(200-i) * time.Second)
		ids = append(ids, s.submit("mail", "send-receipt", fmt.Sprint(i)).TaskID)
	}
	b := signedIn(s, "tasks")
	b.click("Older")
	b.see("Page 2")
	short := ids[15][:8]
	top := eval[[2]float64](b, "driver.locate(%q)", short)[1]
	b.click(short)
	b.see("Waiting for a worker")
	s.submit("mail", "send-receipt", `"meanwhile"`)
	b.back()
	b.see("Page 2")
	const focus = `(({ y, height }) => document.activeElement.textContent + " " + Math.round(y + height / 2))(
		document.activeElement.getBoundingClientRect())`
	if got, want := eval[string](b, focus), fmt.Sprintf("%s %.0f", short, top); got != want || eval[float64](b, "scrollY") < height {
		t.Errorf("the focus is on %q, want %q, far down the page", got, want)
	}
	b.click("Older")
	b.wantCount("tbody tr", 10)
	b.click("First page")
	b.wantCount("tbody tr", 50)
}

func TestSearchFindsWhatListsShow(t *testing.T) {
	s := start(t)
	keyed := submission("mail", "send-receipt", "1")
	keyed.TenantID, keyed.CorrelationKey = "globex", new("invoice 7/b")
	first := s.submitWith(keyed, client.SubmitOptions{IdempotencyKey: "receipt-7"})
	second, third := s.submit("mail", "send-receipt", "2"), s.submit("mail", "send-receipt", "3")
	pipeline := s.pipeline("balances-eu", "events")
	b := signedIn(s, "")
	for _, search := range []struct{ text, found string }{
		{" " + strings.ToUpper(second.TaskID), second.TaskID},
		{third.TaskID[:8], third.TaskID},
		{"invoice 7/b", first.TaskID},
		{"balances-eu", pipeline},
		{"receipt-7", first.TaskID},
		{pipeline[:8], pipeline},
		{"nothing like it", "Nothing was found"},
		{"order-1042", "Tasks with this correlation key"},
	} {
		b.search(search.text)
		b.see(search.found)
	}
	b.see(second.TaskID[:8], third.TaskID[:8])
	b.photograph("search")
}

func TestAnActionThatAnotherTabGotToFirstSaysSo(t *testing.T) {
	s := startPreferringAWS(t)
	id := s.failedTask("1", "declined").TaskID
	quick, slow := signedIn(s, "tasks/"+id), signedIn(s, "tasks/"+id)
	race := func(button, confirm, first, second string) {
		t.Helper()
		slow.click(button)
		quick.click(button)
		quick.click(confirm)
		quick.see(first)
		slow.click(confirm)
		slow.see(second + " Nothing more was done.")
		slow.miss(first)
	}
	race("Retry", "Retry task", "A new run has started", "The task had already been retried, and is now queued.")
	race("Cancel", "Cancel task", "The task was cancelled.", "The task had already been cancelled.")

	id = s.pipeline("balances", "events")
	s.send(id, "a-1", -1)
	for _, b := range []*tab{quick, slow} {
		b.open("pipelines/" + id)
		b.await("a payment cannot be negative")
	}
	race("Skip", "Skip row", "The row was skipped.", "That halt had already been dealt with, and the pipeline is running.")
}

func TestAWaitingTaskSaysWhy(t *testing.T) {
	s := start(t)
	later := s.submitWith(submission("mail", "remind", "null"), client.SubmitOptions{RunAt: time.Now().Add(90 * time.Minute)})
	b := signedIn(s, "tasks/"+later.TaskID)
	b.see("Scheduled", "starts in 1 h", "No attempts")

	// In a rolling deploy an old worker turns the task down, while the new one is busy.
	declined := s.submit("payments", "refund", "1")
	must(s.api.Claim(t.Context(), "payments", 0, task.Program{ID: "refund", Version: "0"}))(t)
	b.open("tasks/" + declined.TaskID)
	b.see("turned it down because it lacks refund@1", "The workers that have it are busy, or are not deployed yet.")
	b.miss("No worker has")
	b.photograph("task-waiting")

	s.claim("payments")
	behind := s.submit("payments", "refund", "2")
	must(s.api.Claim(t.Context(), "payments", 0, task.Program{ID: "refund", Version: "0"}))(t)
	b.open("tasks/" + behind.TaskID)
	b.await("The workers of payments that can run it are busy")
}

func TestATaskShowsItsProgress(t *testing.T) {
	s := start(t)
	id := s.submit("exports", "export", "1").TaskID
	lease := s.claim("exports").Lease
	b := signedIn(s, "tasks/"+id)
	check(t, s.api.ReportProgress(t.Context(), lease, task.Progress{Done: 1200, Total: 4800, Message: "writing " + image}))
	b.wait(soon)
	b.see("1,200 of 4,800 · writing " + image)
	b.wantCount(`[role=progressbar][aria-valuenow="1200"][aria-valuemax="4800"]`, 1)
	b.open("tasks")
	b.see("1,200 of 4,800")
}

func TestARetriedFanOutCountsItsSuccessesAndItsMembersOpen(t *testing.T) {
	s := start(t)
	id := s.fanOut(240, 240).TaskID
	b := signedIn(s, "failures")
	b.click("Succeeded with failed members")
	b.see("20 members failed")
	b.click(id[:8])
	b.see("It succeeded, but 20 members failed", "220 succeeded")
	b.click("#15")
	b.see(`Member 15, attempt 1 Error: failed the customer has no address Data { "invoice": 1015 }`)
	b.photograph("fan-out")

	b.click("Retry")
	b.click("Retry task")
	b.see("220 of 240 members ended", "220 succeeded 0 failed 0 cancelled 5 active 15 pending")
	b.click("Succeeded")
	b.click("Next")
	b.see("#22 succeeded", "Page 2")
}

func TestARetryTakesAVersionForEachProgram(t *testing.T) {
	s := start(t)
	id := s.submit("orders", "order", "1").TaskID
	members := &task.FanOut{Program: task.Program{ID: "charge", Version: "1"}, Items: []json.RawMessage{[]byte("1")}}
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeFanOut, FanOut: members})
	s.settle(s.claim("orders"), fatal("declined")) // the member
	s.settle(s.claim("orders"), fatal("declined")) // the handler
	b := signedIn(s, "tasks/"+id)
	b.click("Retry")
	b.see("Version of order", "Version of charge")
	b.fill("version0", "2")
	b.fill("version1", "3")
	b.click("Retry task")
	b.see("A new run has started, with order@2 and charge@3.")

	s.settle(s.claim("orders"), success("1"))
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: time.Hour.Milliseconds()})
	b.open("tasks" + scope)
	b.see("Snoozed")

	id = s.submit("orders", "order", "2").TaskID
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeFailed, Error: "refunded", Final: true})
	b.open("tasks/" + id)
	b.see("only a fresh retry is accepted")
	b.click("Retry fresh")
	b.click("Retry task")
	b.see("Waiting for a worker")
}
