// Package monitor has the commands that say what is happening: stats, failures, scopes, operations and find.
package monitor

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return cli.Look.List(statsCommand(a), failuresCommand(a), scopesCommand(a), operationsCommand(a), findCommand(a))
}

// addSelectionFlags adds the flags that narrow a question. Unlike the flags of other commands, they default to all that the token may see.
func addSelectionFlags(cmd *cobra.Command, s *client.Selection, usualPeriod string) {
	cli.PastFlag(cmd, &s.Since, "since", "from this `TIME`, or this long ago (default "+usualPeriod+" before --until)")
	cli.PastFlag(cmd, &s.Until, "until", "up to this `TIME`, or this long ago (default now)")
	cli.TextFlag(cmd, &s.TenantID, "tenant", "only the tenant `NAME` (default all that the token may see)")
	cli.TextFlag(cmd, &s.Namespace, "namespace", "only the tenant's namespace `NAME`")
	cli.TextFlag(cmd, &s.Queue, "queue", "only this `QUEUE`")
	cli.TextFlag(cmd, &s.Program, "program", "only the program with this `ID`")
}

func failuresCommand(a *cli.App) *cobra.Command {
	var selection client.Selection
	var limit int
	cmd := &cobra.Command{
		Use:   "failures",
		Short: "List failed tasks in groups with a common error, largest first",
		Long: `List failed tasks in groups, by program and by error text with its ids and
numbers masked. A task that has been retried leaves its group.`,
		Example: `  errand failures --since 2h
  errand list --all-tenants --group "$group" --ended-since 2h
  errand retry --all-tenants --group "$group" --ended-since 2h --per-second 50`,
		Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.BlameFlags(cli.PrintFirst(a, limit, c.Failures(ctx, selection), cli.Listing[task.FailureGroup]{
				Header: []string{"GROUP", "TASKS", "PROGRAM", "FIRST", "LAST", "EXAMPLE", "ERROR"},
				None:   "No task that failed in this period is still failed.",
				Row: func(g task.FailureGroup) []string {
					text := cli.FailureText(&task.Failure{Code: g.Code, Message: g.Pattern})
					if g.Group == "" {
						text = "(other errors, too many to keep apart)"
					}
					return []string{
						g.Group, strconv.FormatInt(g.Count, 10), g.Program, display.Time(g.FirstSeen), display.Time(g.LastSeen),
						g.Example.TaskID, display.Brief(text),
					}
				},
			}))
		}),
	}
	addSelectionFlags(cmd, &selection, "a day")
	cli.LimitFlag(cmd, &limit)
	return cmd
}

func scopesCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "scopes",
		Short:   "List the tenants and namespaces that have tasks or pipelines",
		Example: "  errand scopes",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintList(a, c.Scopes(ctx), cli.Listing[task.Scope]{
				Header: []string{"TENANT", "NAMESPACE", "ACTIVE AROUND"},
				None:   "There are no tasks or pipelines that this token may see.",
				Row:    func(s task.Scope) []string { return []string{s.TenantID, s.Namespace, display.Time(s.ActiveAt)} },
			})
		}),
	}
}

func operationsCommand(a *cli.App) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "operations",
		Short:   "List the bulk retries and cancels that the service runs",
		Example: "  errand operations\n  errand get \"$operation\" --wait\n  errand cancel \"$operation\"",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintFirst(a, limit, c.Operations(ctx), cli.Listing[task.Task]{
				Header: []string{"OPERATION", "ACTION", "STATE", "TENANT", "STARTED", "PROGRESS"},
				None:   `There are no operations. "errand retry" and "errand cancel" start one with --per-second.`,
				Row: func(t task.Task) []string {
					var op task.Operation
					_ = json.Unmarshal(t.Data, &op) // An operation whose data is lost is listed without its action.
					return []string{t.TaskID, string(op.Action), string(t.State), t.TenantID, display.Time(t.CreatedAt), cli.ProgressText(t.Progress)}
				},
			})
		}),
	}
	cli.LimitFlag(cmd, &limit)
	return cmd
}
