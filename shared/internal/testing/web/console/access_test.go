package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/task"
)

func TestATokenDecidesWhatIsShownAndOffered(t *testing.T) {
	s := start(t)
	failed := s.failedTask("1", "declined")
	reader := s.token(task.Grant{Role: task.RoleReader, TenantID: "acme", Namespace: "billing"})
	b := newTab(s, "")
	b.signIn("errand_wrong")
	b.see("The token was refused")
	b.photograph("sign-in")
	b.signIn(reader.Secret)
	b.see("token "+reader.TokenID[:8]+" · reader · acme · billing", "Failed 1")
	b.miss("Retry", "Hooks", "Limits", "Queues")
	b.click("declined")
	b.click(failed.TaskID[:8])
	b.wantCount(".heading button", 0)

	b.click("Sign out")
	b.signIn(s.token(task.Grant{Role: task.RoleClient, TenantID: "globex"}).Secret)
	b.see("Not found")
	own := submission("mail", "send-newsletter", "1")
	own.TenantID = "globex"
	s.submitWith(own, client.SubmitOptions{})
	for _, fragment := range []string{"overview?by=tenant", "failures", "tasks", "search?text=order-1042"} {
		b.open(fragment)
		b.miss("acme", "declined", "charge-card", "cannot be")
	}
	b.see("send-newsletter")

	b.click("Sign out")
	b.signIn(s.token(task.Grant{Role: task.RoleReader}).Secret)
	b.open("failures")
	b.click("declined")
	b.see(failed.TaskID[:8])

	b.click("Sign out")
	b.signIn(s.token(task.Grant{Role: task.RoleWorker, Queues: []string{"mail"}}).Secret)
	b.open("")
	b.see("mail 1")
	b.miss("payments", "Tasks")
}

// heard waits for the storage event by which a tab learns what another did.
func (b *tab) heard(text string) {
	b.t.Helper()
	run(b, chromedp.PollFunction[bool](`(text) => document.body.innerText.includes(text)`, chromedp.WithPollingArgs(text)))
}

func TestSigningOutClearsEveryTab(t *testing.T) {
	s := start(t)
	id := s.failedTask(`"a secret"`, "declined").TaskID
	first, second := signedIn(s, "tasks/"+id), signedIn(s, "tasks/"+id)
	second.click("Retry")
	first.click("Sign out")
	second.heard("Sign in")
	second.miss("a secret", "on-call", "Retry")

	// A token that is kept for the browser reaches the other tab too, whose header then names it.
	first.click("Stay signed in on this browser")
	first.signIn(s.token(task.Grant{Role: task.RoleReader, Name: "auditor"}).Secret)
	second.heard("auditor · reader")
	second.click("Sign out")
	first.heard("Sign in")
	first.miss("a secret", "auditor")
}

func TestAPageFromTheBackForwardCacheIsReadAgainOrSignedOut(t *testing.T) {
	s := startPreferringAWS(t)
	s.gateway.storable.Store(true)
	id := s.submit("mail", "send-receipt", `"a secret"`).TaskID
	b, other := signedIn(s, "tasks/"+id), signedIn(s, "tasks/"+id)
	b.script(`window.cached = []; addEventListener("pagehide", () => cached.push(document.body.innerText))`)
	away := func(times int, meanwhile func()) {
		t.Helper()
		run(b, chromedp.Navigate(s.gateway.URL+"/healthz"))
		meanwhile()
		b.script("history.back()")
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
			// The script fails while the tab is between two pages.
			if path, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.pathname")); path == "/" {
				break
			}
		}
		b.do()
		if at := eval[[]string](b, "window.cached ?? []"); len(at) != times || strings.Contains(at[times-1], "a secret") {
			t.Fatalf("the page must come from the cache, and have been blank while it was there; it had %q", at)
		}
	}
	away(1, func() { s.settle(s.claim("mail"), success("1")) })
	b.see("succeeded", "a secret")
	away(2, func() { other.click("Sign out") })
	b.see("Sign in")
	b.miss("a secret")
}

func TestARevocationInAnotherProcessIsSaidWithinAMinute(t *testing.T) {
	s := startPreferringAWS(t)
	b := signedIn(s, "tasks/"+s.submit("mail", "send-receipt", `"a secret"`).TaskID)
	b.click("Live") // Not even a page that is frozen may stay readable.
	_, elsewhere := host.API(app.New(s.config), false)
	check(t, elsewhere.Revoke(t.Context(), s.admin.TokenID))
	const step = 10 * time.Second
	for passed := step; passed < time.Minute; passed += step {
		s.ago(-passed)
		b.wait(step)
	}
	b.see("The token was refused", "revoked")
	b.miss("a secret", "on-call")
}

func TestTheConsoleIsServedWithoutATokenUnderAStrictPolicy(t *testing.T) {
	s := start(t)
	for path, contentType := range map[string]string{
		"/": "text/html", "/console/main.js": "text/javascript", "/console/base.css": "text/css",
		"/console/uplot-license.txt": "text/plain", "/console/preact-license.txt": "text/plain",
	} {
		reply := must(http.Get(s.host.URL + path))(t) //nolint:bodyclose // The linter does not see through must.
		reply.Body.Close()
		policy := reply.Header.Get("Content-Security-Policy")
		strict := strings.HasPrefix(policy, "default-src 'none';") && !strings.Contains(policy, "unsafe") && !strings.Contains(policy, ":")
		if reply.StatusCode != http.StatusOK || !strings.HasPrefix(reply.Header.Get("Content-Type"), contentType) || !strict {
			t.Errorf("%s: got %d with %v", path, reply.StatusCode, reply.Header)
		}
	}
}
