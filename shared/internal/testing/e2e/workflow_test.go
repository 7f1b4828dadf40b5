package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestOneOrderShipsAndOneIsRefundedThoughTheWorkerIsReplacedAtEachWait(t *testing.T) {
	d := deploy(t)
	d.sweep() // It stores the stack's format.
	ids := map[string]string{}
	for _, granted := range []string{"true", "false"} {
		order := submission("order", `{"cents":1250,"address":"`+strings.Repeat("a long way ", 1000)+`"}`) // Its steps need blobs.
		id := must(d.client.Submit(t.Context(), order, client.SubmitOptions{IdempotencyKey: granted})).in(t).Task.TaskID
		d.workUntil("the wait for the approval", func() bool { return d.get(id).WaitReason == task.WaitSignal })
		d.worker.kill()
		ids[granted] = must(d.client.FindByKey(t.Context(), "acme", "billing", granted)).in(t).TaskID
		approval := task.Signal{Name: "approval", Data: json.RawMessage(`{"granted":` + granted + "}")}
		check(t, d.client.Signal(t.Context(), ids[granted], approval, client.SignalOptions{IdempotencyKey: "click"}))
		d.finish(id)
	}
	if shipped := d.get(ids["true"]); shipped.StepCount != 5 || !strings.Contains(string(shipped.Result), `"tracking":"parcel-`) {
		t.Errorf("the approved order is %s with %s and %v", shipped.State, shipped.Result, shipped.Error)
	}

	d.workUntil("the refund", func() bool { return d.get(ids["false"]).Undo == task.UndoSucceeded })
	steps := map[string]task.Step{}
	for step, err := range d.client.Steps(t.Context(), ids["false"], client.StepOptions{}) {
		check(t, err)
		steps[step.Name] = step
	}
	expectSuccess(t, d.get(steps["refund"].TaskID), 1, strings.Replace(string(steps["charge"].Result), "charge", "refund", 1))
}
