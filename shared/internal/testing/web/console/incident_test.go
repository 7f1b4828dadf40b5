package console_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// incident plays an hour of work. For three minutes, 20 minutes ago, a bank times out on 12 charges a minute.
// It returns those tasks, and one that failed alike long before.
func (s *service) incident() (timedOut []string, earlier string) {
	s.t.Helper()
	random, serial := rand.New(rand.NewPCG(1, 2)), 0
	minute := time.Now().Truncate(time.Minute)
	work := func(ago int, tenant, queue, program string, outcome task.Outcome) string {
		at := func(ms int) { s.ago(time.Since(minute.Add(time.Duration(ms-60_000*ago) * time.Millisecond))) }
		serial++
		request, wait := submission(queue, program, fmt.Sprint(serial)), 40+random.IntN(200)
		if request.TenantID = tenant; ago <= 20 && ago >= 17 {
			wait *= 12
		}
		at(5000)
		id := s.submitWith(request, client.SubmitOptions{}).TaskID
		at(5000 + wait)
		claim := s.claim(queue)
		at(5300 + wait + random.IntN(900))
		s.settle(claim, outcome)
		return id
	}
	timeout := func() task.Outcome {
		return fatal(fmt.Sprintf("bank: request %d timed out after 30000 ms", 88_000+serial))
	}
	for ago := 59; ago > 0; ago-- {
		for range 2 + random.IntN(2) + ago/20%2 {
			work(ago, "acme", "mail", "send-receipt", success("1"))
		}
		switch {
		case ago <= 20 && ago >= 18:
			for range 12 {
				timedOut = append(timedOut, work(ago, "acme", "payments", "charge-card", timeout()))
			}
		case ago == 50:
			earlier = work(ago, "acme", "payments", "charge-card", timeout())
		case ago%19 == 0 || ago == 7:
			work(ago, "globex", "payments", "charge-card", fatal("card declined: insufficient funds"))
		default:
			for range 3 {
				work(ago, "globex", "payments", "charge-card", success("1"))
			}
		}
	}
	s.ago(0)
	return timedOut, earlier
}

// pointOn returns the point that lies a share of the way along a plot.
func (b *tab) pointOn(title string, share float64) [2]float64 {
	b.t.Helper()
	return eval[[2]float64](b, `(({ x, y, width }) => [x + width * %f, y + 50])(
		document.querySelector("[aria-label='%s'] .u-over").getBoundingClientRect())`, share, title)
}

func TestASpikeLeadsToItsFailureGroupsTheirTasksAndAPacedRetry(t *testing.T) {
	s := start(t)
	timedOut, earlier := s.incident()
	b := signedIn(s, "")
	b.see("Failed 40", "card declined: insufficient funds")
	b.wantCount(".plot canvas", 4)
	b.photograph("overview")
	b.click("By tenant")
	b.see("acme", "globex 159 156 3 1.9%")
	b.photograph("overview-by-tenant")
	b.click("All")

	// Dragging narrows the period, and is no click.
	from := b.pointOn("Throughput", 0.5)
	b.do(chromedp.MouseEvent(chromedp.MousePressed, from[0], from[1], chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, from[0]+60, from[1], chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseMoved, from[0]+130, from[1], chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, from[0]+130, from[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.see("Failed 36")
	b.back()

	// The plot has 61 minutes, and the middle of the spike is 19 from its end, or 20 if a minute has begun since.
	spike := b.pointOn("Failures", 41.5/61)
	b.do(chromedp.MouseClickXY(spike[0], spike[1]))
	b.see("Groups, largest first", "charge-card 36")
	b.wantCount("tbody tr", 1)
	b.photograph("failures")
	b.click(eval[string](b, `document.querySelector("tbody a").textContent`))
	b.wantCount("tbody tr", len(timedOut))
	b.photograph("tasks")

	b.click("Retry all…")
	b.see("This will retry 36 tasks", "Tenant all Namespace all State failed Failure group")
	b.photograph("bulk-retry")
	b.fill("per_second", "200")
	b.click("Retry 36 tasks")
	b.see("Bulk retry", `"per_second": 200`)
	b.await("It retried 36 tasks")
	b.see("36 of 36")
	b.photograph("operation")
	if slices.ContainsFunc(timedOut, func(id string) bool { return s.get(id).State != task.Queued }) || s.get(earlier).State != task.Failed {
		t.Error("the retry must touch the tasks of the spike, and no other")
	}
	b.open("failures")
	b.see("Bulk operations", "Bulk retry", "charge-card 1 ")
}

func TestAnIncidentCanBeRunByKeyboard(t *testing.T) {
	t.Run("in memory", func(t *testing.T) { runIncidentByKeyboard(t, start(t)) })
	t.Run("on AWS", func(t *testing.T) { runIncidentByKeyboard(t, startOnAWS(t, true)) })
}

func runIncidentByKeyboard(t *testing.T, s *service) {
	s.ago(30 * time.Minute)
	id := s.submit("payments", "charge-card", "1").TaskID
	s.settle(s.claim("payments"), fatal("declined"))
	s.ago(0)
	b := newTab(s, "")
	focused := func() string {
		return eval[string](b, `(({ ariaLabel, textContent }) => ariaLabel ?? textContent)(document.activeElement)`)
	}
	tabTo := func(label string) {
		t.Helper()
		for i := 0; focused() != label; i++ {
			if run(b, chromedp.KeyEvent(kb.Tab)); i > 40 {
				t.Fatalf("the Tab key does not reach %q", label)
			}
		}
	}
	b.keys(s.admin.Secret + "\r")
	tabTo("Failures over time")
	b.keys(kb.End + kb.PageDown + kb.PageDown + kb.PageDown + kb.ArrowRight)
	for i := 0; !eval[bool](b, `document.activeElement.ariaValueText.includes("failed 1")`); i++ {
		if b.keys(kb.ArrowLeft); i > 3 {
			t.Fatal("the arrow keys do not reach the failure")
		}
	}
	b.wait(2 * soon) // A refresh leaves the focus where it is.
	b.keys("\r")
	tabTo("Retry…")
	b.keys("\r")
	b.keys(kb.Escape)
	if b.wantCount("dialog[open]", 0); focused() != "Retry…" {
		t.Errorf("after the dialog, the focus is on %.40q", focused())
	}
	b.keys("\r")
	tabTo("Retry 1 task")
	b.keys("\r")
	b.await("It retried 1 task")
	if state := s.get(id).State; state != task.Queued {
		t.Errorf("the task is %s", state)
	}
}

func TestAQueueCountsTheTasksAndMembersThatWait(t *testing.T) {
	s := start(t)
	var ids []string
	for i := range 5 {
		ids = append(ids, s.submit("mail", "send-receipt", fmt.Sprint(i)).TaskID)
	}
	s.fanOut(40, 0)
	b := signedIn(s, "")
	b.see("documents 40", "mail 5")

	s.ago(-2 * time.Minute)
	s.host.Sweep(t.Context()) // It sends each task's message again.
	must(s.api.Cancel(t.Context(), ids[0]))(t)
	b.wait(soon)
	b.see("documents 40 2 min", "mail 4 2 min")

	b.open("tasks" + scope + "&state=queued")
	b.click("Cancel all…")
	b.click("Cancel 4 tasks")
	b.await("It cancelled 4 tasks")
	b.open("overview")
	b.see("mail 0")
}
