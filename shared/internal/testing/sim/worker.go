package sim

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

// Every worker has the usual version of each program, all but one the newer, and none the missing.
const (
	usualVersion   = "1"
	newerVersion   = "2"
	missingVersion = "3"
)

var (
	workerDied    = newEvent("a worker dies during an attempt")
	workerFrozen  = newEvent("a worker is cut off for longer than its window")
	workerStopped = newEvent("a worker is stopped during an attempt")
	handlerHung   = newEvent("a handler hangs while its worker beats")
)

// worker receives one message at a time, and hands it to the real executor.
type worker struct {
	*actor
	queue string
	// outdated workers have only the usual version of each program.
	outdated bool
	// onLambda gives each message a deadline, and deletes it after its work rather than after the claim.
	onLambda bool
	// process is nil before the first message, and after the worker has died.
	process *workerProcess
}

func (w *world) startWorkers() {
	for _, queue := range w.behaviour.queues {
		for i := range w.between(2, 4) {
			w.spawn("worker", func(a *actor) { (&worker{actor: a, queue: queue, outdated: i == 0, onLambda: a.chance(0.3)}).serve() })
		}
	}
}

func (w *worker) serve() {
	for idle := w.idleWorkers[w.queue]; ; {
		wakes := idle.wakes
		var deliveries []port.Delivery
		err := w.perform("receive", &intent{}, func(ctx context.Context) (err error) {
			deliveries, err = w.Backend.Ports.Queues.Receive(ctx, w.queue, 1, 0)
			return err
		})
		if len(deliveries) > 0 {
			w.handle(deliveries[0])
		} else if err == nil && idle.wakes == wakes {
			w.await(idle)
		}
	}
}

func (w *worker) handle(delivery port.Delivery) {
	frame := *w.frameOf(delivery.Body)
	if slices.ContainsFunc(w.kinds, func(k kind) bool { return k.deliver != nil && k.deliver(w, delivery, frame) }) {
		return
	}
	if w.process == nil || w.process.dead {
		w.process = w.newProcess()
	}
	p := w.process
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if p.delivery, p.stop = delivery, stop; w.onLambda {
		ctx, stop = context.WithTimeout(ctx, oneOf(w.random, 70*time.Second, 15*time.Minute))
		defer stop()
	}
	if w.spendFault(w.behaviour.trouble / 8) {
		w.after(w.upTo(w.conditions.latency), p.stop) // The stop comes during the claim.
	}
	var failed []string
	w.inGoroutine(func() { failed = p.executor.Handle(ctx, []port.Delivery{delivery}) })
	if w.onLambda && len(failed) == 0 && !p.dead {
		w.deleteMessage(w.queue, delivery)
	}
}

// deleteMessage reports whether the process is still alive.
func (a *actor) deleteMessage(queue string, delivery port.Delivery) bool {
	return !errors.Is(a.perform("delete the message", &intent{}, func(ctx context.Context) error {
		return a.Backend.Ports.Queues.Delete(ctx, queue, delivery.Receipt)
	}), errCrashed)
}

func (w *worker) newProcess() *workerProcess {
	p := &workerProcess{worker: w, claims: map[string]*intent{}}
	runtime := executor.NewWorker(executor.Settings{Queue: w.queue, Concurrency: 1, Log: slog.New(slog.DiscardHandler)})
	var err error
	for _, k := range w.kinds {
		for id, handler := range k.programs {
			err = errors.Join(err, runtime.Handle(task.Program{ID: id, Version: usualVersion}, p.adapt(handler)))
			if !w.outdated {
				err = errors.Join(err, runtime.Handle(task.Program{ID: id, Version: newerVersion}, p.adapt(handler)))
			}
		}
	}
	if err == nil {
		p.executor, err = executor.NewDirect(runtime, w.Backend, p, w.Pipelines)
	}
	if err != nil {
		panic(err)
	}
	return p
}

// job is one call of a kind's handler. The handler is an actor, so it may use the world. It must
// wrap in inGoroutine the calls of Attempt that reach the service, such as SaveCheckpoint.
type job struct {
	*actor
	*executor.Attempt
	ctx     context.Context
	process *workerProcess
	// claim is the call that claimed the attempt.
	claim *intent
}

// adapt returns a handler for the executor, which runs a kind's handler in the world.
func (p *workerProcess) adapt(handler func(*job) task.Outcome) executor.Handler {
	return func(ctx context.Context, attempt *executor.Attempt) (outcome task.Outcome) {
		if err := p.inActor(context.Background(), "handler", func(a *actor) error {
			outcome = handler(&job{actor: a, Attempt: attempt, ctx: ctx, process: p, claim: p.claims[attempt.Claim.Lease]})
			return nil
		}); err != nil {
			return executor.Failure(err)
		}
		return outcome
	}
}

// meetTrouble sometimes kills, stops or cuts off the job's worker, or hangs until the attempt is over.
// overtaken reports whether another worker has taken the work over.
func (j *job) meetTrouble(overtaken func() bool) {
	if !j.chance(j.behaviour.trouble) {
		return
	}
	switch p := j.process; j.IntN(7) {
	case 0:
		j.count(workerDied)
		p.dead = true
	case 1:
		j.count(handlerHung)
		for j.ctx.Err() == nil && !p.dead {
			j.sleep(window / 4)
		}
	case 2:
		j.count(workerStopped)
		j.after(0, p.stop)
		j.sleep(j.upTo(oneOf(j.random, time.Second, time.Second, window)))
	default:
		j.count(workerFrozen)
		p.cutOff++
		j.stall(overtaken)
		p.cutOff--
		j.wakeAll(&p.reconnected)
	}
}

// stall is silent for longer than the window, and often just until another worker has taken over.
func (a *actor) stall(overtaken func() bool) bool {
	a.sleep(window)
	for left := a.between(0, 120); left > 0 && !overtaken(); left-- {
		a.sleep(time.Second / 2)
	}
	return overtaken()
}
