package sim

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

var (
	oldFrame        = newEvent("a frame of an old run arrives")
	idleFrame       = newEvent("a frame starts nothing")
	programDeclined = newEvent("a worker lacks a program")
)

// worker runs one attempt at a time.
type worker struct {
	*actor
	queue string
	// outdated workers have only the usual version of each program.
	outdated bool
}

func (w worker) serve() {
	for mail := w.mail[w.queue]; ; {
		rung := mail.rung
		var deliveries []port.Delivery
		err := w.perform("receive", &intent{}, func(ctx context.Context) (err error) {
			deliveries, err = w.backend.Ports.Queues.Receive(ctx, w.queue, 1, 0)
			return err
		})
		if len(deliveries) > 0 {
			w.handle(deliveries[0])
		} else if err == nil && mail.rung == rung {
			w.await(mail)
		}
	}
}

func (w worker) has(program task.Program) bool {
	has := program.Version == usualVersion || (program.Version == newerVersion && !w.outdated)
	if !has {
		w.count(programDeclined)
	}
	return has
}

func (w worker) handle(delivery port.Delivery) {
	var frame task.DispatchRequest
	if err := frame.UnmarshalJSON(delivery.Body); err != nil {
		w.failf("bad message: %v", err)
		return
	}
	if frame.Labels[task.LabelPipeline] != "" {
		w.runPipeline(delivery, frame)
		return
	}
	if f := w.audit.runs[frame.RunID]; f != nil && f.task.run != frame.RunID {
		w.count(oldFrame)
	}
	var claimed *tasks.Claimed
	in := &intent{accept: &frame}
	err := w.perform("accept", in, func(ctx context.Context) (err error) {
		claimed, err = w.engine.Accept(ctx, w.queue, frame, w.has)
		return err
	})
	if err != nil || !w.acknowledge(delivery) {
		return
	}
	if claimed == nil {
		w.count(idleFrame)
		return
	}
	if w.audit.checkClaim(claimed.Claim, in.claimed); w.violation != nil {
		return
	}
	if frame.Labels[task.LabelInput] == "" && !bytes.Equal(frame.Input, claimed.Data) {
		w.failf("altered payload: a frame of %s carries %.60q", in.claimed.unit.name, frame.Input)
	}
	handler{actor: w.actor, attempt: in.claimed, held: claimed.Held}.run()
}

// acknowledge deletes a message, and reports whether the process is still alive.
func (w worker) acknowledge(delivery port.Delivery) bool {
	return !errors.Is(w.perform("delete the message", &intent{}, func(ctx context.Context) error {
		return w.backend.Ports.Queues.Delete(ctx, w.queue, delivery.Receipt)
	}), errCrashed)
}

// stall is silent for longer than the window, and often just until another worker has taken over.
func (a *actor) stall(overtaken func() bool) bool {
	a.sleep(window)
	for left := a.between(0, 120); left > 0 && !overtaken(); left-- {
		a.sleep(time.Second / 2)
	}
	return overtaken()
}
