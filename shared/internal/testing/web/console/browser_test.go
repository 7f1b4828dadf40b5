package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "write a picture of each page into this folder")

const (
	// patience only bounds a test that is failing.
	patience = time.Minute

	desktopWidth, desktopHeight = 1200, 700
)

// browser is one headless Chromium. A script error, or a breach of the content
// security policy, fails its test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // It does not start as root otherwise.
	}
	ctx, stopChromium := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, heard := chromedp.Console(ctx), make(chan struct{})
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
	t.Cleanup(func() {
		closeTab()
		stopChromium()
		<-heard
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("%v, on this page:\n%s", err, text)
	}
	return value
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// open loads the console afresh, at a fragment.
func (b *browser) open(s *service, fragment string) {
	b.t.Helper()
	b.leave()
	b.do(chromedp.Navigate(s.host.URL + "/#/" + fragment))
}

func (b *browser) leave() {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"))
}

func (b *browser) signIn(s *service, secret string) {
	b.t.Helper()
	b.open(s, "")
	b.fill("token", secret)
	b.click("Sign in")
}

// see waits until the page shows all the texts.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	const shows = `(texts) => document.querySelector("main[aria-busy=false]") && texts.every((t) => document.body.innerText.includes(t))`
	run(b, chromedp.PollFunction[bool](shows, chromedp.WithPollingArgs(texts), chromedp.WithPollingTimeout(patience/2)))
}

func (b *browser) miss(texts ...string) {
	b.t.Helper()
	page := run(b, chromedp.Evaluate[string]("document.body.innerText"))
	for _, text := range texts {
		if strings.Contains(page, text) {
			b.t.Errorf("the page shows %q:\n%s", text, page)
		}
	}
}

// click presses the link or the button with this text.
func (b *browser) click(text string) {
	b.t.Helper()
	b.do(chromedp.Click(fmt.Sprintf(`//*[self::a or self::button][normalize-space()=%q]`, text)))
}

func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.do(chromedp.SetValue(chromedp.CSS(fmt.Sprintf("[name=%s]", name)), text))
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
}

// photograph saves the page, if pictures were asked for.
func (b *browser) photograph(name string) {
	b.t.Helper()
	const asPNG = 100
	if *screenshots == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.FullScreenshot(asPNG)), 0o644); err != nil {
		b.t.Fatal(err)
	}
}
