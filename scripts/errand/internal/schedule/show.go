package schedule

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// filterFlags adds the flags that narrow a command which otherwise covers every scope that the token may see.
func filterFlags(cmd *cobra.Command, filter *client.ScheduleFilter) {
	cmd.Flags().StringVar(&filter.TenantID, "tenant", "", "only the schedules of the tenant `NAME`")
	cmd.Flags().StringVar(&filter.Namespace, "namespace", "", "only those of the namespace `NAME`")
}

func listCommand(a *cli.App) *cobra.Command {
	var filter client.ScheduleFilter
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the schedules that the token may see, newest first",
		Example: "  errand schedule list --tenant acme",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.BlameFlags(cli.PrintFirst(a, limit, c.Schedules(ctx, filter), cli.Listing[task.Schedule]{
				Header: listHeader,
				None:   `There are no such schedules. "errand schedule put" makes one.`,
				Row:    row,
			}))
		}),
	}
	filterFlags(cmd, &filter)
	cmd.Flags().StringVar(&filter.ProgramID, "program", "", "only those that start the program `ID`")
	cmd.Flags().StringVar(&filter.Project, "project", "", "only those that the project `NAME` applied")
	cli.LimitFlag(cmd, &limit)
	return cmd
}

var listHeader = []string{"NAME", "TENANT", "NAMESPACE", "WHEN", "PROGRAM", "NEXT", "LATEST TASK"}

func row(s task.Schedule) []string {
	var next, latest string
	if s.Paused {
		next = "paused"
	} else if len(s.Next) > 0 {
		next = s.Next[0].Format(time.RFC3339)
	}
	if len(s.Latest) > 0 {
		latest = string(s.Latest[0].State)
	}
	return []string{s.Name, s.TenantID, s.Namespace, when(s), s.Task.Program.String(), next, latest}
}

func getCommand(a *cli.App) *cobra.Command {
	return onSchedule(a, &cobra.Command{
		Use:     "get NAME",
		Short:   "Show a schedule, with its next times and its latest tasks",
		Example: "  errand schedule get report --tenant acme",
	}, func(ctx context.Context, c *client.Client, id task.ScheduleID) error {
		s, err := c.Schedule(ctx, id)
		if err == nil {
			show(a, s)
		}
		return err
	})
}

func show(a *cli.App, s task.Schedule) {
	if a.JSON {
		a.Out.JSON(s)
		return
	}
	table := a.Out.Table()
	table.Field("schedule", s.Name)
	table.Field("tenant", s.TenantID)
	table.Field("namespace", s.Namespace)
	table.Field("project", s.Project)
	table.Field("when", when(s))
	table.Field("program", s.Task.Program.String())
	table.Field("queue", s.Task.Queue)
	table.Field("data", string(s.Task.Data))
	table.Field("overlap", string(s.Overlap))
	if s.CatchUpMS != nil {
		table.Field("catch-up", duration(*s.CatchUpMS))
	}
	if s.JitterMS > 0 {
		table.Field("jitter", fmt.Sprintf("%s, of at most %s", duration(s.JitterOffsetMS), duration(s.JitterMS)))
	}
	table.Field("skipped", strconv.FormatInt(s.Skipped, 10))
	table.Field("missed", strconv.FormatInt(s.Missed, 10))
	table.Field("waiting", display.Time(s.WaitingTick))
	if s.Paused {
		table.Field("next", "paused")
	}
	for _, tick := range s.Next {
		table.Field("next", tick.Format(time.RFC3339Nano))
	}
	for _, tick := range s.Latest {
		table.Field("latest", fmt.Sprintf("%s %s %s", display.Time(tick.ScheduledFor), tick.TaskID, tick.State))
	}
	table.Flush()
}

func when(s task.Schedule) string {
	if s.EveryMS != 0 {
		return "every " + duration(s.EveryMS)
	}
	return s.Cron + " " + s.TimeZone
}

func duration(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }

// whatIsNext is a sentence on a schedule's next tick.
func whatIsNext(s task.Schedule) string {
	if len(s.Next) == 0 {
		return "It is paused."
	}
	return "Its next tick is at " + s.Next[0].Format(time.RFC3339Nano) + "."
}
