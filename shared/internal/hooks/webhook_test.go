package hooks_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// receiver is a loopback server that notes each request.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	seen   []received
	answer http.HandlerFunc
}

type received struct {
	header http.Header
	body   []byte
}

func (r received) id() string { return r.header.Get("webhook-id") }

func (r received) verifies(secret string) bool {
	return must(standardwebhooks.NewWebhook(secret)).Verify(r.body, r.header) == nil
}

// newReceiver answers 200 until it is told otherwise.
func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // A short body fails the test's own checks.
		r.mu.Lock()
		r.seen = append(r.seen, received{request.Header, body})
		answer := r.answer
		r.mu.Unlock()
		if answer != nil {
			answer(w, request)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) answerWith(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *receiver) requests() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func endless(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("\x1b\xff<b>", 1000))
		}
	}
}

// failOnce makes a task fail, and does the work that follows at once.
func (w *world) failOnce() {
	w.submit("fail", failing)
	w.pass(0)
}

// awaitRetry moves the clock to a delivery's next attempt, and returns the delivery after it.
func (w *world) awaitRetry(delivery task.Task) task.Task {
	w.pass(delivery.WaitUntil.Sub(w.now()))
	return w.get(delivery.TaskID)
}

func TestTheStandardWebhooksLibraryVerifiesRequestsAlsoDuringARotation(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	secrets := []string{w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL).Secret}
	rotate := func() { secrets = append(secrets, must(w.Hooks.Rotate(t.Context(), "call")).Secret) }
	wantVerified := func(when string, want ...bool) {
		t.Helper()
		w.failOnce()
		all := r.requests()
		for i, secret := range secrets {
			wantEqual(t, when, all[len(all)-1].verifies(secret), want[i])
		}
	}
	wantVerified("at first", true)
	rotate()
	wantVerified("after a rotation", true, true)
	w.pass(day - time.Second)
	rotate()
	wantVerified("after a second one within the day", true, true, true)
	w.pass(time.Second)
	wantVerified("a day after the first", false, true, true)
	w.pass(day)
	wantVerified("a day after the second", false, false, true)

	first := r.requests()[0]
	wantEqual(t, "the id", first.id(), w.deliveries("call")[4].TaskID)
	wantEqual(t, "the content type", first.header.Get("Content-Type"), "application/json")
	wantEqual(t, "a secret is in the log", strings.Contains(w.log.String(), "whsec_"), false)
}

func TestRotationsInOneDayAreBounded(t *testing.T) {
	w := newWorld(t)
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, newReceiver(t).URL)
	for range 9 {
		must(w.Hooks.Rotate(t.Context(), "call"))
	}
	_, err := w.Hooks.Rotate(t.Context(), "call")
	wantEqual(t, "the tenth is refused", errors.Is(err, task.ErrConflict), true)
	w.pass(day)
	must(w.Hooks.Rotate(t.Context(), "call"))
}

func TestAReceiverThatMisbehavesGetsTheEventAgain(t *testing.T) {
	elsewhere := newReceiver(t)
	for cause, answer := range map[string]http.HandlerFunc{
		"no complete reply within":        hang,
		"redirects are not followed":      http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"200, but its reply did not end":  endless(http.StatusOK),
		`answered 500: "\x1b\xff<b>\x1b\`: endless(http.StatusInternalServerError),
		"the request failed":              func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		w, r := newWorld(t), newReceiver(t)
		secret := w.put("call", `{"on":["failed"],"to":{"url":"%s/?key=in-the-url"}}`, r.URL).Secret
		if r.answerWith(answer); strings.HasPrefix(cause, "no complete") {
			w.delivery.Timeout = time.Millisecond
			w.restart()
		}
		w.failOnce()
		d := w.deliveries("call")[0]
		if text := d.Error.Message; d.WaitReason != task.WaitRetryDelay || !strings.Contains(text, cause) ||
			len(text) > 1100 || strings.Contains(text, "in-the-url") {
			t.Errorf("%s: the delivery waits for %q after %q", cause, d.WaitReason, text)
		}
		r.answerWith(nil)
		w.delivery.Timeout = 0
		w.restart()
		wantEqual(t, cause, string(w.awaitRetry(d).Result), `{"status":200}`)
		for _, got := range r.requests() {
			wantEqual(t, cause+": each request is signed under the one id", got.id() == d.TaskID && got.verifies(secret), true)
		}
	}
	wantEqual(t, "redirects followed", len(elsewhere.requests()), 0)
}

func TestAReceiverThatIsDownForADayGetsItsEvent(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL)
	r.answerWith(unavailable)
	w.failOnce()
	d, back := w.deliveries("call")[0], w.now().Add(day)
	for d.WaitUntil.Before(back) && !d.State.Ended() {
		d = w.awaitRetry(d)
	}
	r.answerWith(nil)
	wantEqual(t, "the state", w.awaitRetry(d).State, task.Succeeded)
}

func TestRetriesEndAfterAboutThreeDaysAndAnOperatorCanTryAnotherURL(t *testing.T) {
	w, down, up := newWorld(t), newReceiver(t), newReceiver(t)
	secret := w.put("call", `{"on":["failed"],"to":{"url":%q}}`, down.URL).Secret
	down.answerWith(unavailable)
	w.failOnce()
	d := w.deliveries("call")[0]
	for range 18 {
		d = w.awaitRetry(d)
	}
	if span := d.EndedAt.Sub(d.CreatedAt).Round(time.Hour); d.State != task.Failed || span != 71*time.Hour || len(down.requests()) != 19 {
		t.Errorf("it is %s after %v and %d requests", d.State, span, len(down.requests()))
	}
	wantEqual(t, "deliveries, since one that fails sets off no hook", len(w.deliveries("call")), 1)

	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, up.URL)
	must(w.Tasks.Retry(t.Context(), tasks.Scope{}, d.TaskID, task.Retry{RunID: d.RunID}))
	w.pass(0)
	if got := up.requests(); len(got) != 1 || got[0].id() != d.TaskID || !got[0].verifies(secret) {
		t.Errorf("the new URL got %+v", got)
	}
}

func TestANewHookUnderAnOldNameGetsNoneOfTheOldEvents(t *testing.T) {
	w, old, successor := newWorld(t), newReceiver(t), newReceiver(t)
	first := w.put("call", `{"on":["failed"],"to":{"url":%q}}`, old.URL)
	old.answerWith(unavailable)
	w.failOnce()
	wantEqual(t, "deleting", w.Hooks.Delete(t.Context(), "call"), nil)
	second := w.put("call", `{"on":["failed"],"to":{"url":%q}}`, successor.URL)
	d := w.awaitRetry(w.deliveries("call")[0])
	if d.State != task.Failed || !strings.Contains(d.Error.Message, "deleted") || len(successor.requests()) > 0 {
		t.Errorf("the delivery is %s: %v", d.State, d.Error)
	}
	wantEqual(t, "it has a secret of its own", second.Secret != "" && second.Secret != first.Secret, true)
}

func TestAReceiverThatHangsHoldsOnlyAFewOfTheWorkersPlaces(t *testing.T) {
	const events, inFlight = 40, 16
	w, slow, healthy := newWorld(t), newReceiver(t), newReceiver(t)
	w.put("slow", `{"on":["cancelled"],"to":{"url":%q}}`, slow.URL)
	w.put("healthy", `{"on":["cancelled"],"to":{"url":%q}}`, healthy.URL)
	release := make(chan struct{})
	slow.answerWith(func(http.ResponseWriter, *http.Request) { <-release })
	for range events {
		must(w.Tasks.Cancel(t.Context(), acme, w.submit("echo", "1").TaskID))
	}
	ctx, feed, ended := t.Context(), w.feeds[durable.BuiltInQueue], make(chan struct{})
	for range 2 * events {
		message := must(w.ports.Queues.Receive(ctx, durable.BuiltInQueue, 1, 0))
		go func() {
			feed.Handle(ctx, message)
			ended <- struct{}{}
		}()
	}
	for range 2*events - inFlight {
		<-ended
	}
	// On a busy machine a few of the healthy receiver's deliveries may have been put off too.
	w.pass(11 * time.Second)
	wantEqual(t, "requests to the healthy receiver", len(healthy.requests()), events)
	wantEqual(t, "requests to the one that hangs", len(slow.requests()), inFlight)

	close(release)
	for range inFlight {
		<-ended
	}
	w.pass(time.Minute)
	for _, d := range w.deliveries("slow") {
		wantEqual(t, "it arrived at its first attempt", d.State == task.Succeeded && d.Attempt == 1, true)
	}
}

func TestAReceiverThatKeepsTimingOutIsLeftAloneForAMinute(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.delivery.Timeout = time.Millisecond
	w.restart()
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL)
	r.answerWith(hang)
	for range 4 {
		w.failOnce()
	}
	all := w.deliveries("call")
	wantEqual(t, "the third", strings.Contains(all[1].Error.Message, "no complete reply"), true)
	wantEqual(t, "the fourth", strings.Contains(all[0].Error.Message, "not sent this time"), true)
	w.pass(time.Minute)
	tried := func(d task.Task) bool {
		return d.Attempt == 2 && strings.Contains(d.Error.Message, "no complete reply")
	}
	wantEqual(t, "it is tried again", slices.ContainsFunc(w.deliveries("call"), tried), true)
}

func TestLoopbackIsRefusedUnlessItIsAllowed(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.delivery.Allowed = nil
	w.restart()
	w.put("call", `{"on":["failed"],"to":{"url":%q}}`, r.URL)
	w.failOnce()
	if d := w.deliveries("call")[0]; !strings.Contains(d.Error.Message, "not a public address") || len(r.requests()) > 0 {
		t.Errorf("the delivery is %+v", d)
	}
}

func TestNoLimitHoldsADeliveryBack(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.put("call", `{"on":["cancelled"],"to":{"url":%q}}`, r.URL)
	_, _, err := w.Limits.Put(t.Context(), "pause", task.Limit{Paused: true})
	wantEqual(t, "pausing everything", err, nil)
	held := w.submit("echo", "1")
	w.pass(0)
	wantEqual(t, "what the task waits for", w.get(held.TaskID).WaitReason, task.WaitLimit)
	must(w.Tasks.Cancel(t.Context(), acme, held.TaskID))
	w.pass(0)
	wantEqual(t, "requests", len(r.requests()), 1)
}
