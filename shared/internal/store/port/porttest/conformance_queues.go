package porttest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/port"
)

var queueScenarios = []scenario{
	{"a message is delivered once, to its own queue, with its trace", messageRoundTrips},
	{"any number of messages go in one send", manyMessages},
	{"a delayed message is never early", delayIsKept},
	{"blocked receivers share what is sent", blockedReceivers},
	{"depths count each kind of message", depthsCount},
	{"messages are accepted up to their limits", messageLimits},
	{"a receive has limits and obeys its context", receiveLimits},
}

func message(body string) port.Message { return port.Message{Body: []byte(body)} }

// receive collects count deliveries from queueA.
func receive(t *testing.T, p port.Ports, count int) []port.Delivery {
	t.Helper()
	var all []port.Delivery
	for len(all) < count {
		limit := min(count-len(all), port.MaxReceive)
		some, err := p.Queues.Receive(t.Context(), queueA, limit, port.MaxReceiveWait)
		if err != nil || len(some) == 0 || len(some) > limit {
			t.Fatalf("after %d of %d messages: %d more for a limit of %d, and error %v", len(all), count, len(some), limit, err)
		}
		all = append(all, some...)
	}
	return all
}

func wantNoDelivery(t *testing.T, p port.Ports, queue string) {
	t.Helper()
	if got, err := p.Queues.Receive(t.Context(), queue, port.MaxReceive, 0); err != nil || len(got) > 0 {
		t.Errorf("%d deliveries from %s and error %v, want neither", len(got), queue, err)
	}
}

func wantBodies(t *testing.T, deliveries []port.Delivery, messages []port.Message) {
	t.Helper()
	var got, want []string
	for _, delivery := range deliveries {
		got = append(got, string(delivery.Body))
	}
	for _, m := range messages {
		want = append(want, string(m.Body))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("bodies %.40q, want %.40q", got, want)
	}
}

func messageRoundTrips(t *testing.T, p port.Ports) {
	const body = "{\"<é&>\"}\t\r\n\u007f\uFFFD\U0010FFFF"
	sent := port.Message{Body: []byte(body), Group: "tenant-1", Trace: "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1"}
	must(t, p.Queues.Send(t.Context(), queueA, sent))
	clear(sent.Body)
	wantNoDelivery(t, p, queueB)
	got := receive(t, p, 1)[0]
	if string(got.Body) != body || got.Trace != sent.Trace {
		t.Errorf("body %q and trace %q, want %q and %q", got.Body, got.Trace, body, sent.Trace)
	}
	wantNoDelivery(t, p, queueA)
	must(t, p.Queues.Delete(t.Context(), queueA, got.Receipt))
	must(t, p.Queues.Delete(t.Context(), queueA, got.Receipt))
}

func manyMessages(t *testing.T, p port.Ports) {
	const small, large, largeBytes = 23, 3, 400_000 // past both limits of one SQS batch
	var messages []port.Message
	for i := range small {
		messages = append(messages, message(fmt.Sprint(i)))
	}
	for i := range large {
		messages = append(messages, message(fmt.Sprint(i, text(largeBytes))))
	}
	must(t, p.Queues.Send(t.Context(), queueA))
	must(t, p.Queues.Send(t.Context(), queueA, messages...))
	wantBodies(t, receive(t, p, len(messages)), messages)
	wantNoDelivery(t, p, queueA)
}

func delayIsKept(t *testing.T, p port.Ports) {
	const delay = 300 * time.Millisecond // rounding it down would make it none
	start := time.Now()
	must(t, p.Queues.Send(t.Context(), queueA, port.Message{Body: []byte("later"), Delay: delay}))
	receive(t, p, 1)
	if waited := time.Since(start); waited < delay {
		t.Errorf("delivered after %v, want at least %v", waited, delay)
	}
}

func blockedReceivers(t *testing.T, p port.Ports) {
	messages := []port.Message{message("1"), message("2"), message("3")}
	replies := make([][]port.Delivery, len(messages))
	var group errgroup.Group
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = p.Queues.Receive(t.Context(), queueA, 1, port.MaxReceiveWait)
			return err
		})
	}
	wantNoDelivery(t, p, queueA)
	must(t, p.Queues.Send(t.Context(), queueA, messages...))
	must(t, group.Wait())
	wantBodies(t, slices.Concat(replies...), messages)
}

func depthsCount(t *testing.T, p port.Ports) {
	must(t, p.Queues.Send(t.Context(), queueB, port.Message{Body: []byte("later"), Delay: port.MaxDelay}))
	must(t, p.Queues.Send(t.Context(), queueA, message("1"), message("2"), message("3"), message("4")))
	must(t, p.Queues.Delete(t.Context(), queueA, receive(t, p, 2)[0].Receipt))
	got, err := p.Queues.Depths(t.Context())
	must(t, err)
	if want := []port.Depth{{Queue: queueA, Ready: 2, InFlight: 1}, {Queue: queueB, Delayed: 1}}; !slices.Equal(got, want) {
		t.Errorf("depths %+v, want %+v", got, want)
	}
}

func messageLimits(t *testing.T, p port.Ports) {
	body := []byte("legal")
	for name, refused := range map[string]port.Message{
		"an empty body":            message(""),
		"a body one byte too long": message(text(port.MaxMessageBytes + 1)),
		"a NUL":                    message("a\x00"),
		"a control character":      message("a\x1f"),
		"U+FFFE":                   message("a\uFFFE"),
		"U+FFFF":                   message("a\uFFFF"),
		"a body that is not UTF-8": message("a\xff"),
		"a long delay":             {Body: body, Delay: port.MaxDelay + 1},
		"a negative delay":         {Body: body, Delay: -1},
		"a long group":             {Body: body, Group: text(port.MaxGroupBytes + 1)},
		"a group with a space":     {Body: body, Group: "a b"},
		"a group beyond ASCII":     {Body: body, Group: "é"},
	} {
		wantError(t, name, p.Queues.Send(t.Context(), queueA, message("beside it"), refused), port.ErrRefused)
	}
	wantNoDelivery(t, p, queueA)
	largest := []port.Message{{Body: []byte(text(port.MaxMessageBytes)), Group: text(port.MaxGroupBytes)}}
	must(t, p.Queues.Send(t.Context(), queueA, largest...))
	wantBodies(t, receive(t, p, 1), largest)
}

func receiveLimits(t *testing.T, p port.Ports) {
	wantError(t, "no limit", errorOf(p.Queues.Receive(t.Context(), queueA, 0, 0)), port.ErrRefused)
	wantError(t, "a high limit", errorOf(p.Queues.Receive(t.Context(), queueA, port.MaxReceive+1, 0)), port.ErrRefused)
	wantError(t, "a long wait", errorOf(p.Queues.Receive(t.Context(), queueA, 1, port.MaxReceiveWait+1)), port.ErrRefused)
	ctx := endedContext(t)
	wantError(t, "an ended context", errorOf(p.Queues.Receive(ctx, queueA, 1, port.MaxReceiveWait)), ctx.Err())
	if got, err := p.Queues.Receive(t.Context(), queueA, 1, time.Millisecond); err != nil || len(got) > 0 {
		t.Errorf("%d deliveries from an empty queue and error %v, want neither", len(got), err)
	}
}
