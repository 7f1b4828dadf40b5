package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/shared/task"
)

func (s *service) schedule(name, cron, zone string) task.ScheduleID {
	s.t.Helper()
	id := task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: name}
	report := task.ScheduledTask{Queue: "mail", Program: task.Program{ID: "report", Version: "1"}, Data: json.RawMessage(`{"kind":"daily"}`)}
	_, _, err := s.api.PutSchedule(s.t.Context(), id, task.ScheduleSpec{Cron: cron, TimeZone: zone, Task: report})
	check(s.t, err)
	return id
}

// declare makes a pause, a schedule and a hook with one name, and returns the fragments of their pages.
func (s *service) declare(name string) []string {
	s.t.Helper()
	must(s.api.PutLimit(s.t.Context(), name, task.Limit{Match: task.Match{Queue: name}, Paused: true}))(s.t)
	s.schedule(name, "30 2 1 1 *", "America/Argentina/Buenos_Aires")
	target := task.HookTarget{Task: &task.HookTask{Queue: name, Program: task.Program{ID: name, Version: "1"}}}
	_, _, err := s.api.PutHook(s.t.Context(), name, task.HookSpec{On: []task.Trigger{task.OnCancelled}, To: target})
	check(s.t, err)
	return []string{"limits", "limits/" + name, "schedules", "schedules/" + name + scope, "hooks", "hooks/" + name}
}

func TestALimitShowsItsBusyKeysAndATaskNamesTheLimitThatHoldsIt(t *testing.T) {
	s := start(t)
	limit := task.Limit{Match: task.Match{Queue: "sync"}, Per: []string{"/data/account"}, Concurrency: 1}
	must(s.api.PutLimit(t.Context(), "one-per-account", limit))(t)
	crm := task.Limit{Match: task.Match{Programs: []string{"crm-pull", "crm-push"}}, Rate: &task.Rate{Count: 100, PerMS: 60_000}}
	must(s.api.PutLimit(t.Context(), "crm", crm))(t)
	var held task.Task
	for i, account := range []string{`"` + image + `"`, "18446744073709551615", "18446744073709551615", "18446744073709551615"} {
		held = s.submit("sync", "sync-account", fmt.Sprintf(`{"account":%s,"n":%d}`, account, i))
		must(s.api.Claim(t.Context(), "sync", 0))(t)
	}
	b := signedIn(s, "tasks/"+held.TaskID)
	b.see("Held by the limit one-per-account")
	b.click("one-per-account")
	b.see("18446744073709551615 1 of 1 2", image)
	b.photograph("limit")
	b.click("Limits")
	b.see("queue sync 1 at a time /data/account 2 2 2", "100 in 1 min")
	b.photograph("limits")
}

func TestAPauseShowsOnEveryPageThatItAffects(t *testing.T) {
	s := start(t)
	s.submit("mail", "send-receipt", "0")
	must(s.api.PutLimit(t.Context(), "pause.mail", task.Limit{Match: task.Match{Queue: "mail"}, Paused: true}))(t)
	held, free := s.submit("mail", "send-receipt", "1"), s.submit("payments", "refund", "1")
	s.schedule("nightly", "30 2 1 1 *", "UTC")
	const paused = "Paused: queue mail"
	b := newTab(s, "")
	b.signIn(s.token(task.Grant{Role: task.RoleReader, TenantID: "acme"}).Secret)
	for _, fragment := range []string{"overview", "tasks", "tasks/" + held.TaskID, "schedules", "schedules/nightly" + scope} {
		b.open(fragment)
		b.see(paused)
		b.miss("Resume")
	}
	for _, fragment := range []string{"tasks/" + free.TaskID, "tasks?queue=payments", "overview?queue=payments"} {
		b.open(fragment)
		b.miss(paused)
	}

	b.click("Sign out")
	b.signIn(s.admin.Secret)
	b.open("overview")
	b.see(paused, "mail paused 2")
	b.photograph("paused")
	b.click("Resume")
	b.click("Resume work")
	b.miss(paused)
	s.claim("mail")
}

func TestAScheduleShowsItsTimesInItsOwnZoneAndIsPausedResumedAndRun(t *testing.T) {
	s := start(t)
	id := s.schedule("nightly", "30 2 * * *", "Asia/Kathmandu")
	s.schedule("invoices", "0 6 1 * *", "Europe/Berlin")
	b := signedIn(s, "schedules")
	b.see("30 2 * * * Asia/Kathmandu", " 02:30 +05:45 in ")
	b.click("nightly")
	b.wantCount(".times li", 5)

	b.click("Run now")
	b.click("Start task")
	s.settle(s.claim("mail"), fatal("no data"))
	b.wait(soon)
	b.see("was submitted.", "failed")
	b.photograph("schedule")
	b.click("Pause")
	b.click("Pause schedule")
	b.see("The schedule was paused.", "None while it is paused")

	b.click("Schedules")
	b.wantCount(".outcome.bad", 1)
	b.photograph("schedules")
	b.click("Resume")
	must(s.api.ResumeSchedule(t.Context(), id))(t)
	b.click("Resume schedule")
	b.see("The schedule had already been resumed.")
	b.click("Dismiss")
	b.click(eval[string](b, `document.querySelector(".outcome").ariaLabel`))
	b.see("no data", "Schedule nightly")
}

func TestAHookShowsItsDeliveriesAndOneIsRetried(t *testing.T) {
	s := start(t)
	var repaired atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !repaired.Load() {
			w.WriteHeader(http.StatusBadGateway)
			_, _ = io.WriteString(w, image)
		}
	}))
	defer receiver.Close()
	spec := task.HookSpec{On: []task.Trigger{task.OnFailed}, To: task.HookTarget{URL: receiver.URL}}
	hook, _, err := s.api.PutHook(t.Context(), "alerts", spec)
	check(t, err)
	b := signedIn(s, "hooks/alerts")
	b.click("Test")
	b.click("Send test")
	b.await(image)
	b.wantCount("main img", 0)
	b.miss(hook.Secret)
	b.photograph("hook")
	b.click("Hooks")
	b.wantCount(".outcome.bad", 1)
	b.photograph("hooks")

	repaired.Store(true)
	b.click("alerts")
	b.click("Retry")
	b.click("Retry delivery")
	b.await("succeeded")
	b.click(eval[string](b, `document.querySelector("tbody a").textContent`))
	b.see("Deliveries of alerts", "hook.test")
}
