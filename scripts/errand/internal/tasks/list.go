package tasks

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// filterFlags are the names of the flags that a filter adds.
var filterFlags = []string{"tenant", "namespace", "all-tenants", "state", "queue", "correlation-key", "program"}

// filter selects tasks for list, cancel and retry.
type filter struct {
	cli.Scope
	allTenants     bool
	state          task.State
	queue          string
	correlationKey *string
	program        task.Program
}

func (f *filter) addFlags(cmd *cobra.Command) {
	f.Scope.AddFlags(cmd)
	cli.StateFlag(cmd, &f.state, "only tasks in this `STATE`")
	cmd.Flags().StringVar(&f.queue, "queue", "", "only tasks on this `QUEUE`")
	cli.CorrelationKeyFlag(cmd, &f.correlationKey, "only tasks with this correlation `KEY`")
	cli.ProgramFlag(cmd, "only tasks of the program `ID@VERSION`", func(program task.Program) { f.program = program })
}

// addAllTenantsFlag adds --all-tenants. The service lists only failed tasks across tenants, so cancel has no such flag.
func (f *filter) addAllTenantsFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.allTenants, "all-tenants", false, "failed tasks of every tenant and namespace; needs an admin's token")
	cmd.MarkFlagsMutuallyExclusive("all-tenants", "tenant")
	cmd.MarkFlagsMutuallyExclusive("all-tenants", "namespace")
}

// tasks yields the tasks that match, newest first.
func (f *filter) tasks(ctx context.Context, c *client.Client) iter.Seq2[task.Task, error] {
	query := client.Filter{TenantID: f.Tenant, Namespace: f.Namespace, State: f.state, Queue: f.queue, CorrelationKey: f.correlationKey}
	return func(yield func(task.Task, error) bool) {
		if f.allTenants {
			if f.state != "" && f.state != task.Failed {
				yield(task.Task{}, cli.Usagef("--all-tenants finds only failed tasks, not %s ones", f.state))
				return
			}
			query.TenantID, query.Namespace, query.State = "", "", task.Failed
		}
		for t, err := range c.List(ctx, query) {
			matches := f.program == task.Program{} || f.program == t.Program
			if (err != nil || matches) && !yield(t, cli.BlameFlags(err)) {
				return
			}
		}
	}
}

// listing returns the layout of a table of tasks. It has the tenant and the namespace only with --all-tenants.
func (f *filter) listing() cli.Listing[task.Task] {
	list := cli.Listing[task.Task]{
		Header: []string{"TASK", "STATE", "PROGRAM", "QUEUE", "CREATED", "DETAIL"},
		None:   fmt.Sprintf("No task matches in the tenant %q and the namespace %q; see --tenant and --namespace.", f.Tenant, f.Namespace),
		Row: func(t task.Task) []string {
			row := []string{t.TaskID, string(t.State), t.Program.String(), t.Queue, display.Time(t.CreatedAt), cli.TaskDetail(t)}
			if f.allTenants {
				return append([]string{t.TenantID, t.Namespace}, row...)
			}
			return row
		},
	}
	if f.allTenants {
		list.Header, list.None = append([]string{"TENANT", "NAMESPACE"}, list.Header...), "No failed task matches in any tenant."
	}
	return list
}

func listCommand(a *cli.App) *cobra.Command {
	var f filter
	var limit int
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tasks of a tenant and a namespace, newest first",
		Example: `  errand list --tenant acme --namespace billing
  errand list --tenant acme --namespace billing --correlation-key order-17 --json
  errand list --all-tenants --state failed`,
		Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintFirst(a, limit, f.tasks(ctx, c), f.listing())
		}),
	}
	f.addFlags(cmd)
	f.addAllTenantsFlag(cmd)
	cli.LimitFlag(cmd, &limit)
	return cmd
}
