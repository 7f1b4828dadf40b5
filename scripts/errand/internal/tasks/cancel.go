package tasks

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const bulkHelp = `With a filter in place of ids, it shows the tasks that match and asks before it
acts. A script says --yes, or --dry-run to only list them.
` + pacedHelp

func cancelCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Cancel tasks, by id or by filter",
		Long: `Cancel tasks. A running handler is stopped by its next heartbeat, and a task
that has ended is left as it is.

` + bulkHelp,
		Example: `  errand cancel "$id"
  errand cancel --tenant acme --namespace billing --state queued
  errand cancel --tenant acme --namespace billing --correlation-key order-17 --yes`,
	}
	op := &operation{
		App: a, verb: "cancel", done: "Cancelled",
		appliesTo: func(t task.Task) bool { return !t.State.Ended() },
		act: func(ctx context.Context, c *client.Client, t *task.Task) (task.Task, error) {
			return c.Cancel(ctx, t.TaskID)
		},
		tookEffect: func(_, t task.Task) bool { return t.State == task.Cancelled },
	}
	return op.command(cmd)
}
