// Package hook has "errand hook", which manages hooks and shows their deliveries.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Call a URL or start a task when a task ends or a pipeline puts out a row",
		Long:  "Call a URL or start a task when a task ends or a pipeline puts out a row. These commands need an admin's token.",
		Example: `  errand hook put alerts --on failed --to-url https://example.com/errand
  errand hook test alerts
  errand hook deliveries alerts --state failed`,
	}
	cmd.AddCommand(putCommand(a), listCommand(a), getCommand(a), testCommand(a), deliveriesCommand(a), rotateCommand(a), deleteCommand(a))
	return cli.Operate.List(cmd)
}

// onHook completes a command whose one argument is a hook's name.
func onHook(a *cli.App, cmd *cobra.Command, run func(ctx context.Context, c *client.Client, name string) error) *cobra.Command {
	cmd.Args = cli.Args(1, "a hook's name")
	cmd.RunE = a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		err := run(ctx, c, args[0])
		if errors.Is(err, task.ErrNotFound) {
			return cli.WithHint(err, `"errand hook list" lists the hooks.`)
		}
		return cli.BlameFlags(err)
	})
	return cmd
}

func listCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the hooks", Example: "  errand hook list", Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintList(a, c.Hooks(ctx), cli.Listing[task.Hook]{
				Header: []string{"NAME", "ON", "MATCH", "TO"},
				None:   `There are no hooks. "errand hook put" makes one.`,
				Row: func(h task.Hook) []string {
					return []string{h.Name, triggersText(h.On), display.Brief(matchText(h.Match)), display.Brief(targetText(h.To))}
				},
			})
		}),
	}
}

func getCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Show a hook, without its secret", Example: "  errand hook get alerts"}
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		h, err := c.Hook(ctx, name)
		if err != nil {
			return err
		}
		if a.JSON {
			a.Out.JSON(h)
			return nil
		}
		table := a.Out.Table()
		table.Field("hook", h.Name)
		table.Field("on", triggersText(h.On))
		table.Field("match", matchText(h.Match))
		table.Field("to", targetText(h.To))
		table.Field("project", h.Project)
		table.Field("created", display.Time(h.CreatedAt))
		table.Field("changed", display.Time(h.UpdatedAt))
		table.Field("old secret ends", display.Time(h.RotatingUntil))
		table.Flush()
		return nil
	})
}

func triggersText(on []task.Trigger) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(on), "[]"), " ", ", ")
}

func matchText(match task.HookMatch) string {
	text, _ := json.Marshal(match, json.Deterministic(true)) // It was decoded from JSON.
	if string(text) == "{}" {
		return "everything"
	}
	return string(text)
}

func targetText(to task.HookTarget) string {
	if to.Task != nil {
		return fmt.Sprintf("a task of %s on the queue %q", to.Task.Program, to.Task.Queue)
	}
	return cmp.Or(to.URL, "the event bus "+to.EventBus)
}

func rotateCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rotate NAME",
		Short:   "Give a hook a new secret, and print it",
		Long:    "Give a hook a new secret, and print it. For a day requests are signed with the old one too, so no delivery fails meanwhile.",
		Example: "  secret=$(errand hook rotate alerts)",
	}
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		h, err := c.RotateHook(ctx, name)
		if err != nil {
			return err
		}
		if !h.RotatingUntil.IsZero() {
			a.Notef("Give the receiver the new secret before %s.", display.Time(h.RotatingUntil))
		}
		printSecret(a, h)
		return nil
	})
}

// printSecret prints a hook's new secret, if it has one, as the command's only output.
func printSecret(a *cli.App, h task.Hook) {
	if a.JSON {
		a.Out.JSON(h)
	} else if h.Secret != "" {
		a.Notef("The secret verifies the hook's requests, and is not shown again.")
		a.Out.Linef("%s", h.Secret)
	}
}

// deletion is what --json prints for a hook that was deleted.
type deletion struct {
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

func deleteCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a hook and its secret", Example: "  errand hook delete alerts"}
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		if err := c.DeleteHook(ctx, name); err != nil {
			return err
		}
		if a.JSON {
			a.Out.JSON(deletion{name, true})
		} else {
			a.Out.Linef("Deleted the hook %s. It stops within a minute, and any deliveries that have not ended then fail.", name)
		}
		return nil
	})
}
