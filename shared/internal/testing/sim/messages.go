package sim

import (
	"context"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

var (
	messageLost     = newEvent("a message is lost")
	messageRepeated = newEvent("a message is repeated")
	messageLate     = newEvent("a message is late, and others may pass it")
	messagePassedOn = newEvent("a message comes early or is declined, and leads to another")
	sendCutShort    = newEvent("a failed send delivers only some of its messages")
)

// post carries out a send, one message at a time, so that each has its own fate.
func (w *world) post(by author, call porttest.Call, failing bool) error {
	messages := call.Messages
	if failing && len(messages) > 1 {
		w.count(sendCutShort)
		messages = messages[:w.between(1, len(messages)-1)]
	}
	for _, message := range messages {
		w.checkSend(by, w.frameOf(message.Body))
		deliver := func() { w.deliver(call.Queue, message) }
		if w.spendFault(w.conditions.repeatRate) {
			w.count(messageRepeated)
			w.after(w.lateness(), deliver)
		}
		switch {
		case w.spendFault(w.conditions.lossRate):
			w.count(messageLost)
			w.lostMessage, w.lastChange = true, max(w.lastChange, w.now) // Each loss needs another resend, and the budget bounds them.
		case w.spendFault(w.conditions.lateRate):
			w.count(messageLate)
			w.after(w.lateness(), deliver)
		default:
			deliver()
		}
	}
	return nil
}

func (w *world) lateness() time.Duration {
	return w.upTo(oneOf(w.random, w.conditions.latency, 10*time.Second, 2*time.Minute, 20*time.Minute))
}

func (w *world) deliver(queue string, message port.Message) {
	if err := w.ports.Queues.Send(context.Background(), queue, message); err != nil {
		w.failf("bad message: %v", err)
	}
	w.after(message.Delay, func() { w.wakeOne(w.idleWorkers[queue]) })
}

func (w *world) frameOf(body []byte) *task.DispatchRequest {
	frame := w.frames[string(body)]
	if frame == nil {
		frame = &task.DispatchRequest{}
		if err := frame.UnmarshalJSON(body); err != nil {
			w.failf("bad message: %v", err)
		}
		w.frames[string(body)] = frame
	}
	return frame
}

// workID names a task's run, a member or a pipeline, as its frames do.
type workID struct {
	id, run string
	ordinal uint64
}

func workOf(frame *task.DispatchRequest) workID {
	return workID{frame.WorkflowID, frame.RunID, frame.Ordinal}
}

// messageID is a piece of work with the number that its record has given to one message.
type messageID struct {
	workID
	number string
}

// sends is what has become of one message.
type sends struct {
	// bySweepers counts the sweepers' sends, and byOthers the rest.
	bySweepers, byOthers int
	// ledOn is set once a copy of the message has made a worker send another.
	ledOn bool
	// firstAt is when the message was first sent, and budget the faults that were then still to come.
	firstAt time.Duration
	budget  int
}

func (w *world) sendsOf(frame *task.DispatchRequest) *sends {
	id := messageID{workOf(frame), frame.Labels[task.LabelMessage]}
	if w.sent[id] == nil {
		w.sent[id] = &sends{firstAt: w.now, budget: w.conditions.budget}
	}
	return w.sent[id]
}

// checkSend checks that messages do not multiply. Each message is sent once by whoever numbered it, and
// again only by sweepers, at long intervals. Only the latest may lead to another, and only one copy of it.
func (w *world) checkSend(by author, frame *task.DispatchRequest) {
	if frame.Labels[task.LabelMessage] == "" {
		return
	}
	s := w.sendsOf(frame)
	if by.faulted && s.bySweepers+s.byOthers == 0 {
		s.budget++ // The fault of this very call has already left the budget.
	}
	if by.sweeps {
		// Sweepers may race at each resend, and a fault may make one forget that it has sent.
		rounds := 2 + int((w.now-s.firstAt)/maxIdle) + (s.budget-w.conditions.budget)*maxOutage
		if s.bySweepers++; s.bySweepers > w.sweepers*rounds {
			w.failf("messages multiply: sweepers have sent one message %d times in %v", s.bySweepers, w.now-s.firstAt)
		}
	} else if !by.faulted { // After a fault, a call may not know whether the message is its own to send.
		if s.byOthers++; s.byOthers > 1 {
			w.failf("messages multiply: %s sends a message that was sent before", by.name)
		}
	}
	if by.accept == nil || by.movedOn || workOf(by.accept) != workOf(frame) {
		return
	}
	w.count(messagePassedOn)
	cause := w.sendsOf(by.accept)
	received, _ := strconv.Atoi(by.accept.Labels[task.LabelMessage])
	if cause.ledOn || frame.Labels[task.LabelMessage] != strconv.Itoa(received+1) {
		w.failf("messages multiply: %s passes on message %d, which is a duplicate", by.name, received)
	}
	cause.ledOn = true
}
