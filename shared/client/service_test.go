package client_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheWorkCallsCarryATaskThroughTheRealService(t *testing.T) {
	c, ctx := errandtest.New(t).Client, t.Context()
	if claim, err := c.Claim(ctx, "default", 0); claim != nil || err != nil {
		t.Fatalf("an empty queue gave %+v, %v", claim, err)
	}
	submitted, err := c.Submit(ctx, submission(largest("a")), client.SubmitOptions{})
	must(t, err)
	queues, err := c.Queues(ctx)
	if err != nil || len(queues) != 1 || queues[0].Backlog != 1 {
		t.Errorf("got the queues %+v, %v", queues, err)
	}

	first, err := c.Claim(ctx, "default", time.Hour, submitted.Task.Program)
	must(t, err)
	must(t, c.Heartbeat(ctx, first.Lease, []byte("null")))
	must(t, c.Settle(ctx, first.Lease, task.Outcome{Kind: task.OutcomeFailed, Error: "\xff", RetryAfterMS: new(int64(0))}))
	second, err := c.Claim(ctx, "default", time.Hour)
	must(t, err)
	if string(second.Data) != largest("a") || string(second.Checkpoint) != "null" || second.Dispatch.Attempt != 2 {
		t.Errorf("got %d bytes of data, the checkpoint %q and %+v", len(second.Data), second.Checkpoint, second.Dispatch)
	}

	_, err = c.Cancel(ctx, submitted.Task.TaskID)
	must(t, err)
	if err := c.Heartbeat(ctx, second.Lease, nil); !errors.Is(err, task.ErrLeaseLost) {
		t.Errorf("a beat after the cancel gave %v", err)
	}
	var outcomes []task.OutcomeKind
	for attempt, err := range c.Attempts(ctx, submitted.Task.TaskID) {
		must(t, err)
		outcomes = append(outcomes, attempt.Outcome)
	}
	if !slices.Equal(outcomes, []task.OutcomeKind{task.OutcomeCancelled, task.OutcomeFailed}) {
		t.Errorf("got the outcomes %v", outcomes)
	}
}

func TestASettleBringsTheNextClaimAndALargeSubmissionKeepsItsData(t *testing.T) {
	c, ctx := errandtest.New(t).Client, t.Context()
	for _, data := range []string{largest("a"), largest("b")} {
		submitted, err := c.Submit(ctx, submission(data), client.SubmitOptions{})
		if err != nil || string(submitted.Task.Data) != data {
			t.Fatalf("a submission came back with %d bytes of data: %v", len(submitted.Task.Data), err)
		}
	}
	done := task.Outcome{Kind: task.OutcomeSucceeded}
	first, err := c.Claim(ctx, "default", 0)
	must(t, err)
	second, err := c.SettleAndClaim(ctx, first.Lease, done)
	if err != nil || second == nil || string(second.Data) != largest("b") {
		t.Fatalf("the first settle brought no claim of the second task: %v", err)
	}
	if third, err := c.SettleAndClaim(ctx, second.Lease, done); third != nil || err != nil {
		t.Errorf("an empty queue gave %+v, %v", third, err)
	}
	if ended, err := c.Get(ctx, second.Dispatch.WorkflowID); err != nil || ended.State != task.Succeeded {
		t.Errorf("the second task is %s: %v", ended.State, err)
	}
}

func TestATokenIsCreatedListedWithoutItsSecretAndRevoked(t *testing.T) {
	c, ctx := errandtest.New(t).Client, t.Context()
	created, err := c.CreateToken(ctx, task.Grant{Role: task.RoleReader, TenantID: "acme"})
	must(t, err)
	must(t, c.RevokeToken(ctx, created.TokenID))
	var listed []task.Token
	for token, err := range c.Tokens(ctx) {
		must(t, err)
		listed = append(listed, token)
	}
	if created.Secret == "" || len(listed) != 1 || listed[0].Secret != "" || listed[0].TenantID != "acme" || listed[0].RevokedAt.IsZero() {
		t.Errorf("created %+v and listed %+v", created, listed)
	}
}
