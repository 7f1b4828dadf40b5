package tasks

import (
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

const previewRows = 10

// operation is something done to tasks that are named by id or found by a filter.
type operation struct {
	*cli.App
	verb, done string
	// usualState is the filter's state if the user gives none.
	usualState task.State
	// appliesTo reports whether act could change a task that the filter found.
	appliesTo func(task.Task) bool
	// act is given the task as the filter found it, or with only its id set, and may fill it in.
	act func(context.Context, *client.Client, *task.Task) (task.Task, error)
	// tookEffect compares a task before and after act. Its calls are not concurrent.
	tookEffect func(before, after task.Task) bool

	filter      filter
	yes, dryRun bool
	// paced is what the service is asked to do if it has a PerSecond. With detach, the command does not wait for it.
	paced  task.Operation
	detach bool
}

// command gives cmd the operation's flags and body.
func (o *operation) command(cmd *cobra.Command) *cobra.Command {
	o.filter.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "act on what the filter finds without asking")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "list what the filter finds, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	cli.CountFlag(
		cmd,
		&o.paced.PerSecond,
		"per-second",
		"have the service "+o.verb+" what the filter finds, `N` tasks a second (at most 1,000)",
	)
	cmd.Flags().BoolVar(&o.detach, "detach", false, "with --per-second, print the operation and do not wait for it")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		filtered := slices.ContainsFunc(filterFlags, cmd.Flags().Changed)
		switch {
		case len(args) == 0 && !filtered:
			return fmt.Errorf("give the ids of the tasks to %s, or a filter such as --tenant, --namespace and --state", o.verb)
		case len(args) > 0 && (filtered || o.dryRun):
			return errors.New("ids go with neither a filter nor --dry-run")
		case len(args) > 0 && o.paced.PerSecond > 0:
			return errors.New("--per-second goes with a filter, not with ids")
		case o.detach && o.paced.PerSecond == 0:
			return errors.New("--detach goes with --per-second")
		default:
			return o.filter.check()
		}
	}
	cmd.RunE = o.WithClient(o.run)
	return cmd
}

func (o *operation) run(ctx context.Context, c *client.Client, ids []string) (err error) {
	if o.filter.assumeState(o.usualState); o.paced.PerSecond > 0 {
		return o.runPaced(ctx, c)
	}
	var targets []*task.Task
	given := map[string]bool{} // an id given twice could be retried twice
	for _, arg := range ids {
		if id := taskID(arg); !given[id] {
			given[id], targets = true, append(targets, &task.Task{TaskID: id})
		}
	}
	if o.dryRun {
		return cli.PrintList(o.App, o.matches(ctx, c), o.filter.listing())
	}
	if len(targets) == 0 {
		if targets, err = o.choose(ctx, c); err != nil || len(targets) == 0 {
			return err
		}
	}
	return o.actOnAll(ctx, c, targets)
}

func (o *operation) matches(ctx context.Context, c *client.Client) iter.Seq2[task.Task, error] {
	return func(yield func(task.Task, error) bool) {
		for t, err := range o.filter.tasks(ctx, c) {
			if (err != nil || o.appliesTo(t)) && !yield(t, err) {
				return
			}
		}
	}
}

// choose shows the tasks that match, asks the user, and returns them. A task that matches only later is left alone.
func (o *operation) choose(ctx context.Context, c *client.Client) (targets []*task.Task, err error) {
	list := o.filter.listing()
	preview, bar := o.Notes.Table(list.Header...), o.Notes.Progress("searching", 0)
	for t, err := range o.matches(ctx, c) {
		if err != nil {
			bar.Clear()
			return nil, err
		}
		if targets = append(targets, &t); len(targets) <= previewRows && !o.JSON {
			preview.Row(list.Row(t)...)
		}
		bar.Set(len(targets))
	}
	bar.Clear()
	if len(targets) == 0 {
		o.Notef("There is nothing to %s. %s", o.verb, list.None)
	}
	if len(targets) == 0 || o.yes {
		return targets, nil
	}
	if preview.Flush(); len(targets) > previewRows {
		o.Notef("… and %d more", len(targets)-previewRows)
	}
	return targets, o.Confirm(o.verb + " " + display.Count(len(targets), "task"))
}

// actOnAll goes on past a task that is refused, and stops at any other error.
func (o *operation) actOnAll(ctx context.Context, c *client.Client, targets []*task.Task) error {
	list := o.filter.listing()
	table, bar, refused := o.Out.Table(list.Header...), o.Notes.Progress(o.verb, len(targets)), cli.Faults{App: o.App}
	seen, changed := 0, 0
	act := func(target *task.Task) (task.Task, error) { return o.act(ctx, c, target) }
	err := cli.CallEach(targets, act, func(target *task.Task, t task.Task, err error) error {
		seen++
		defer bar.Set(seen)
		switch {
		case len(targets) > 1 && refusesOneTask(err):
			bar.Clear()
			refused.Add(fmt.Errorf("%s: %w", target.TaskID, err))
			return nil
		case err != nil:
			return cli.BlameFlags(err)
		case o.tookEffect(*target, t):
			changed++
		}
		if o.JSON {
			bar.Clear()
			o.Out.JSON(t)
		} else {
			table.Row(list.Row(t)...)
		}
		return nil
	})
	bar.Clear()
	table.Flush()
	if changed > 0 {
		o.Notef("%s %s.", o.done, display.Count(changed, "task"))
	}
	if left := seen - changed - refused.Count; err == nil && left > 0 {
		o.Warnf("%s had already ended.", display.Count(left, "task"))
	}
	if err == nil && refused.Count > 0 {
		err = cli.WithHint(fmt.Errorf("could not %s %s of %d", o.verb, display.Count(refused.Count, "task"), len(targets)), refused.Hint)
	}
	return err
}

// refusesOneTask reports whether err concerns one task alone, so that the others are still worth trying.
func refusesOneTask(err error) bool {
	problem, refused := errors.AsType[*task.Problem](err)
	return refused && (problem.Code == task.ErrNotFound || problem.Code == task.ErrConflict || problem.Pointer == "/from_step" ||
		strings.HasPrefix(problem.Pointer, "/versions/"))
}
