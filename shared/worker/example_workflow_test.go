package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

type (
	Order    struct{ Address string }
	Approval struct{ Granted bool }
	Charge   string
	Label    struct{ Text string }
)

var (
	refund     = task.Program{ID: "refund", Version: "1"}
	printLabel = task.Program{ID: "print-label", Version: "1"}
	payments   paymentService
)

type paymentService struct{}

func (paymentService) Charge(context.Context, Order, string) (Charge, error) {
	fmt.Println("charged")
	return "ch_1", nil
}

func fulfil(ctx context.Context, job *worker.Job[Order]) (Label, error) {
	if err := worker.Undo(ctx, job, "refund", refund, job.Data, worker.Reverses("charge")); err != nil {
		return Label{}, err
	}
	_, err := worker.Step(ctx, job, "charge", func(ctx context.Context, key string) (Charge, error) {
		return payments.Charge(ctx, job.Data, key)
	})
	if err != nil {
		return Label{}, err
	}
	approval, err := worker.Await[Approval](ctx, job, "approval", 72*time.Hour)
	if err != nil && !errors.Is(err, worker.ErrTimedOut) {
		return Label{}, err
	}
	if !approval.Granted {
		return Label{}, worker.Final(errors.New("not approved"))
	}
	return worker.Call[Label](ctx, job, "label", printLabel, job.Data.Address)
}

// The handler is called again after each crash and each wait, and the order is charged once.
func Example_workflow() {
	w := worker.New()
	worker.Handle(w, "order", "1", fulfil)
	s, err := errandtest.Start(errandtest.StandIn(w, printLabel, func(_ context.Context, job *worker.Job[string]) (Label, error) {
		return Label{Text: "to " + job.Data}, nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	s.CrashAfterEveryStep()

	ctx := context.Background()
	submitted, err := s.Client.Submit(ctx, task.SubmitTask{
		TenantID: "acme", Namespace: "shop", Queue: "default",
		Program: task.Program{ID: "order", Version: "1"}, Data: json.RawMessage(`{"Address":"1 Main Street"}`),
	}, client.SubmitOptions{})
	id := submitted.Task.TaskID
	fmt.Println(errors.Join(err, s.RunFor(ctx, 48*time.Hour), s.Signal(ctx, id, "approval", Approval{Granted: true})))
	fmt.Println(client.Result[Label](ctx, s.Client, id))
	// Output:
	// charged
	// <nil>
	// {to 1 Main Street} <nil>
}
