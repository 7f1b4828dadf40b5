package workflow

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
)

func undoCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo {ID | --key KEY}",
		Short: "Give a failed task up, and run the undos that it holds",
		Long: `Give a failed task up, and run the undos that it holds, newest first. Afterwards
the task can only be started over, with "errand retry --fresh". To go on with it
instead, use "errand retry". A task that is cancelled runs its undos by itself.`,
		Example: "  errand undo \"$id\"\n  errand children \"$id\"   # how each undo went",
	}
	return onTask(a, cmd, 0, 0, "", func(ctx context.Context, c *client.Client, id string, _ []string) error {
		t, err := c.Undo(ctx, id)
		if err == nil {
			a.ShowTask(t)
		}
		return err
	})
}
