package sim

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/shared/task"
)

// Every worker has the usual version of a program, all but one the newer, and none the missing.
const (
	usualVersion   = "1"
	newerVersion   = "2"
	missingVersion = "3"
)

var (
	blobPayload = newEvent("a payload is too large for a record")
	hugePayload = newEvent("a payload is too large for a frame")
	manyLanes   = newEvent("a fan-out has more lanes than are opened at once")
)

// habits is how one run's clients and handlers behave.
type habits struct {
	queues []string
	// Each is the chance for one payload or one attempt.
	blobs, failures, snoozes, trouble, turns float64
	// payloads counts those made, so that each is unique.
	payloads int
}

func (w *world) populate() {
	w.habits = habits{
		queues:   oneOf(w.dice, []string{trackedQueue}, []string{trackedQueue}, []string{trackedQueue, untrackedQueue}),
		blobs:    oneOf(w.dice, 0, 0.05, 0.3),
		failures: oneOf(w.dice, 0, 0.1, 0.4),
		snoozes:  oneOf(w.dice, 0, 0.05, 0.2),
		trouble:  oneOf(w.dice, 0, 0.1, 0.4),
		turns:    oneOf(w.dice, 0, 0.3, 0.7),
	}
	for _, queue := range w.habits.queues {
		for i := range w.between(2, 4) {
			w.spawn("worker", func(a *actor) { worker{actor: a, queue: queue, outdated: i == 0}.serve() })
		}
	}
	for range w.between(1, 3) {
		w.spawn("sweeper", (*actor).sweep)
	}
	if w.chance(0.25) {
		if w.startFeed(); w.chance(0.8) {
			return
		}
	}
	submissions := w.newSubmissions()
	for range w.between(1, 2) {
		w.spawn("submitter", func(a *actor) { a.submitAll(submissions) })
	}
	for _, operate := range []func(*actor){(*actor).cancelSome, (*actor).retrySome, (*actor).retrySome, (*actor).returnAtExpiry} {
		if w.chance(0.5) {
			w.spawn("operator", operate)
		}
	}
}

// newPayload returns canonical JSON that a careless round trip would alter.
func (w *world) newPayload(blobs float64) json.RawMessage {
	padding := 0
	if w.chance(blobs) {
		w.count(blobPayload)
		if padding = 4 << 10; w.chance(0.03) {
			w.count(hugePayload)
			padding = 32 << 10
		}
	}
	w.habits.payloads++
	return fmt.Appendf(nil, `[%d,18446744073709551615,-0.0,"\u0000<é>%s"]`, w.habits.payloads, strings.Repeat("x", padding))
}

// newDelay is sometimes longer than a message can wait.
func (w *world) newDelay() time.Duration {
	return oneOf(w.dice, 0, 0, time.Second, 5*time.Second, 5*time.Second, 90*time.Second, 14*time.Minute, 40*time.Minute)
}

func (w *world) newSpec(program string) spec {
	return spec{
		queue:   oneOf(w.dice, w.habits.queues...),
		program: task.Program{ID: program, Version: usualVersion},
		policy:  task.RetryPolicy{MaxAttempts: w.between(1, 4), RetryDelayMS: w.newDelay().Milliseconds()},
		timeout: oneOf(w.dice, time.Minute, 2*time.Minute),
	}
}

// newPlan keeps most fan-outs small, which finds more for the time spent. A lane has 16 slots.
func (w *world) newPlan() *plan {
	p := &plan{spec: w.newSpec("member"), mode: oneOf(w.dice, task.All, task.All, task.AllSettled, task.Race)}
	count := w.between(1, 6)
	p.limit = w.between(1, 6)
	switch size := w.IntN(200); {
	case size == 0:
		w.count(manyLanes)
		count, p.limit = w.between(130, 140), w.between(129, 140)
	case size < 30:
		count, p.limit = w.between(17, 40), oneOf(w.dice, 17, 18, 33)
	}
	if p.mode == task.All {
		p.maxFailures = oneOf(w.dice, 0, 0, 1, count/2, count)
	}
	for range count {
		p.items = append(p.items, w.newPayload(w.habits.blobs/4))
	}
	return p
}

func (p *plan) request() task.FanOut {
	return task.FanOut{
		Program: p.program, Items: p.items, Queue: p.queue, RetryPolicy: p.policy, AttemptTimeoutMS: p.timeout.Milliseconds(),
		MaxConcurrency: p.limit, Mode: p.mode, MaxFailures: p.maxFailures,
	}
}
