package monitor

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// match is a task or a pipeline that find found.
type match struct {
	Kind      string `json:"kind"`
	ID        string `json:"id"`
	TenantID  string `json:"tenant_id"`
	Namespace string `json:"namespace"`
	State     string `json:"state"`
	// By names the field that has the text.
	By string `json:"by"`
}

func findCommand(a *cli.App) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "find TEXT",
		Short: "Find a task or a pipeline in every scope that the token may see",
		Long: `Find the tasks that have TEXT as their correlation key or as the start of their
id, and the pipelines that have it as their state id.`,
		Example: "  errand find order-1042\n  errand find 3f2a9c1e",
		Args:    cli.Args(1, "a correlation key, the start of a task's id, or a pipeline's state id"),
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			if args[0] == "" {
				return cli.Usagef("the text to find is empty")
			}
			scopes, err := widestScopes(ctx, c)
			if err != nil {
				return err
			}
			return cli.PrintFirst(a, limit, matches(ctx, c, scopes, args[0]), cli.Listing[match]{
				Header: []string{"KIND", "ID", "TENANT", "NAMESPACE", "STATE", "FOUND BY"},
				None:   "Nothing has this correlation key, id or state id.",
				Row:    func(m match) []string { return []string{m.Kind, m.ID, m.TenantID, m.Namespace, m.State, m.By} },
			})
		}),
	}
	cli.LimitFlag(cmd, &limit)
	return cmd
}

// widestScopes returns the fewest filters that cover all that the token may see. Only an admin may search all tenants at once.
func widestScopes(ctx context.Context, c *client.Client) (scopes []client.Filter, err error) {
	grant, err := c.WhoAmI(ctx)
	if err != nil || grant.Role == task.RoleAdmin || grant.TenantID != "" {
		return []client.Filter{{TenantID: grant.TenantID, Namespace: grant.Namespace}}, err
	}
	for scope, err := range c.Scopes(ctx) {
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, client.Filter{TenantID: scope.TenantID})
	}
	return slices.Compact(scopes), nil
}

func matches(ctx context.Context, c *client.Client, scopes []client.Filter, text string) iter.Seq2[match, error] {
	return func(yield func(match, error) bool) {
		// The service refuses text that cannot be an id, say, and that only means that nothing has it.
		offer := func(m match, err error) bool { return errors.Is(err, task.ErrInvalidInput) || yield(m, err) }
		offerTasks := func(filter client.Filter, by string) bool {
			for t, err := range c.List(ctx, filter) {
				if !offer(match{"task", t.TaskID, t.TenantID, t.Namespace, string(t.State), by}, err) {
					return false
				}
			}
			return true
		}
		for _, scope := range scopes {
			for p, err := range c.FindPipelines(ctx, scope.TenantID, text) {
				if !offer(match{"pipeline", p.PipelineID, p.TenantID, p.Namespace, string(p.State), "pipeline_state_id"}, err) {
					return
				}
			}
			byKey, byID := scope, scope
			byKey.CorrelationKey, byID.IDPrefix = &text, strings.TrimSpace(text)
			if !offerTasks(byKey, "correlation_key") || (byID.IDPrefix != "" && !offerTasks(byID, "task_id")) {
				return
			}
		}
	}
}
