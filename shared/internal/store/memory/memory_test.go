package memory_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

func TestTheMemoryPortsConform(t *testing.T) {
	porttest.Run(t, func(*testing.T) port.Ports { return memory.New(time.Now) })
}

func send(t *testing.T, p port.Ports, delay time.Duration) {
	t.Helper()
	if err := p.Queues.Send(t.Context(), "q", port.Message{Body: []byte("hello"), Delay: delay}); err != nil {
		t.Fatal(err)
	}
}

func receive(t *testing.T, p port.Ports, want int) []port.Delivery {
	t.Helper()
	deliveries, err := p.Queues.Receive(t.Context(), "q", port.MaxReceive, 0)
	if err != nil || len(deliveries) != want {
		t.Fatalf("%d deliveries and error %v, want %d", len(deliveries), err, want)
	}
	return deliveries
}

type reply struct {
	deliveries int
	waited     time.Duration
	err        error
}

// block returns once a receiver of one message is blocked.
func block(ctx context.Context, p port.Ports) <-chan reply {
	replies, start := make(chan reply, 1), time.Now()
	go func() {
		deliveries, err := p.Queues.Receive(ctx, "q", 1, port.MaxReceiveWait)
		replies <- reply{len(deliveries), time.Since(start), err}
	}()
	synctest.Wait()
	return replies
}

func wantReply(t *testing.T, replies <-chan reply, want reply) {
	t.Helper()
	if got := <-replies; got.deliveries != want.deliveries || got.waited != want.waited || !errors.Is(got.err, want.err) {
		t.Errorf("reply %+v, want %+v", got, want)
	}
}

func TestAMessageComesBackUntilItsLatestReceiptDeletesIt(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	p := memory.New(func() time.Time { return now })
	remove := func(delivery port.Delivery) {
		if err := p.Queues.Delete(t.Context(), "q", delivery.Receipt); err != nil {
			t.Fatal(err)
		}
	}
	send(t, p, 0)
	first := receive(t, p, 1)[0]
	now = now.Add(memory.VisibilityTimeout - 1)
	receive(t, p, 0)
	now = now.Add(1)
	receive(t, p, 1)
	remove(first)
	now = now.Add(memory.VisibilityTimeout)
	remove(receive(t, p, 1)[0])
	now = now.Add(memory.VisibilityTimeout)
	receive(t, p, 0)
}

func TestBlockedReceiversWakeExactlyWhenAMessageIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := memory.New(time.Now)
		replies := block(t.Context(), p)
		send(t, p, 0)
		wantReply(t, replies, reply{deliveries: 1})

		replies = block(t.Context(), p)
		send(t, p, time.Hour/4)
		send(t, p, 3*time.Second)
		wantReply(t, replies, reply{deliveries: 1, waited: 3 * time.Second})

		wantReply(t, block(t.Context(), p), reply{waited: port.MaxReceiveWait})
		wantReply(t, block(t.Context(), p), reply{deliveries: 1, waited: memory.VisibilityTimeout - port.MaxReceiveWait - 3*time.Second})
	})
}

func TestAReceiverThatLeavesPassesItsMessageOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := memory.New(time.Now)
		ctx, cancel := context.WithCancel(t.Context())
		leaving, staying := block(ctx, p), block(t.Context(), p)
		cancel()
		send(t, p, 0)
		wantReply(t, leaving, reply{err: context.Canceled})
		wantReply(t, staying, reply{deliveries: 1})
	})
}

func TestWakeTellsReceiversThatAFakeClockMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		p := memory.New(func() time.Time { return now })
		send(t, p, time.Minute)
		replies := block(t.Context(), p)
		now = now.Add(time.Minute)
		memory.Wake(p)
		wantReply(t, replies, reply{deliveries: 1})
	})
}
