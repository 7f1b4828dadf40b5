package worker

import (
	"context"
	"encoding/json"
	"iter"
	"net/http/httptrace"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

func (w *Worker) serveHTTP(ctx context.Context) error {
	settings, programs := w.runtime().Settings(), w.runtime().Programs()
	c, err := client.New(client.Options{URL: settings.URL, Token: settings.Token})
	if err != nil {
		return err
	}
	return w.runtime().PollRemote(ctx, func(call context.Context, wait time.Duration) (*task.Claim, executor.RemoteLine, error) {
		call, release := cancelUntilConnected(call, ctx)
		defer release()
		claim, err := c.Claim(call, settings.Queue, wait, programs...)
		return claim, httpLine{c, claim, programs}, err
	})
}

// cancelUntilConnected returns a context for a claim that stop cancels only until it has a connection.
// After that the service may have granted the claim, and dropping the reply would spend an attempt.
func cancelUntilConnected(parent, stop context.Context) (context.Context, context.CancelFunc) {
	call, cancel := context.WithCancel(parent)
	unhook := context.AfterFunc(stop, cancel)
	return httptrace.WithClientTrace(call, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { unhook() }}), func() {
		unhook()
		cancel()
	}
}

type httpLine struct {
	client   *client.Client
	claim    *task.Claim
	programs []task.Program
}

func (l httpLine) Heartbeat(ctx context.Context, checkpoint json.RawMessage) error {
	return l.client.Heartbeat(ctx, l.claim.Lease, checkpoint)
}

func (l httpLine) ReportProgress(ctx context.Context, progress task.Progress) error {
	return l.client.ReportProgress(ctx, l.claim.Lease, progress)
}

func (l httpLine) Settle(ctx context.Context, outcome task.Outcome) error {
	return l.client.Settle(ctx, l.claim.Lease, outcome)
}

func (l httpLine) SettleAndClaim(ctx context.Context, outcome task.Outcome) (*task.Claim, executor.RemoteLine, error) {
	next, err := l.client.SettleAndClaim(ctx, l.claim.Lease, outcome, l.programs...)
	return next, httpLine{l.client, next, l.programs}, err
}

func (l httpLine) Members(ctx context.Context, step string) iter.Seq2[task.Member, error] {
	return l.client.Members(ctx, l.claim.Dispatch.WorkflowID, client.MemberOptions{Lease: l.claim.Lease, Step: step})
}

func (l httpLine) StoreSteps(ctx context.Context, entries []task.StepEntry) ([]task.Step, error) {
	return l.client.StoreSteps(ctx, l.claim.Lease, entries)
}

func (l httpLine) Steps(ctx context.Context, cursor string) iter.Seq2[task.Step, error] {
	return l.client.Steps(ctx, l.claim.Dispatch.WorkflowID, client.StepOptions{Lease: l.claim.Lease, Cursor: cursor})
}

func (httpLine) Watch() (<-chan struct{}, func()) { return nil, func() {} }
