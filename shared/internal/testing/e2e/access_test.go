package e2e

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		check(t, err)
		all = append(all, item)
	}
	return all
}

func TestTheAPIsRoleCoversOperatorsAndWorkersOverHTTP(t *testing.T) {
	d := deploy(t)
	ctx := t.Context()
	s := submission("echo", "1")
	s.CorrelationKey = new("order-7")
	id := must(d.client.SubmitBatch(ctx, []task.BatchItem{{Task: s}})).in(t)[0].Task.TaskID
	if stats := must(d.client.Queues(ctx)).in(t); len(stats) != 1 || stats[0].Backlog != 1 {
		t.Errorf("the queues are %+v, want one with one message", stats)
	}

	token := must(d.client.CreateToken(ctx, task.Grant{Role: task.RoleWorker, Queues: []string{"default"}})).in(t)
	worker := d.clientWith(token.Secret)
	claim := must(worker.Claim(ctx, "default", 10*time.Second)).in(t)
	check(t, worker.Heartbeat(ctx, claim.Lease, json.RawMessage("1")))
	check(t, worker.Settle(ctx, claim.Lease, task.Outcome{Kind: task.OutcomeFailed, Error: "no", Retryable: new(false)}))

	for _, filter := range []client.Filter{
		{TenantID: "acme", Namespace: "billing"},
		{TenantID: "acme", Namespace: "billing", CorrelationKey: s.CorrelationKey},
		{TenantID: "acme", Namespace: "billing", State: task.Failed},
		{State: task.Failed},
	} {
		if found := collect(t, d.client.List(ctx, filter)); len(found) != 1 || found[0].TaskID != id {
			t.Errorf("%+v finds %+v", filter, found)
		}
	}
	must(d.client.Retry(ctx, id, task.Retry{RunID: claim.Dispatch.RunID})).in(t)
	if cancelled := must(d.client.Cancel(ctx, id)).in(t); cancelled.State != task.Cancelled {
		t.Errorf("the task is %s", cancelled.State)
	}
	check(t, d.client.RevokeToken(ctx, token.TokenID))
	if tokens := collect(t, d.client.Tokens(ctx)); len(tokens) != 2 {
		t.Errorf("the tokens are %+v", tokens)
	}
	d.api.role.expectUsed(t, "dynamodb:Query", "dynamodb:BatchGetItem", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
}

func TestTheDeployedAPIIsClosedWithoutAToken(t *testing.T) {
	d := deploy(t)
	for _, token := range []string{"", d.token[:len(d.token)-4] + "AAAA"} {
		_, err := d.clientWith(token).Submit(t.Context(), submission("echo", "1"), client.SubmitOptions{})
		if !errors.Is(err, task.ErrUnauthenticated) {
			t.Errorf("the token %q gets %v", token, err)
		}
	}
}

func TestRolesRefuseWhatTheirFunctionsNeverDo(t *testing.T) {
	d := deploy(t)
	must(d.client.Queues(t.Context())).in(t)
	read := d.api.role.used[0]
	if !strings.HasPrefix(read.partition, "token") {
		t.Fatalf("the API's first call is %+v, want the read of a token", read)
	}
	write, remove, scan := read, read, read
	write.action, remove.action, scan.action = "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:Scan"
	for name, f := range map[string]*function{"the worker": d.worker, "the sweeper": d.sweeper} {
		if slices.ContainsFunc([]permission{read, write, remove}, f.role.allows) {
			t.Errorf("%s may touch tokens", name)
		}
	}
	elsewhere := permission{read.action, arn(tableType, "another"), read.partition}
	if slices.ContainsFunc([]permission{remove, scan, elsewhere}, d.api.role.allows) {
		t.Error("the API may delete, scan or read another table")
	}
}

func TestTheAPIMayDeleteALargeCheckpointThatWasReplaced(t *testing.T) {
	d := deploy(t)
	d.submit(submission("echo", "1"))
	lease := must(d.client.Claim(t.Context(), "default", 5*time.Second)).in(t).Lease
	for _, letter := range []string{"a", "b"} {
		check(t, d.client.Heartbeat(t.Context(), lease, []byte(`"`+strings.Repeat(letter, 10_000)+`"`)))
	}
	d.api.role.expectUsed(t, "s3:DeleteObject")
}
