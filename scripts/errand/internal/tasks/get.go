// Package tasks has the commands that show, cancel and retry tasks.
package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return slices.Concat(
		cli.Look.List(getCommand(a), listCommand(a), attemptsCommand(a), membersCommand(a), queuesCommand(a)),
		cli.Operate.List(cancelCommand(a), retryCommand(a)),
	)
}

func getCommand(a *cli.App) *cobra.Command {
	var wait, resultOnly bool
	cmd := &cobra.Command{
		Use:     "get ID",
		Short:   "Show a task, with its data and its result",
		Example: "  errand get \"$id\"\n  errand get \"$id\" --wait --result > result.json",
		Args:    taskArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			t, err := c.Get(ctx, taskID(args[0]))
			if err == nil && wait && !t.State.Ended() {
				t, err = a.AwaitOne(ctx, c, t)
			}
			if err != nil {
				return err
			}
			if resultOnly {
				return printResult(a, t)
			}
			if a.ShowTask(t); wait {
				return cli.EndError(t)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the task ends, and exit 1 unless it succeeds")
	cmd.Flags().BoolVar(&resultOnly, "result", false, "print only the result, and exit 1 if there is none")
	return cmd
}

func printResult(a *cli.App, t task.Task) error {
	switch {
	case !t.State.Ended():
		return cli.WithHint(fmt.Errorf("the task is %s, so it has no result yet", t.State), "Add --wait.")
	case cli.EndError(t) != nil:
		return cli.EndError(t)
	case t.Result == nil:
		return cli.WithHint(errors.New("the task is a fan-out, and only its members have results"),
			fmt.Sprintf(`"errand members %s" lists them.`, t.TaskID))
	default:
		a.Out.JSON(t.Result)
		return nil
	}
}

func attemptsCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "attempts ID",
		Short:   "List a task's attempts, newest first",
		Example: `  errand attempts "$id"`,
		Args:    taskArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			return cli.PrintList(a, c.Attempts(ctx, taskID(args[0])), cli.Listing[task.Attempt]{
				Header: []string{"RUN", "ORDINAL", "ATTEMPT", "STARTED", "TOOK", "OUTCOME", "ERROR"},
				None:   "The task has had no attempt.",
				Row: func(at task.Attempt) []string {
					return []string{
						fmt.Sprintf("%.8s", at.RunID), strconv.FormatUint(at.Ordinal, 10), strconv.Itoa(at.Attempt), display.Time(at.StartedAt),
						elapsed(at.StartedAt, at.EndedAt), cmp.Or(string(at.Outcome), "running"), display.Brief(cli.FailureText(at.Error)),
					}
				},
			})
		}),
	}
}

func membersCommand(a *cli.App) *cobra.Command {
	var options client.MemberOptions
	var limit int
	cmd := &cobra.Command{
		Use:     "members ID",
		Short:   "List the members of a task's latest fan-out, in order",
		Example: "  errand members \"$id\" --state failed\n  errand members \"$id\" --json > members.jsonl",
		Args:    taskArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			return cli.PrintFirst(a, limit, c.Members(ctx, taskID(args[0]), options), cli.Listing[task.Member]{
				Header: []string{"INDEX", "STATE", "ATTEMPT", "DATA", "DETAIL"},
				None:   "The task has no such members.",
				Row: func(m task.Member) []string {
					detail := cmp.Or(string(m.Result), cli.FailureText(m.Error), string(m.WaitReason))
					return []string{strconv.Itoa(m.Index), string(m.State), strconv.Itoa(m.Attempt), display.Brief(string(m.Data)), display.Brief(detail)}
				},
			})
		}),
	}
	cmd.Flags().StringVar(&options.Step, "step", "", "the fan-out of the step `NAME`, in place of the latest")
	cli.StateFlag(cmd, &options.State, "only members in this `STATE`")
	cli.LimitFlag(cmd, &limit)
	return cmd
}

func queuesCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "queues",
		Short:   "List the queues, with their waiting tasks and an estimate of their messages",
		Example: "  errand queues",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			queues, err := c.Queues(ctx)
			if err != nil {
				return err
			}
			return cli.PrintList(a, cli.ListOf(queues), cli.Listing[task.QueueStats]{
				Header: []string{"QUEUE", "BACKLOG", "DELAYED", "IN FLIGHT", "DEAD LETTERS", "HEARTBEAT WINDOW", "WAITING TASKS", "OLDEST"},
				None:   "There are no queues yet. A queue appears with its first task.",
				Row: func(q task.QueueStats) []string {
					row := []string{q.Queue}
					for _, count := range []int64{q.Backlog, q.Delayed, q.InFlight, q.DeadLetters} {
						row = append(row, strconv.FormatInt(count, 10))
					}
					row = append(row, (time.Duration(q.HeartbeatWindowMS) * time.Millisecond).String())
					if q.WaitingTasks == nil || q.OldestWaitMS == nil {
						return append(row, "", "") // The deployment keeps no statistics.
					}
					return append(row, strconv.FormatInt(*q.WaitingTasks, 10), (time.Duration(*q.OldestWaitMS/1000) * time.Second).String())
				},
			})
		}),
	}
}

// elapsed formats the time from start to end, or returns "" if there is no end yet.
func elapsed(start, end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return end.Sub(start).Round(time.Millisecond).String()
}

var taskArg = cli.Args(1, "a task's id")

// taskID accepts an id in either letter case.
func taskID(arg string) string { return strings.ToLower(strings.TrimSpace(arg)) }
