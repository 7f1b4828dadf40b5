// Package limit has "errand limit", "errand pause" and "errand resume".
package limit

import (
	"context"
	"errors"
	"fmt"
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
	return cli.Operate.List(limitCommand(a), pauseCommand(a), resumeCommand(a))
}

var nameArg = cli.Args(1, "the limit's name")

func limitCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "limit",
		Short: "Bound how many tasks run at once, or how fast they start",
		Long: `Bound how many tasks run at once, or how fast they start. A task that a limit
holds back waits without spending an attempt. These commands need an admin's token.`,
		Example: `  errand limit set crm --program crm-pull --program crm-push --rate 100/1m
  errand limit keys crm`,
	}
	cmd.AddCommand(setCommand(a), getCommand(a), listCommand(a), keysCommand(a), deleteCommand(a))
	return cmd
}

func setCommand(a *cli.App) *cobra.Command {
	var limit task.Limit
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Declare a limit, or replace it",
		Long: `Declare a limit, or replace it. It applies within a minute, also to tasks that
exist. A limit that is paused stays paused, and must match the same tasks, until
"errand resume NAME".`,
		Example: `  errand limit set crm --program crm-pull --program crm-push --rate 100/1m
  errand limit set accounts --queue sync --per /data/account --concurrency 1
  errand limit set fair --per /tenant_id --concurrency 20`,
		Args: nameArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			if limit.Concurrency == 0 && limit.Rate == nil {
				return cli.Usagef("give --concurrency, --rate or both")
			}
			old, err := c.Limit(ctx, args[0])
			if err != nil && !errors.Is(err, task.ErrNotFound) {
				return cli.BlameFlags(err)
			}
			if limit.Paused = old.Paused; old.Paused && !sameMatch(old.Match, limit.Match) {
				return cli.WithHint(
					fmt.Errorf("the limit %s pauses %s, and would now pause %s", old.Name, describeMatch(old.Match), describeMatch(limit.Match)),
					fmt.Sprintf(`Nothing was changed. Give the same --queue, --program and --tenant, or first run "errand resume %s".`, old.Name))
			}
			declared, err := c.PutLimit(ctx, args[0], limit)
			if err == nil {
				show(a, declared)
			}
			return cli.BlameFlags(err)
		}),
	}
	matchFlags(cmd, &limit.Match)
	cmd.Flags().StringArrayVar(&limit.Per, "per", nil, "a limit of its own for each value at `POINTER`, such as /data/account; repeatable")
	cli.CountFlag(cmd, &limit.Concurrency, "concurrency", "let at most `N` attempts run at once for a key, up to 100")
	cmd.Flags().Func("rate", "start at most `COUNT/SPAN` for a key, such as 10/s, 100/1m or 5000/24h", func(text string) (err error) {
		limit.Rate, err = parseRate(text)
		return err
	})
	return cmd
}

// matchFlags refuses an empty value, which is most likely an unset shell variable and would match everything.
func matchFlags(cmd *cobra.Command, match *task.Match) {
	add := func(name, usage string, set func(string) error) {
		cmd.Flags().Func(name, usage, func(text string) error {
			if text == "" {
				return errors.New("it is empty; leave the flag out to match all")
			}
			return set(text)
		})
	}
	once := func(target *string) func(string) error {
		return func(text string) error {
			if *target != "" {
				return errors.New("give it only once")
			}
			*target = text
			return nil
		}
	}
	add("queue", "match only the queue `NAME`", once(&match.Queue))
	add("tenant", "match only the tenant `NAME`", once(&match.TenantID))
	add("program", "match only the program `ID`, in any version; repeatable", func(id string) error {
		if strings.Contains(id, "@") {
			return errors.New("give the id without a version, since a limit binds them all")
		}
		match.Programs = append(match.Programs, id)
		return nil
	})
}

func parseRate(text string) (*task.Rate, error) {
	countText, spanText, _ := strings.Cut(text, "/")
	if spanText != "" && (spanText[0] < '0' || spanText[0] > '9') {
		spanText = "1" + spanText
	}
	count, countErr := strconv.Atoi(countText)
	span, spanErr := time.ParseDuration(spanText)
	if countErr != nil || spanErr != nil || count < 1 || span < time.Millisecond || span%time.Millisecond != 0 {
		return nil, errors.New("write a count of 1 or more and a span in ms, s, m or h, like 10/s, 100/1m or 5000/24h")
	}
	return &task.Rate{Count: count, PerMS: span.Milliseconds()}, nil
}

func getCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "get NAME", Short: "Show a limit", Example: "  errand limit get crm", Args: nameArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			limit, err := c.Limit(ctx, args[0])
			if err == nil {
				show(a, limit)
			}
			return withListHint(err)
		}),
	}
}

func listCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the limits and the pauses", Example: "  errand limit list", Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintList(a, c.Limits(ctx), cli.Listing[task.NamedLimit]{
				Header: []string{"NAME", "MATCHES", "PER", "ALLOWS", "CHANGED"},
				None:   `There are no limits. "errand limit set" declares one.`,
				Row: func(l task.NamedLimit) []string {
					return []string{l.Name, display.Brief(describeMatch(l.Match)), strings.Join(l.Per, " "), allows(l.Limit), display.Time(l.UpdatedAt)}
				},
			})
		}),
	}
}

func keysCommand(a *cli.App) *cobra.Command {
	var most int
	cmd := &cobra.Command{
		Use: "keys NAME", Short: "List a limit's keys that have tasks running or waiting", Example: "  errand limit keys accounts", Args: nameArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			return withListHint(cli.PrintFirst(a, most, c.LimitKeys(ctx, args[0]), cli.Listing[task.LimitKey]{
				Header: []string{"KEY", "RUNNING", "WAITING", "OLDEST WAIT", "HELD UNTIL"},
				None:   "No task is running or waiting under this limit.",
				Row:    keyRow,
			}))
		}),
	}
	cli.LimitFlag(cmd, &most)
	return cmd
}

func keyRow(key task.LimitKey) []string {
	values, oldest := []string{}, ""
	for _, value := range key.Values {
		values = append(values, string(value))
	}
	if len(values) == 0 {
		values = []string{"(all)"}
	}
	if key.Waiting > 0 {
		oldest = (time.Duration(key.OldestWaitMS) * time.Millisecond).Round(time.Second).String()
	}
	return []string{
		display.Brief(strings.Join(values, " ")), strconv.Itoa(key.Running), strconv.Itoa(key.Waiting), oldest, display.Time(key.HeldUntil),
	}
}

// deletion is what --json prints for a limit that was deleted.
type deletion struct {
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

func deleteCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "delete NAME", Short: "Remove a limit, and let the tasks that it holds go on", Example: "  errand limit delete crm", Args: nameArg,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			switch err := c.DeleteLimit(ctx, args[0], client.DeleteLimitOptions{}); {
			case err != nil:
				return withListHint(err)
			case a.JSON:
				a.Out.JSON(deletion{args[0], true})
			default:
				a.Out.Linef("Deleted the limit %s.", args[0])
			}
			return nil
		}),
	}
}

func withListHint(err error) error {
	if errors.Is(err, task.ErrNotFound) {
		return cli.WithHint(err, `"errand limit list" shows the limits and the pauses.`)
	}
	return cli.BlameFlags(err)
}

func show(a *cli.App, limit task.NamedLimit) {
	if a.JSON {
		a.Out.JSON(limit)
		return
	}
	table := a.Out.Table()
	table.Field("limit", limit.Name)
	table.Field("matches", describeMatch(limit.Match))
	table.Field("per", strings.Join(limit.Per, " "))
	table.Field("allows", allows(limit.Limit))
	table.Field("project", limit.Project)
	table.Field("changed", display.Time(limit.UpdatedAt))
	table.Flush()
}

func describeMatch(match task.Match) string {
	var parts []string
	if match.Queue != "" {
		parts = append(parts, fmt.Sprintf("queue %q", match.Queue))
	}
	if len(match.Programs) > 0 {
		parts = append(parts, "program "+strings.Join(match.Programs, " or "))
	}
	if match.TenantID != "" {
		parts = append(parts, fmt.Sprintf("tenant %q", match.TenantID))
	}
	if parts == nil {
		return "every task"
	}
	return strings.Join(parts, ", ")
}

func allows(limit task.Limit) string {
	var parts []string
	if limit.Concurrency > 0 {
		parts = append(parts, fmt.Sprintf("%d at once", limit.Concurrency))
	}
	if limit.Rate != nil {
		parts = append(parts, fmt.Sprintf("%d in %v", limit.Rate.Count, time.Duration(limit.Rate.PerMS)*time.Millisecond))
	}
	switch bounds := strings.Join(parts, ", "); {
	case !limit.Paused:
		return bounds
	case bounds == "":
		return "nothing: paused"
	default:
		return "nothing: paused (otherwise " + bounds + ")"
	}
}
