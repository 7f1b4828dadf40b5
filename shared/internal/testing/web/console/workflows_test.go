package console_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// suspend stores steps for the next task of the queue "payments", and has it wait for the last of them.
func (s *service) suspend(entries ...task.StepEntry) []task.Step {
	s.t.Helper()
	claim := s.claim("payments")
	steps := must(s.api.StoreSteps(s.t.Context(), claim.Lease, entries))(s.t)
	s.settle(claim, task.Outcome{Kind: task.OutcomeSuspended, Steps: []string{entries[len(entries)-1].Name}})
	return steps
}

func call(program string) *task.Call {
	return &task.Call{Program: task.Program{ID: program, Version: "1"}, Queue: "mail", Data: json.RawMessage("1")}
}

var charged = []task.StepEntry{
	{Name: "refund", Undo: call("refund"), Reverses: "charge"},
	{Name: "charge", Result: json.RawMessage(`{"charge_id":"ch_81"}`)},
}

func TestAWorkflowShowsItsStepsLinksItsChildrenAndTakesASignal(t *testing.T) {
	s := startPreferringAWS(t)
	s.ago(50 * time.Second)
	id := s.submit("payments", "order", `{"order":1042}`).TaskID
	s.suspend(append(charged, task.StepEntry{Name: "approval", Signal: "approved", TimeoutMS: new(72 * time.Hour.Milliseconds())})...)
	s.ago(20 * time.Second)
	b := signedIn(s, "tasks/"+id)
	b.see("Waiting for a signal It began to wait for approval", "refund registered", "charge succeeded", "signal approved, times out in 2 d")
	b.click("charge")
	b.see(`"charge_id": "ch_81"`)

	b.click("Signal")
	b.fill("data", `1,"name":"other"`)
	b.click("Send signal")
	b.see("Nothing was done The data is not JSON")
	b.fill("data", `{"by": 18446744073709551615}`)
	b.click("Send signal")
	b.see("The signal was stored.", "approval succeeded")
	for step, err := range s.api.Steps(t.Context(), id, client.StepOptions{}) {
		if check(t, err); step.Name == "approval" && string(step.Result) != `{"by":18446744073709551615}` {
			t.Errorf("the signal's data is %s", step.Result)
		}
	}

	child := s.suspend(task.StepEntry{Name: "label", Call: call("print-label")})[0].TaskID
	s.ago(0)
	b.wait(soon)
	b.see("Waiting for a child", "child print-label@1 "+child[:8])
	b.photograph("workflow")
	b.click("its children")
	b.click(child[:8])
	b.see("Parent " + id[:8] + ", step label")
	b.click(id[:8])
	b.see("order@1")
}

func TestAFailedWorkflowIsRetriedFromAStepOrUndone(t *testing.T) {
	s := start(t)
	id := s.submit("payments", "order", "1").TaskID
	fail := func(entries []task.StepEntry) {
		claim := s.claim("payments")
		must(s.api.StoreSteps(t.Context(), claim.Lease, entries))(t)
		s.settle(claim, fatal("the warehouse is down"))
	}
	fail(append(charged, task.StepEntry{Name: "reserve", Result: json.RawMessage("true")}))
	b := signedIn(s, "tasks/"+id)
	b.see("Its undos are held", "reserve succeeded")
	b.click("reserve")
	b.photograph("workflow-failed")
	b.click("Retry from this step")
	b.click("Retry task")
	b.see("charge succeeded")
	b.miss("reserve succeeded")

	fail(charged)
	b.wait(soon)
	b.click("Undo")
	b.click("Run undos")
	b.see("Its undos are running")
	b.wantCount(".heading button", 0)
	s.settle(s.claim("mail"), success("null"))
	b.wait(soon)
	b.see("Its undos have run", "Retry fresh")
	b.click("See the undos")
	b.see("succeeded refund@1")
}
