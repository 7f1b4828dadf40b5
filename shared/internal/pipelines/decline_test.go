package pipelines_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/process"
)

// declineFor hands every message to a worker that uses HTTP, for that long or until there are none. It returns their number.
func (w *world) declineFor(d time.Duration) (messages int) {
	for end := w.now.Add(d); len(w.sent) > 0 && w.sent[0].at.Before(end); messages++ {
		next := w.sent[0]
		if w.sent = w.sent[1:]; next.at.After(w.now) {
			w.now = next.at
		}
		w.check(w.service.Decline(w.ctx, queue, next.frame))
	}
	return messages
}

func TestAPipelineWhoseOnlyWorkersUseHTTPHaltsWithTheReason(t *testing.T) {
	w := newWorld(t, probe())
	w.send(adding(1))
	w.sent = slices.Repeat(w.sent, 5) // The copies must die out.
	if messages := w.declineFor(24 * time.Hour); messages > 130 || len(w.sent) > 0 {
		t.Errorf("%d messages were declined, and %d are left", messages, len(w.sent))
	}
	halt := w.halt(process.HaltUnknownFunction)
	if !strings.Contains(halt.Message, "workers that use HTTP cannot run pipelines") {
		t.Errorf("the message is %q", halt.Message)
	}
	w.resume(halt.HaltID)
	w.expect("k0 add absent")
}

func TestAPipelineWaitsForABusyWorkerThatHasItsFunction(t *testing.T) {
	for name, declinedFirst := range map[string]bool{"the worker took declined work": true, "the worker has long been busy": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, probe())
			for range 100 * 32 { // Enough for 100 commits.
				w.send(rows())
			}
			if declinedFirst {
				w.declineFor(time.Second)
				w.now = w.sent[0].at
			}
			busy := w.claim()
			w.function.Descriptor.PipelineStateID = "waiting"
			w.id = w.create().PipelineID
			w.send(adding(1))
			for range 40 {
				w.declineFor(4 * time.Minute)
				_, err := busy.ProcessNext(w.ctx)
				w.check(err)
			}
			if status := w.status(); status.Error != nil {
				t.Fatalf("the pipeline halted while the worker was busy: %+v", status.Error)
			}
			w.declineFor(2 * time.Hour)
			w.halt(process.HaltUnknownFunction)
		})
	}
}
