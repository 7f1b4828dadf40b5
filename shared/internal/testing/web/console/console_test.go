package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const (
	script = `<script>document.title='run'</script>`
	image  = `<img src=x onerror=document.title='run'>`
)

// The subtests share a browser, which is slow to start, and each has a service of its own.
func TestInABrowser(t *testing.T) {
	shared := newBrowser(t)
	for name, test := range map[string]func(*testing.T, *browser, *service){
		"an operator finds a failed task, reads its error and retries it":    findAndRetry,
		"an operator cancels a task that says why it waits":                  cancelWaiting,
		"a token decides what is shown and offered":                          tokens,
		"empty pages say what to do next":                                    emptyPages,
		"full lists are filtered and read on":                                fullLists,
		"a fan-out shows its progress and its failed members":                fanOutProgress,
		"a retry takes a version for each program, and a later snooze shows": retryByProgram,
		"a task that failed for good is offered only a fresh retry":          finalFailure,
		"a halted pipeline shows its cause, and goes on after a skip":        haltedPipeline,
		"long names and a large payload fit a phone":                         onAPhone,
	} {
		t.Run(name, func(t *testing.T) {
			b, s := &browser{t, shared.ctx}, start(t)
			b.signIn(s, s.admin)
			b.see("Overview", "on-call")
			test(t, b, s)
			b.do(chromedp.Evaluate[chromedp.Void]("localStorage.clear()")) // A later service may get the same port.
		})
	}
}

func findAndRetry(t *testing.T, b *browser, s *service) {
	failed := s.failedTask(`{"id":18446744073709551615,"note":"`+script+`","rate":1.0,"10":-0.0,"9":"\"},"}`, "declined: "+image)
	b.open(s, "")
	b.click(failed.TaskID[:8])
	b.see("The handler reported an error", "declined: "+image, "Attempt 1", "connection refused", "Attempt 3")
	want := "{\n" + `  "10": -0.0,
  "9": "\"},",
  "id": 18446744073709551615,
  "note": "` + script + `",
  "rate": 1.0` + "\n}"
	if got := run(b, chromedp.TextContent(chromedp.CSS("pre[aria-label=Data]"))); got != want {
		t.Errorf("the data is shown as\n%s\nwant\n%s", got, want)
	}
	if title := run(b, chromedp.Title()); b.count("main script, main img") > 0 || title != "charge-card@1 · Errand" {
		t.Errorf("a payload or an error became markup, and the title is %q", title)
	}

	b.click("Retry")
	b.fill("version0", "Two")
	b.click("Retry task")
	b.see("That did not work", "Two")
	b.photograph("retry-dialog")
	b.fill("version0", "2")
	b.click("Retry task")
	b.see("charge-card@2", "Waiting for a worker", "Earlier run")
	s.settle(s.claim("payments"), success("-9223372036854775808"))
	b.see("succeeded", "-9223372036854775808")
	b.photograph("task-retried")
}

func cancelWaiting(t *testing.T, b *browser, s *service) {
	later := s.submit("mail", "send-reminder", "null", client.SubmitOptions{RunAt: time.Now().Add(90 * time.Minute)})
	b.fill("text", " "+strings.ToUpper(later.TaskID))
	b.do(chromedp.SendKeys(chromedp.CSS("[name=text]"), "\r"))
	b.see("Scheduled", "starts in 1 h", "No attempts")
	b.photograph("task-waiting")
	b.click("Cancel")
	b.click("Cancel task")
	b.do(chromedp.WaitVisible(`//button[.="Retry"]`))
	if state := must(s.api.Get(t.Context(), later.TaskID))(t).State; state != task.Cancelled {
		t.Errorf("the task is %s", state)
	}
}

func tokens(t *testing.T, b *browser, s *service) {
	failed := s.failedTask("1", "declined")
	reader := s.token(task.Grant{Role: task.RoleReader, TenantID: "acme", Namespace: "billing"})
	b.click("Sign out")
	b.signIn(s, reader.Secret)
	b.click(failed.TaskID[:8])
	b.see("declined", "reader")
	if b.miss("Overview"); b.count(".heading button") > 0 {
		t.Error("a reader is offered an action")
	}

	b.leave() // An open page's own refresh could meet the revocation first.
	if err := s.api.RevokeToken(t.Context(), reader.TokenID); err != nil {
		t.Fatal(err)
	}
	b.open(s, "pipelines")
	b.see("The token was refused", "revoked")
	b.photograph("sign-in")

	b.signIn(s, s.token(task.Grant{Role: task.RoleClient, TenantID: "globex"}).Secret)
	b.see("Choose a tenant and a namespace")
	b.miss("acme")
	b.open(s, "tasks/"+failed.TaskID)
	b.see("Not found")
	b.photograph("not-found")
}

func emptyPages(_ *testing.T, b *browser, s *service) {
	for _, page := range []struct{ name, fragment, text string }{
		{"overview", "overview", "No failed tasks"},
		{"scope", "tasks", "Choose a tenant and a namespace"},
		{"tasks", "tasks" + scope, "errand submit FILE"},
		{"failed", "failed", "No failed tasks"},
		{"pipelines", "pipelines" + scope, "errand pipeline create"},
		{"page", "nowhere", "no such page"},
	} {
		b.open(s, page.fragment)
		b.see(page.text)
		b.photograph("empty-" + page.name)
	}
	b.open(s, "pipelines/"+s.pipeline("balances", "events"))
	b.see("0 batches", "None yet", "No output")
	b.photograph("empty-pipeline")
}

func fullLists(t *testing.T, b *browser, s *service) {
	s.ago(time.Hour)
	for i := range 26 {
		s.submit("mail", "send-receipt", fmt.Sprint(i), client.SubmitOptions{})
	}
	s.settle(s.claim("mail"), success("1"))
	failed := s.failedTask(`{"amount_cents":12900,"currency":"EUR","customer_id":18446744073709551615}`, "card declined: insufficient funds")
	s.fanOut()
	s.submit("payments", "refund", "1", client.SubmitOptions{})
	s.claim("payments")

	b.open(s, "overview")
	b.see("mail\t\n25", "insufficient funds")
	b.photograph("overview")
	b.click("Tasks")
	b.click("acme / billing")
	b.see("25 shown", "24 of 40 members ended")
	b.photograph("tasks")
	b.click("Load more")
	b.see("succeeded\tsend-receipt")
	wantRows(t, b, 29)

	b.fill("state", "failed")
	b.click("Show")
	b.do(chromedp.WaitNotPresent(chromedp.CSS("tbody .badge.busy")))
	wantRows(t, b, 1)
	b.click(failed.TaskID[:8])
	b.see("Attempt 3")
	b.photograph("task-failed")
}

func wantRows(t *testing.T, b *browser, want int) {
	t.Helper()
	if got := b.count("tbody tr"); got != want {
		t.Errorf("the page has %d rows, want %d", got, want)
	}
}

func fanOutProgress(t *testing.T, b *browser, s *service) {
	b.open(s, "tasks/"+s.fanOut().TaskID)
	b.see("Waiting for its members", "24 of 40 members ended", "22 succeeded", "2 failed", "5 active", "the customer has no address")
	wantRows(t, b, 2)
	b.photograph("fan-out")
	b.click("succeeded")
	b.see(`{"pages":2}`)
	b.miss("the customer has no address")
}

func retryByProgram(t *testing.T, b *browser, s *service) {
	id := s.submit("orders", "order", "1", client.SubmitOptions{}).TaskID
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeFanOut, FanOut: &task.FanOut{
		Program: task.Program{ID: "charge", Version: "1"}, Items: []json.RawMessage{[]byte("1")},
	}})
	declined := task.Outcome{Kind: task.OutcomeFailed, Error: "declined", Retryable: new(false)}
	s.settle(s.claim("orders"), declined) // the member
	s.settle(s.claim("orders"), declined) // the handler
	b.open(s, "tasks/"+id)
	b.click("Retry")
	b.see("Version of order", "Version of charge")
	b.fill("version0", "2")
	b.fill("version1", "3")
	b.click("Retry task")
	b.see("A new run has started, with order@2 and charge@3.")

	s.settle(s.claim("orders"), success("1"))
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: time.Hour.Milliseconds()})
	b.open(s, "tasks"+scope)
	b.see("Snoozed")
	wantRows(t, b, 1)
}

func finalFailure(_ *testing.T, b *browser, s *service) {
	id := s.submit("orders", "order", "1", client.SubmitOptions{}).TaskID
	s.settle(s.claim("orders"), task.Outcome{Kind: task.OutcomeFailed, Error: "refunded", Final: true})
	b.open(s, "tasks/"+id)
	b.see("only a fresh retry is accepted")
	b.click("Retry fresh")
	b.click("Retry task")
	b.see("Waiting for a worker")
	s.settle(s.claim("orders"), success("1"))
	b.open(s, "tasks/"+id)
	b.see("succeeded")
	if b.count(".heading button") > 0 {
		b.t.Error("a task that succeeded is offered a retry")
	}
}

func haltedPipeline(t *testing.T, b *browser, s *service) {
	id := s.pipeline("balances", "events")
	s.send(id, script, 9007199254740993)
	s.send(id, "a-17", slices.Repeat([]int64{10}, 30)...)
	s.send(id, "a-18", 5, -1, 7)
	s.send(s.pipeline("balances-eu", "events-eu"), "a-1", 1)

	b.open(s, "pipelines/"+id)
	b.see("a payment cannot be negative", `batch 3, row 1, key {"account":"a-18"}`, "1 batch\n", "2030-03-17 17:46:40.000250 UTC")
	b.see(script, "9007199254740993", "10 of 32 shown")
	b.photograph("pipeline")
	b.click("Load more")
	b.see("32 of 32 shown")
	wantRows(t, b, 32)

	b.click("Pipelines")
	b.see("balances-eu", "no worker of the queue", "a payment cannot be negative")
	b.photograph("pipelines")

	b.click(id[:8])
	b.click("follow")
	b.see("Waiting for rows")
	b.click("Skip")
	b.click("Skip row")
	b.see("0 batches", "1 row or timer", "\"a-18\"\t12\t")
	wantRows(t, b, 1)
}

func onAPhone(t *testing.T, b *browser, s *service) {
	b.do(chromedp.EmulateViewport(390, 700))
	defer b.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
	lines := func(n int) string { return `["` + strings.Repeat(`\n`, n) + `",18446744073709551615]` }
	long := strings.Repeat("w", 128)
	large := s.submit(long, long, lines(task.MaxDataBytes/2-100), client.SubmitOptions{})
	id := s.pipeline(long, long)
	s.send(id, long, 1)
	for name, fragment := range map[string]string{
		"overview": "overview", "tasks": "tasks" + scope, "task": "tasks/" + large.TaskID, "pipeline": "pipelines/" + id,
	} {
		b.open(s, fragment)
		b.see(long)
		b.photograph("phone-" + name)
		if extra := run(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth - innerWidth")); extra > 0 {
			t.Errorf("the %s page is %d pixels too wide", name, extra)
		}
	}
	b.open(s, "tasks/"+s.submit("mail", "echo", lines(11_000), client.SubmitOptions{}).TaskID)
	b.click("Show all")
	b.see(`",18446744073709551615]`)
}

func TestTheConsoleIsServedWithoutATokenUnderAStrictPolicy(t *testing.T) {
	s := start(t)
	files := map[string]string{"/": "text/html", "/console/main.js": "text/javascript", "/console/base.css": "text/css"}
	for path, contentType := range files {
		reply, err := http.Get(s.host.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		policy := reply.Header.Get("Content-Security-Policy")
		strict := strings.HasPrefix(policy, "default-src 'none';") && !strings.Contains(policy, "unsafe") && !strings.Contains(policy, ":")
		if reply.StatusCode != http.StatusOK || !strings.HasPrefix(reply.Header.Get("Content-Type"), contentType) || !strict {
			t.Errorf("%s: got %d with %v", path, reply.StatusCode, reply.Header)
		}
	}
}
