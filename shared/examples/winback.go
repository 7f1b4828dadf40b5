package examples

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// replyPatience would be days in a real workflow. It is short so that the example ends while you watch.
const replyPatience = 2 * time.Second

// quietAccount is the event of a row that AccountMonitor has put out.
type quietAccount = task.Event[process.RowEvent[accountReport]]

// winBack is the workflow that a hook starts for each account that has gone quiet. It sends
// a reminder, waits for the signal "reply", and sends an offer if none comes.
func winBack(ctx context.Context, job *worker.Job[quietAccount]) (string, error) {
	account := job.Data.Data.Row.Account
	_, err := worker.Step(ctx, job, "remind", func(_ context.Context, key string) (string, error) { return sendEmail(account, key) })
	if err != nil {
		return "", err
	}
	_, err = worker.Await[struct{}](ctx, job, "reply", replyPatience)
	if !errors.Is(err, worker.ErrTimedOut) {
		return account + " replied", err
	}
	_, err = worker.Step(ctx, job, "offer", func(_ context.Context, key string) (string, error) { return sendEmail(account, key) })
	return account + " got an offer", err
}

// sendEmail stands for a call to an email service, which returns the message's id. It has no address for the account "bob".
func sendEmail(account, key string) (string, error) {
	if account == "bob" {
		return "", worker.Permanent(fmt.Errorf("the account %s has no email address", account))
	}
	return "message-" + key, nil
}
