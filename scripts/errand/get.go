package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func (a *app) getCommand() *cobra.Command {
	var wait, resultOnly bool
	cmd := &cobra.Command{
		Use:     "get ID",
		Short:   "Show a task, with its data and its result",
		Example: "  errand get \"$id\"\n  errand get \"$id\" --wait --result > result.json",
		Args:    taskArg,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			t, err := c.Get(ctx, taskID(args[0]))
			if err == nil && wait && !t.State.Ended() {
				t, err = a.awaitOne(ctx, c, t)
			}
			if err != nil {
				return err
			}
			if resultOnly {
				return a.printResult(t)
			}
			if a.showTask(t); wait {
				return verdict(t)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the task ends, and exit 1 unless it succeeds")
	cmd.Flags().BoolVar(&resultOnly, "result", false, "print only the result, and exit 1 if there is none")
	return cmd
}

func (a *app) printResult(t task.Task) error {
	switch {
	case !t.State.Ended():
		return withHint(fmt.Errorf("the task is %s, so it has no result yet", t.State), "Add --wait.")
	case t.State != task.Succeeded:
		return verdict(t)
	case t.Result == nil:
		return withHint(errors.New("the task is a fan-out, and only its members have results"),
			fmt.Sprintf(`"errand members %s" lists them.`, t.TaskID))
	default:
		a.out.JSON(t.Result)
		return nil
	}
}

func (a *app) attemptsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "attempts ID",
		Short:   "List a task's attempts, newest first",
		Example: `  errand attempts "$id"`,
		Args:    taskArg,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			return printList(a, c.Attempts(ctx, taskID(args[0])), listing[task.Attempt]{
				header: []string{"RUN", "ORDINAL", "ATTEMPT", "STARTED", "TOOK", "OUTCOME", "ERROR"},
				none:   "The task has had no attempt.",
				row: func(at task.Attempt) []string {
					return []string{
						fmt.Sprintf("%.8s", at.RunID), strconv.FormatUint(at.Ordinal, 10), strconv.Itoa(at.Attempt), display.Time(at.StartedAt),
						elapsed(at.StartedAt, at.EndedAt), cmp.Or(string(at.Outcome), "running"), display.Brief(failureText(at.Error)),
					}
				},
			})
		}),
	}
}

func (a *app) membersCommand() *cobra.Command {
	var options client.MemberOptions
	var limit int
	cmd := &cobra.Command{
		Use:     "members ID",
		Short:   "List the members of a task's latest fan-out, in order",
		Example: "  errand members \"$id\" --state failed\n  errand members \"$id\" --json > members.jsonl",
		Args:    taskArg,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			return printFirst(a, limit, c.Members(ctx, taskID(args[0]), options), listing[task.Member]{
				header: []string{"INDEX", "STATE", "ATTEMPT", "DATA", "DETAIL"},
				none:   "The task has no such members.",
				row: func(m task.Member) []string {
					detail := cmp.Or(string(m.Result), failureText(m.Error), string(m.WaitReason))
					return []string{strconv.Itoa(m.Index), string(m.State), strconv.Itoa(m.Attempt), display.Brief(string(m.Data)), display.Brief(detail)}
				},
			})
		}),
	}
	stateFlag(cmd, &options.State, "only members in this `STATE`")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) queuesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "queues",
		Short:   "List the queues, with an estimate of their messages",
		Example: "  errand queues",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			queues, err := c.Queues(ctx)
			if err != nil {
				return err
			}
			return printList(a, listOf(queues), listing[task.QueueStats]{
				header: []string{"QUEUE", "BACKLOG", "DELAYED", "IN FLIGHT", "DEAD LETTERS", "HEARTBEAT WINDOW"},
				none:   "There are no queues yet. A queue appears with its first task.",
				row: func(q task.QueueStats) []string {
					row := []string{q.Queue}
					for _, count := range []int64{q.Backlog, q.Delayed, q.InFlight, q.DeadLetters} {
						row = append(row, strconv.FormatInt(count, 10))
					}
					return append(row, (time.Duration(q.HeartbeatWindowMS) * time.Millisecond).String())
				},
			})
		}),
	}
}
