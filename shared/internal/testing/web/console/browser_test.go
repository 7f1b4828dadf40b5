package console_test

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "write pictures of each page into this folder: light and dark, wide and narrow")

//go:embed testdata/driver.js
var driver string

const (
	// patience only bounds a test that is failing.
	patience = 40 * time.Second
	// soon is the time within which an open page must show a change.
	soon = 8 * time.Second

	desktopWidth, phoneWidth, height = 1280, 390, 800
)

var stopChromium = func() {}

// chromium starts the one browser that all tests share.
var chromium = sync.OnceValues(func() (context.Context, error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // It does not start as root otherwise.
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	stopChromium = func() {
		closeBrowser()
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

func TestMain(m *testing.M) {
	defer func() { stopChromium() }()
	m.Run()
}

// tab is one tab on the console of a service. Its clock stands still until the test moves it.
// A script error, or a breach of the content security policy, fails the test.
type tab struct {
	t   *testing.T
	s   *service
	ctx context.Context
}

// newTab opens the console at a fragment, without signing in.
func newTab(s *service, fragment string) *tab {
	t := s.t
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip("chromium is not on PATH")
	}
	ctx := takeTab(t)
	listening, stopListening := context.WithCancel(ctx)
	messages, heard := chromedp.Console(listening), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser also reports each refusal of the API, which the console shows by itself.
			if message.Source != "network" && (message.IsException() || message.Type == chromedp.ConsoleError) {
				t.Errorf("the page reported: %s", message)
			}
		}
	}()
	b := &tab{t, s, ctx}
	t.Cleanup(func() {
		stopListening()
		<-heard
		// The event stops the console, as when it is left. With another path, the next test's URL loads it afresh.
		b.script(`dispatchEvent(new Event("pagehide")); localStorage.clear(); sessionStorage.clear(); history.replaceState(null, "", "/left")`)
		freeTabs = append(freeTabs, ctx)
	})
	b.do(chromedp.EmulateViewport(desktopWidth, height), chromedp.Navigate(s.gateway.URL+"/#/"+fragment))
	return b
}

// freeTabs holds the tabs that earlier tests have finished with. A new one takes a new process, which is slow to start.
var freeTabs []context.Context

func takeTab(t *testing.T) (ctx context.Context) {
	if n := len(freeTabs); n > 0 {
		ctx, freeTabs = freeTabs[n-1], freeTabs[:n-1]
		return ctx
	}
	ctx, _ = chromedp.NewContext(must(chromium())(t)) // It closes with the browser.
	must(chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: driver}))(t)
	// Otherwise only the tab that was opened last counts as visible.
	must(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))(t)
	return ctx
}

// signedIn opens the console at a fragment, as an admin.
func signedIn(s *service, fragment string) *tab {
	s.t.Helper()
	b := newTab(s, fragment)
	b.signIn(s.admin.Secret)
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("%v, on this page:\n%.3000s", err, text)
	}
	return value
}

// eval returns the value of a script, or of its promise.
func eval[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

func (b *tab) script(format string, args ...any) {
	b.t.Helper()
	eval[chromedp.Void](b, format, args...)
}

// do acts as the user, and waits until the page has nothing left to do.
func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
	b.script("driver.settle()")
}

// open follows a link to a fragment.
func (b *tab) open(fragment string) {
	b.t.Helper()
	b.script("location.hash = %q; driver.settle()", "#/"+fragment)
}

func (b *tab) back() {
	b.t.Helper()
	b.script(`new Promise((done) => { addEventListener("hashchange", done); history.back(); }).then(driver.settle)`)
}

func (b *tab) signIn(secret string) {
	b.t.Helper()
	b.fill("token", secret)
	b.click("Sign in")
}

// wait moves the page's clock on.
func (b *tab) wait(d time.Duration) {
	b.t.Helper()
	b.script("driver.pass(%d, true)", int(d.Seconds()))
}

// text returns what the page shows, with each run of white space as one space.
func (b *tab) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, "document.body.innerText")), " ")
}

func (b *tab) see(texts ...string) {
	b.t.Helper()
	shown := b.text()
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			b.t.Fatalf("the page does not show %q:\n%.3000s", text, shown)
		}
	}
}

func (b *tab) miss(texts ...string) {
	b.t.Helper()
	shown := b.text()
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("the page shows %q:\n%.3000s", text, shown)
		}
	}
}

// await moves the page's clock on until it shows a text. It is for what the service does in the background.
func (b *tab) await(text string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(b.text(), text) && time.Now().Before(deadline); {
		b.wait(time.Second)
	}
	b.see(text)
}

// press clicks the control with this text, and does not wait for what follows.
func (b *tab) press(text string) {
	b.t.Helper()
	at := eval[[2]float64](b, "driver.locate(%q)", text)
	run(b, chromedp.MouseClickXY(at[0], at[1]))
}

func (b *tab) click(text string) {
	b.t.Helper()
	b.press(text)
	b.do()
}

func (b *tab) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.script(`(document.querySelector("dialog") ?? document).querySelector("[name=%s]").value = %q`, name, text)
}

func (b *tab) search(text string) {
	b.t.Helper()
	b.keys("/")
	b.fill("text", text)
	b.keys("\r")
}

func (b *tab) wantCount(selector string, want int) {
	b.t.Helper()
	if got := eval[int](b, "document.querySelectorAll(%q).length", selector); got != want {
		b.t.Errorf("the page has %d of %q, want %d:\n%.3000s", got, selector, want, b.text())
	}
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, height))
	b.script("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
}

// photograph saves the page in each look, if pictures were asked for.
func (b *tab) photograph(name string) {
	b.t.Helper()
	const asPNG = 100
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(b.t)
		for _, width := range []int64{phoneWidth, desktopWidth} {
			b.resize(width)
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
			check(b.t, os.WriteFile(file, run(b, chromedp.FullScreenshot(asPNG)), 0o644))
		}
	}
}
