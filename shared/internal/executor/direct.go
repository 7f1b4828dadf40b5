package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

const (
	// minTimeToClaim is the least time before a hard deadline in which an attempt is begun.
	minTimeToClaim = 10 * time.Second
	// slotsPerReceiver sets how many receives a busy worker has in flight.
	slotsPerReceiver = 64
	acceptTimeout    = 30 * time.Second
	deleteTimeout    = 10 * time.Second
)

var errNoTimeLeft = errors.New("too little time is left to begin an attempt")

// Direct feeds a worker with a queue's messages, and uses the store itself.
type Direct struct {
	worker  *Worker
	queue   string
	backend *durable.Backend
	tasks   Tasks
	runner  *pipelines.Runner
	log     *slog.Logger
	slots   *semaphore.Weighted
}

// NewDirect checks the worker and its queue. It does no I/O.
func NewDirect(w *Worker, b *durable.Backend, t Tasks, p *pipelines.Service) (*Direct, error) {
	queue := w.settings.Queue
	if _, err := b.Queue(queue); err != nil {
		return nil, fmt.Errorf("the worker's queue: %w", err)
	}
	if err := w.Check(); err != nil {
		return nil, err
	}
	return &Direct{
		worker: w, queue: queue, backend: b, tasks: t,
		runner: pipelines.NewRunner(p, w.functions),
		log:    cmp.Or(w.settings.Log, b.Log),
		slots:  semaphore.NewWeighted(int64(w.settings.Concurrency)),
	}, nil
}

// Handle deals with a batch that Lambda received, and returns before
// ctx's deadline. It returns the receipts of the messages that must come back.
func (d *Direct) Handle(ctx context.Context, deliveries []port.Delivery) (failed []string) {
	accepted := make([]bool, len(deliveries))
	// A message that waits for a slot may not get its whole timeout, so the deadline must not spend its attempt.
	late, release := stopBeforeDeadline(ctx)
	defer release()
	var running sync.WaitGroup
	for i, delivery := range deliveries {
		ctx := ctx
		if i >= d.worker.settings.Concurrency {
			ctx = late
		}
		if d.slots.Acquire(ctx, 1) != nil {
			break
		}
		running.Go(func() {
			defer d.slots.Release(1)
			d.handle(ctx, delivery, func() { accepted[i] = true })
		})
	}
	running.Wait()
	for i, delivery := range deliveries {
		if !accepted[i] {
			failed = append(failed, delivery.Receipt)
		}
	}
	return failed
}

// HasAbandoned reports whether a handler still runs that ignored the end of its attempt. Go cannot
// stop it, so a process that is about to be frozen must exit, or the handler would carry on at the thaw.
func (d *Direct) HasAbandoned() bool { return d.worker.abandoned.Load() > 0 }

// stopsAtKey is the context key of the time at which the worker is going to stop, if that is known.
type stopsAtKey struct{}

// stopBeforeDeadline makes a graceful stop just before a deadline would end a handler's context.
func stopBeforeDeadline(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(parent)
	deadline, set := parent.Deadline()
	if !set {
		return ctx, stop
	}
	stopsAt := deadline.Add(-handlerMargin - time.Second)
	timer := time.AfterFunc(time.Until(stopsAt), stop)
	return context.WithValue(ctx, stopsAtKey{}, stopsAt), func() {
		timer.Stop()
		stop()
	}
}

// Poll receives and deals with messages until ctx ends, then stops gracefully.
func (d *Direct) Poll(ctx context.Context) {
	ctx, release := withoutDeadline(ctx)
	defer release()
	running := newPool(ctx.Done())
	for range 1 + d.worker.settings.Concurrency/slotsPerReceiver {
		running.Go(func() {
			for failures := 0; ctx.Err() == nil; {
				if err := d.receive(ctx, running); err == nil {
					failures = 0
				} else if ctx.Err() == nil {
					d.log.ErrorContext(ctx, "receiving failed", "queue", d.queue, "error", err)
					failures++
					_ = backoff.Sleep(ctx, retryBackoff.Jittered(failures))
				}
			}
		})
	}
	running.Wait()
}

// withoutDeadline turns a deadline into a plain stop, for a process that outlives it.
func withoutDeadline(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	unhook := context.AfterFunc(parent, cancel)
	return ctx, func() {
		unhook()
		cancel()
	}
}

// receive takes no more messages than there are free slots, because a message that waits here is hidden from other workers.
func (d *Direct) receive(ctx context.Context, running *pool) error {
	if err := d.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	d.worker.awaitUsefulClaim(ctx)
	free := 1
	for free < port.MaxReceive && d.slots.TryAcquire(1) {
		free++
	}
	queues := d.backend.Ports.Queues
	deliveries, err := queues.Receive(ctx, d.queue, free, port.MaxReceiveWait)
	d.slots.Release(int64(free - len(deliveries)))
	for _, delivery := range deliveries {
		remove := func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
			defer cancel()
			if err := queues.Delete(ctx, d.queue, delivery.Receipt); err != nil {
				d.log.WarnContext(ctx, "a message was not deleted, and will be dropped when it comes back", "error", err)
			}
		}
		running.Go(func() {
			defer d.slots.Release(1)
			d.handle(ctx, delivery, func() { running.Go(remove) })
		})
	}
	return err
}

// handle calls accepted once the message is no longer needed, and then does its work.
func (d *Direct) handle(ctx context.Context, delivery port.Delivery, accepted func()) {
	d.worker.OnBusy(1)
	defer d.worker.OnBusy(-1)
	work, err := d.accept(ctx, delivery)
	if err != nil {
		d.log.ErrorContext(ctx, "a message is left to come back", "queue", d.queue, "error", err)
		return
	}
	accepted()
	if work != nil {
		work(ctx)
	}
}

// accept claims the work that a message offers. work is nil if there is nothing to do.
func (d *Direct) accept(ctx context.Context, delivery port.Delivery) (work func(context.Context), err error) {
	// A claim that a stop cut short could land unseen, and spend an attempt.
	patience := acceptTimeout
	if deadline, set := ctx.Deadline(); set {
		if time.Until(deadline) < minTimeToClaim {
			return nil, errNoTimeLeft
		}
		patience = min(patience, time.Until(deadline)-settleMargin)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", durable.ErrUnreadable, cause)
		}
	}()

	var frame task.DispatchRequest
	if err := frame.UnmarshalJSON(delivery.Body); err != nil {
		return nil, err
	}
	if frame.Labels[task.LabelPipeline] != "" {
		run, err := d.runner.Claim(ctx, d.queue, frame)
		if run == nil {
			return nil, err
		}
		return func(ctx context.Context) { RunPipeline(ctx, run, d.log.With("pipeline_id", frame.WorkflowID)) }, nil
	}
	claimed, err := d.tasks.Accept(ctx, d.queue, frame, d.worker.has)
	if claimed == nil {
		return nil, err
	}
	return func(ctx context.Context) {
		ctx, end := d.backend.Tracer.Continue(ctx, claimed.Trace, claimed.Dispatch.ActivityType)
		attempt := &Attempt{Claim: &claimed.Claim, Line: directLine{d.tasks, claimed}, Log: d.log, Now: d.backend.Now}
		switch kind := d.worker.run(ctx, attempt); kind {
		case task.OutcomeFailed, task.OutcomeLost:
			end(errors.New("the attempt ended as " + string(kind)))
		default:
			end(nil)
		}
	}, nil
}
