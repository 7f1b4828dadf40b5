package dev_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// The commands are those of the example in docs/hooks.md, with more accounts.
func TestEachQuietAccountStartsOneWorkflowThoughDevIsKilled(t *testing.T) {
	const accounts = 200
	alerts := clitest.NewStream()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(alerts, r.Body) }))
	t.Cleanup(receiver.Close)
	d := startDevProcess(t)
	d.OK("", "hook", "put", "alerts", "--on", "failed", "--program", "win-back", "--to-url", receiver.URL)
	d.OK("", "hook", "put", "quiet", "--on", "pipeline_row", "--pipeline", "account_monitor_v1",
		"--row", `{"kind":"inactive"}`, "--to-program", "win-back@1")
	d.OK("", "pipeline", "create", "../../../../events/account-monitor.manifest.json")
	payments := clitest.Numbered(accounts, func(n int) string {
		return fmt.Sprintf(`{"account":"a%d","amount":1,"ts":"2026-01-05T09:30:00Z"}`+"\n", n)
	})
	d.OK(strings.Replace(payments, `"a1"`, `"bob"`, 1), "pipeline", "send", "account_monitor_v1", "-", "--wait")

	c, err := client.New(client.Options{URL: d.URL})
	if err != nil {
		t.Fatal(err)
	}
	// awaitWorkflows returns the ids of the workflows, once there are at least so many.
	awaitWorkflows := func(count int) (ids []string) {
		for len(ids) < count {
			ids = nil
			for each, err := range c.List(t.Context(), client.Filter{TenantID: "default", Namespace: "default"}) {
				if err != nil {
					t.Fatal(err)
				}
				ids = append(ids, each.TaskID)
			}
		}
		return ids
	}
	// All the accounts go quiet at once. The first kill comes while their rows start tasks, and the second while those run.
	d.OK("", "pipeline", "send", "account_monitor_v1", "--watermark", "2026-01-05T09:31:00Z")
	for _, count := range []int{1, accounts} {
		awaitWorkflows(count)
		d.kill()
		d.revive()
	}

	states := map[string]task.State{}
	for _, id := range awaitWorkflows(accounts) {
		ended, err := c.Wait(t.Context(), id)
		var event task.Event[process.RowEvent[struct{ Account string }]]
		if err != nil || json.Unmarshal(ended.Data, &event) != nil {
			t.Fatalf("%v: %s", err, ended.Data)
		}
		account := event.Data.Row.Account
		if states[account] != "" || (ended.State == task.Failed) != (account == "bob") {
			t.Fatalf("a workflow of %s is %s (%v), and an earlier one %q", account, ended.State, ended.Error, states[account])
		}
		states[account] = ended.State
	}
	if count := len(awaitWorkflows(1)); len(states) != accounts || count != accounts {
		t.Errorf("%d accounts have %d workflows", len(states), count)
	}
	alerts.Await(t, "the account bob has no email address")
}
