// Package workflow has the commands that show a task's steps and children, send it signals, and run its undos.
package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return slices.Concat(cli.Look.List(stepsCommand(a), childrenCommand(a)), cli.Operate.List(signalCommand(a), undoCommand(a)))
}

func stepsCommand(a *cli.App) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "steps {ID | --key KEY}",
		Short:   "List the steps of a task's current run, oldest first",
		Example: "  errand steps \"$id\"\n  errand steps --key order-1042 --json",
	}
	cli.LimitFlag(cmd, &limit)
	return onTask(a, cmd, 0, 0, "", func(ctx context.Context, c *client.Client, id string, _ []string) error {
		return cli.PrintFirst(a, limit, c.Steps(ctx, id, client.StepOptions{}), cli.Listing[task.Step]{
			Header: []string{"STEP", "KIND", "STATE", "STORED", "ENDED", "DETAIL"},
			None:   "The task has no steps.",
			Row: func(s task.Step) []string {
				return []string{s.Name, string(s.Kind), string(s.State), display.Time(s.CreatedAt), display.Time(s.EndedAt), stepDetail(s)}
			},
		})
	})
}

// stepDetail is the one thing most worth knowing about a step, for a table's last column.
func stepDetail(s task.Step) string {
	pending, until := s.State == task.StepPending, ""
	if !s.Until.IsZero() {
		until = "until " + display.Time(s.Until)
	}
	switch {
	case s.Error != nil:
		return display.Brief(cli.FailureText(s.Error))
	case s.MissingPayloads != nil:
		return "its result is lost"
	case s.Kind == task.StepSleep:
		return until
	case s.Kind == task.StepUndo && s.Target != "":
		return fmt.Sprintf("registers %s, to reverse %q", s.Program, s.Target)
	case s.Kind == task.StepUndo:
		return "registers " + s.Program.String()
	case s.Kind == task.StepWithdraw:
		return fmt.Sprintf("withdraws %q", s.Target)
	case pending && s.Kind == task.StepSignal:
		return strings.TrimSpace(fmt.Sprintf("waits for the signal %q %s", s.Signal, until))
	case pending && s.Kind == task.StepCall:
		return fmt.Sprintf("waits for %s, task %s", s.Program, s.TaskID)
	case pending && s.Kind == task.StepAny:
		return display.Brief(fmt.Sprintf("waits for the first of %q", s.Any))
	default:
		return display.Brief(string(s.Result))
	}
}

// child is a task that a step started, as --json prints it.
type child struct {
	task.Task
	Step string        `json:"step"`
	Kind task.StepKind `json:"step_kind"`
}

func childrenCommand(a *cli.App) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "children {ID | --key KEY}",
		Short:   "List the children, detached tasks and undos that a task's current run has started",
		Example: `  errand children "$id"`,
	}
	cli.LimitFlag(cmd, &limit)
	return onTask(a, cmd, 0, 0, "", func(ctx context.Context, c *client.Client, id string, _ []string) error {
		return cli.PrintFirst(a, limit, children(ctx, c, id), cli.Listing[child]{
			Header: []string{"STEP", "KIND", "TASK", "STATE", "PROGRAM", "DETAIL"},
			None:   "The task's current run has started no task.",
			Row: func(t child) []string {
				return []string{t.Step, string(t.Kind), t.TaskID, string(t.State), t.Program.String(), cli.TaskDetail(t.Task)}
			},
		})
	})
}

// children yields the tasks that a task's steps name. It leaves out those that do not exist, such as an undo that has not begun.
func children(ctx context.Context, c *client.Client, id string) iter.Seq2[child, error] {
	return func(yield func(child, error) bool) {
		for step, err := range c.Steps(ctx, id, client.StepOptions{}) {
			if err != nil {
				yield(child{}, err)
				return
			}
			if step.TaskID == "" {
				continue
			}
			found, err := c.Get(ctx, step.TaskID)
			if !errors.Is(err, task.ErrNotFound) && !yield(child{found, step.Name, step.Kind}, err) {
				return
			}
		}
	}
}

// onTask makes cmd a command about one task, which is named by its id in the first argument, or by --key.
// From least to most further arguments follow, which others describes, and run gets only those.
func onTask(
	a *cli.App, cmd *cobra.Command, least, most int, others string,
	run func(ctx context.Context, c *client.Client, id string, args []string) error,
) *cobra.Command {
	var scope cli.Scope
	var key string
	scope.AddFlags(cmd)
	cmd.Flags().StringVar(&key, "key", "", "find the task by the idempotency `KEY` that it was submitted with, in place of its id")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		count, byKey := len(args), cmd.Flags().Changed("key")
		if !byKey {
			count--
		}
		switch {
		case count < least || count > most:
			return fmt.Errorf("give either a task's id or --key, and %s", cmp.Or(others, "nothing else"))
		case !byKey && (cmd.Flags().Changed("tenant") || cmd.Flags().Changed("namespace")):
			return errors.New("--tenant and --namespace go only with --key")
		default:
			return nil
		}
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		if key == "" {
			return run(ctx, c, strings.ToLower(strings.TrimSpace(args[0])), args[1:])
		}
		found, err := c.FindByKey(ctx, scope.Tenant, scope.Namespace, key)
		if errors.Is(err, task.ErrNotFound) {
			return cli.WithHint(err, "Check --key, --tenant and --namespace.")
		} else if err != nil {
			return cli.BlameFlags(err)
		}
		return run(ctx, c, found.TaskID, args)
	})
	return cmd
}
