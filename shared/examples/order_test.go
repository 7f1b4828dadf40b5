package examples_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestAnOrderShipsOrIsRefundedOnceHoweverItsWorkerCrashes(t *testing.T) {
	actual := worker.New(worker.Options{Log: slog.New(slog.DiscardHandler)})
	examples.Register(actual)
	label := task.Program{ID: "print-label", Version: "1"}
	jammed := errandtest.StandIn(actual, label, func(context.Context, *worker.Job[any]) (string, error) {
		return "", errors.New("the printer is jammed")
	})
	for name, test := range map[string]struct {
		worker   *worker.Worker
		approval string
		days     int
		want     string
		refunded bool
	}{
		"approved":         {actual, `{"granted":true}`, 2, `"tracking":"parcel-`, false},
		"turned down":      {actual, `{"granted":false}`, 2, "not approved", true},
		"never answered":   {actual, "", 3, "not approved", true},
		"the label fails":  {jammed, `{"granted":true}`, 0, "the printer is jammed", true},
		"a garbled answer": {actual, `"yes"`, 0, "does not fit", false},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			ctx, s := t.Context(), errandtest.New(t, test.worker)
			s.CrashAfterEveryStep()
			s.CrashBeforeEveryStepIsStored()
			submitted, err := s.Client.Submit(ctx, task.SubmitTask{
				TenantID: "t", Namespace: "n", Queue: "default", Program: task.Program{ID: "order", Version: "1"},
				Data: json.RawMessage(`{"cents":1250,"address":"1 Main Street"}`),
			}, client.SubmitOptions{})
			check(err)
			id := submitted.Task.TaskID
			if test.approval != "" {
				check(s.RunFor(ctx, time.Duration(test.days)*24*time.Hour))
				check(s.Signal(ctx, id, "approval", json.RawMessage(test.approval)))
			}
			check(s.RunUntilIdle(ctx))
			ended, err := s.Client.Get(ctx, id)
			check(err)
			got := string(ended.Result)
			if ended.Error != nil {
				got = ended.Error.Message
			}
			if days := int(ended.EndedAt.Sub(ended.CreatedAt).Hours()+0.5) / 24; !strings.Contains(got, test.want) || days != test.days {
				t.Fatalf("after %d days the order is %s with %s", days, ended.State, got)
			}

			steps := map[string]task.Step{}
			for step, err := range s.Client.Steps(ctx, id, client.StepOptions{}) {
				check(err)
				steps[step.Name] = step
			}
			refund, err := s.Client.Get(ctx, steps["refund"].TaskID)
			if !test.refunded && !errors.Is(err, task.ErrNotFound) {
				t.Errorf("an order that was not given up has the refund %+v, %v", refund, err)
			}
			if want := strings.Replace(string(steps["charge"].Result), "charge", "refund", 1); test.refunded && string(refund.Result) != want {
				t.Errorf("the refund gave %s (%v), want %s", refund.Result, err, want)
			}
		})
	}
}
