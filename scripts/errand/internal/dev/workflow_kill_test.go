package dev_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestAnOrderShipsThoughDevIsKilledAfterEachStep(t *testing.T) {
	t.Parallel()
	dev := startDevProcess(t)
	id := dev.Submit(`{"tenant_id":"default","namespace":"default","queue":"default","program":{"id":"order","version":"1"},
		"data":{"address":"1 Main Street","call_ms":300},"retry_policy":{"max_attempts":10,"retry_delay_ms":0}}`)

	// ended holds each step as it was first seen to have ended. A step that ran again would have another time.
	ended := map[string]string{}
	killOnce := func(name string, stored func(task.Step) bool) {
		t.Helper()
		for found, giveUp := false, time.Now().Add(time.Minute); !found; time.Sleep(5 * time.Millisecond) {
			for _, step := range clitest.DecodeLines[task.Step](t, dev.OK("", "steps", id, "--json")) {
				found = found || (step.Name == name && stored(step))
				if text := fmt.Sprint(step.EndedAt, string(step.Result)); ended[step.Name] == "" && step.State == task.StepSucceeded {
					ended[step.Name] = text
				} else if ended[step.Name] != "" && ended[step.Name] != text {
					t.Fatalf("the step %q was %s, and is now %s", step.Name, ended[step.Name], text)
				}
			}
			if time.Now().After(giveUp) {
				t.Fatalf("the step %q did not come: %+v", name, dev.Get(id))
			}
		}
		dev.kill()
		dev.revive()
	}
	exists := func(task.Step) bool { return true }
	succeeded := func(step task.Step) bool { return step.State == task.StepSucceeded }
	killOnce("refund", succeeded)
	killOnce("charge", succeeded)
	killOnce("approval", exists)
	dev.OK(`{"granted":true}`, "signal", id, "approval", "-")
	killOnce("approval", succeeded)
	killOnce("label", exists)
	killOnce("label", succeeded)
	killOnce("ship", succeeded)

	shipped := dev.Get(id, "--wait")
	if shipped.State != task.Succeeded || shipped.Undo != "" || !strings.Contains(string(shipped.Result), "parcel-") || len(ended) != 5 {
		t.Errorf("the order ended as %+v, with the steps %q", shipped, ended)
	}
	if children := clitest.DecodeLines[task.Task](t, dev.OK("", "children", id, "--json")); len(children) != 1 {
		t.Errorf("the order started %+v, and should have one label and no refund", children)
	}
}
