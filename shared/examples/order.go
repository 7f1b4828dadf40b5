package examples

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

var (
	refundProgram = task.Program{ID: "refund", Version: "1"}
	labelProgram  = task.Program{ID: "print-label", Version: "1"}
)

func registerOrder(w *worker.Worker) {
	worker.Handle(w, "order", "1", fulfil)
	worker.Handle(w, refundProgram.ID, refundProgram.Version, refund)
	worker.Handle(w, labelProgram.ID, labelProgram.Version, printLabel)
}

type order struct {
	Cents   int64  `json:"cents"`
	Address string `json:"address"`
	// CallMS is how long each call to the made-up payment service, printer and carrier takes.
	CallMS int64 `json:"call_ms"`
}

type approval struct {
	Granted bool `json:"granted"`
}

type shipment struct {
	Charge   string `json:"charge"`
	Label    string `json:"label"`
	Tracking string `json:"tracking"`
}

// fulfil charges an order, waits three days for its approval, and ships it. An order that is turned down or cancelled is refunded.
func fulfil(ctx context.Context, job *worker.Job[order]) (s shipment, err error) {
	if err := worker.Undo(ctx, job, "refund", refundProgram, job.Data, worker.Reverses("charge")); err != nil {
		return s, err
	}
	s.Charge, err = worker.Step(ctx, job, "charge", func(ctx context.Context, key string) (string, error) {
		return callProvider(ctx, job.Data, "charge", key)
	})
	if err != nil {
		return s, err
	}
	answer, err := worker.Await[approval](ctx, job, "approval", 72*time.Hour)
	if err != nil && !errors.Is(err, worker.ErrTimedOut) {
		return s, err
	}
	if !answer.Granted {
		return s, worker.Final(errors.New("the order was not approved"))
	}
	if s.Label, err = worker.Call[string](ctx, job, "label", labelProgram, job.Data); err != nil {
		return s, worker.Final(err)
	}
	s.Tracking, err = worker.Step(ctx, job, "ship", func(ctx context.Context, key string) (string, error) {
		return callProvider(ctx, job.Data, "parcel", key)
	})
	return s, err
}

// refund takes a charge back by its key, which works even if the charge's result was never stored.
func refund(ctx context.Context, job *worker.Job[order]) (string, error) {
	if job.Reverses == nil {
		return "", worker.Permanent(errors.New("a refund runs only as the undo of an order's charge"))
	}
	return callProvider(ctx, job.Data, "refund", job.Reverses.EffectKey)
}

func printLabel(ctx context.Context, job *worker.Job[order]) (string, error) {
	if job.Data.Address == "" {
		return "", worker.Permanent(errors.New("the order has no address"))
	}
	return callProvider(ctx, job.Data, "label", job.EffectKey)
}

// callProvider stands for a call to another company's service. Like a real one, it gives the same answer for the same idempotency key.
func callProvider(ctx context.Context, o order, what, key string) (string, error) {
	return what + "-" + key, pause(ctx, o.CallMS)
}
