package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
)

func TestTheReceiverTakesOnlyItsOwnHooksRequests(t *testing.T) {
	c, server := errandtest.New(t).Client, httptest.NewUnstartedServer(nil)
	defer server.Close()
	spec := task.HookSpec{On: []task.Trigger{task.OnFailed}, To: task.HookTarget{URL: "http://" + server.Listener.Addr().String()}}
	own, _, ownErr := c.PutHook(t.Context(), "own", spec)
	_, _, otherErr := c.PutHook(t.Context(), "other", spec)
	verifier, err := standardwebhooks.NewWebhook(own.Secret)
	if ownErr != nil || otherErr != nil || err != nil {
		t.Fatal(ownErr, otherErr, err)
	}
	var printed strings.Builder
	server.Config.Handler = receive(verifier, &printed)
	server.Start()
	for name, want := range map[string]task.State{"own": task.Succeeded, "other": task.Failed} {
		delivery, err := c.TestHook(t.Context(), name)
		if err == nil {
			delivery, err = c.Wait(t.Context(), delivery.TaskID)
		}
		if err != nil || delivery.State != want {
			t.Errorf("the delivery of %s is %s: %v, %v", name, delivery.State, delivery.Error, err)
		}
	}
	if server.Close(); strings.Count(printed.String(), "\n") != 1 || !strings.Contains(printed.String(), `{"hook":"own"}`) {
		t.Errorf("it printed %q", printed.String())
	}
}
