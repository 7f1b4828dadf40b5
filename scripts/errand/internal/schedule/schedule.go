// Package schedule has "errand schedule", which manages schedules.
package schedule

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Start tasks at the times of a cron expression or an interval",
		Example: `  errand schedule put report --cron "30 2 * * MON-FRI" --time-zone Europe/Berlin --program report@1
  errand schedule list
  errand schedule next --cron "0 9 L * *" --time-zone America/New_York`,
	}
	cmd.AddCommand(putCommand(a), listCommand(a), getCommand(a), pauseCommand(a), resumeCommand(a),
		runCommand(a), backfillCommand(a), upgradeCommand(a), deleteCommand(a), nextCommand(a))
	return cli.GiveWork.List(cmd)
}

// onSchedule completes a command that acts on the one schedule that its argument, --tenant and --namespace name.
func onSchedule(a *cli.App, cmd *cobra.Command, run func(context.Context, *client.Client, task.ScheduleID) error) *cobra.Command {
	var scope cli.Scope
	scope.AddFlags(cmd)
	cmd.Args = cli.Args(1, "a schedule's name")
	cmd.RunE = a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		err := run(ctx, c, task.ScheduleID{TenantID: scope.Tenant, Namespace: scope.Namespace, Name: args[0]})
		if errors.Is(err, task.ErrNotFound) {
			return cli.WithHint(err, `Check --tenant and --namespace. "errand schedule list" lists the schedules of every scope.`)
		}
		return cli.BlameFlags(err)
	})
	return cmd
}

// say prints value for --json, and otherwise a sentence.
func say[T any](a *cli.App, value T, format string, args ...any) {
	if a.JSON {
		a.Out.JSON(value)
	} else {
		a.Out.Linef(format, args...)
	}
}
