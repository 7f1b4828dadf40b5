package tasks

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// filterFlags are the names of the flags that a filter adds.
var filterFlags = []string{
	"tenant", "namespace", "all-tenants", "state", "queue", "correlation-key", "program",
	"since", "until", "ended-since", "ended-until", "parent", "schedule", "group", "id-prefix", "failed-members",
}

// filter selects tasks for list, cancel and retry.
type filter struct {
	cli.Scope
	allTenants bool
	// conditions holds every part of the filter except the tenant and the namespace.
	conditions client.Filter
}

func (f *filter) addFlags(cmd *cobra.Command) {
	c := &f.conditions
	f.AddFlags(cmd)
	cmd.Flags().BoolVar(&f.allTenants, "all-tenants", false, "tasks of every tenant and namespace; needs an admin's token")
	cmd.MarkFlagsMutuallyExclusive("all-tenants", "tenant")
	cmd.MarkFlagsMutuallyExclusive("all-tenants", "namespace")
	cli.StateFlag(cmd, &c.State, "only tasks in this `STATE`")
	cmd.Flags().StringVar(&c.Queue, "queue", "", "only tasks on this `QUEUE`")
	cli.CorrelationKeyFlag(cmd, &c.CorrelationKey, "only tasks with this correlation `KEY`")
	cli.TextFlag(cmd, &c.Program, "program", "only tasks of the program `ID[@VERSION]`")
	cli.PastFlag(cmd, &c.Since, "since", "only tasks created from this `TIME`, or this long ago, such as 2h")
	cli.PastFlag(cmd, &c.Until, "until", "only tasks created before this `TIME`")
	cli.PastFlag(cmd, &c.EndedSince, "ended-since", "only tasks that ended from this `TIME`")
	cli.PastFlag(cmd, &c.EndedUntil, "ended-until", "only tasks that ended before this `TIME`")
	cli.TextFlag(cmd, &c.ParentID, "parent", "only the children of the task `ID`")
	cli.TextFlag(cmd, &c.Schedule, "schedule", "only tasks that the schedule `NAME` started")
	cli.TextFlag(cmd, &c.Group, "group", "only the failed tasks of a `GROUP` that \"errand failures\" lists")
	cli.TextFlag(cmd, &c.IDPrefix, "id-prefix", "only tasks whose ids begin with `TEXT`")
	cmd.Flags().BoolVar(&c.FailedMembers, "failed-members", false, "only tasks that succeeded although members failed")
}

// assumeState sets the state, unless the flags say or imply one.
func (f *filter) assumeState(state task.State) {
	if f.conditions.State == "" && !f.conditions.FailedMembers {
		f.conditions.State = state
	}
}

// query returns the filter as the service takes it.
func (f *filter) query() client.Filter {
	query := f.conditions
	if !f.allTenants {
		query.TenantID, query.Namespace = f.Tenant, f.Namespace
	}
	return query
}

// check refuses an empty scope, which is most likely an unset shell variable, and which the service would take for every scope.
func (f *filter) check() error {
	if !f.allTenants && (f.Tenant == "" || f.Namespace == "") {
		return cli.Usagef("--tenant or --namespace is empty")
	}
	return nil
}

// tasks yields the tasks that match, newest first.
func (f *filter) tasks(ctx context.Context, c *client.Client) iter.Seq2[task.Task, error] {
	return func(yield func(task.Task, error) bool) {
		for t, err := range c.List(ctx, f.query()) {
			if !yield(t, cli.BlameFlags(err)) {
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
		list.Header = append([]string{"TENANT", "NAMESPACE"}, list.Header...)
		list.None = fmt.Sprintf("No %s matches in any tenant.", strings.TrimSpace(string(f.conditions.State)+" task"))
	}
	return list
}

func listCommand(a *cli.App) *cobra.Command {
	var f filter
	var limit int
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tasks of a tenant and a namespace, newest first",
		Long: `List the tasks of a tenant and a namespace, newest first. --all-tenants lists
failed tasks, unless --state, --parent, --schedule, --id-prefix or
--failed-members says what to look for. "errand find" searches in every state.`,
		Example: `  errand list --tenant acme --namespace billing
  errand list --tenant acme --namespace billing --correlation-key order-17 --json
  errand list --all-tenants --state failed`,
		Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			if c := f.conditions; f.allTenants && cmp.Or(c.ParentID, c.Schedule, c.IDPrefix) == "" {
				f.assumeState(task.Failed)
			}
			return cli.PrintFirst(a, limit, f.tasks(ctx, c), f.listing())
		}),
	}
	f.addFlags(cmd)
	cli.LimitFlag(cmd, &limit)
	return cmd
}
