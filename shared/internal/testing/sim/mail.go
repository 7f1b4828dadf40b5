package sim

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

var (
	messageLost     = newEvent("a message is lost")
	messageRepeated = newEvent("a message is repeated")
	messageLate     = newEvent("a message is late, and others may pass it")
	sendCutShort    = newEvent("a failed send delivers only some of its messages")
)

// post carries out a send, one message at a time, so that each has its own fate.
func (w *world) post(call porttest.Call, failing bool) error {
	messages := call.Messages
	if failing && len(messages) > 1 {
		w.count(sendCutShort)
		messages = messages[:w.between(1, len(messages)-1)]
	}
	for _, message := range messages {
		deliver := func() { w.deliver(call.Queue, message) }
		if w.strikes(w.weather.repeatRate) {
			w.count(messageRepeated)
			w.after(w.lateness(), deliver)
		}
		switch {
		case w.strikes(w.weather.lossRate):
			w.count(messageLost)
			w.lostMail = true
		case w.strikes(w.weather.lateRate):
			w.count(messageLate)
			w.after(w.lateness(), deliver)
		default:
			deliver()
		}
	}
	return nil
}

func (w *world) lateness() time.Duration {
	return w.upTo(oneOf(w.dice, w.weather.latency, 10*time.Second, 2*time.Minute, 20*time.Minute))
}

func (w *world) deliver(queue string, message port.Message) {
	if err := w.ports.Queues.Send(context.Background(), queue, message); err != nil {
		w.failf("bad message: %v", err)
	}
	w.wakeWorker(queue, message.Delay)
}

func (w *world) wakeWorker(queue string, after time.Duration) {
	w.after(after, func() { w.ringOne(w.mail[queue]) })
}
