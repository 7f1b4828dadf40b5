package memory_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
)

func sendMany(t *testing.T, q port.Queues, count int, message port.Message) {
	t.Helper()
	if err := q.Send(t.Context(), "q", slices.Repeat([]port.Message{message}, count)...); err != nil {
		t.Fatal(err)
	}
}

// next returns the bodies of the next messages, joined.
func next(t *testing.T, q port.Queues, count int) (bodies string) {
	t.Helper()
	for range count {
		deliveries, err := q.Receive(t.Context(), "q", 1, 0)
		if err != nil || len(deliveries) != 1 {
			t.Fatalf("got %d messages: %v", len(deliveries), err)
		}
		bodies += string(deliveries[0].Body)
	}
	return bodies
}

func TestAnUrgentMessagePassesABacklog(t *testing.T) {
	q := memory.New(time.Now).Queues
	sendMany(t, q, 2, port.Message{Body: []byte("l"), Priority: port.Low})
	sendMany(t, q, 10_000, port.Message{Body: []byte("n")})
	next(t, q, 5)
	sendMany(t, q, 2, port.Message{Body: []byte("h"), Priority: port.High})
	if got := next(t, q, 3); got != "hhn" {
		t.Errorf("got %s", got)
	}
}

func TestLowerPrioritiesAreSlowedAndNotStarved(t *testing.T) {
	q := memory.New(time.Now).Queues
	for body, priority := range map[string]port.Priority{"h": port.High, "n": port.Normal, "l": port.Low} {
		sendMany(t, q, 500, port.Message{Body: []byte(body), Priority: priority})
	}
	got := next(t, q, 210)
	if normal, low := strings.Count(got, "n"), strings.Count(got, "l"); normal != 20 || low != 10 {
		t.Errorf("of 210 messages, %d were normal and %d low", normal, low)
	}
}

func TestTenantsTakeTurnsAlsoWithDelayedMessages(t *testing.T) {
	now := time.Now()
	q := memory.New(func() time.Time { return now }).Queues
	sendMany(t, q, 1000, port.Message{Body: []byte("a"), Group: "a"})
	next(t, q, 100)
	sendMany(t, q, 3, port.Message{Body: []byte("b"), Group: "b"})
	sendMany(t, q, 2, port.Message{Body: []byte("c"), Group: "c", Delay: time.Second})
	now = now.Add(time.Second)
	if got := next(t, q, 10); got != "abcabcabaa" {
		t.Errorf("got %s", got)
	}
	// A tenant that always has just one message does not keep the backlog waiting either.
	for range 3 {
		if sendMany(t, q, 1, port.Message{Body: []byte("b"), Group: "b"}); !strings.Contains(next(t, q, 2), "a") {
			t.Fatal("the backlog got no turn")
		}
	}
}
