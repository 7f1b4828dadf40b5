package limit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func pauseCommand(a *cli.App) *cobra.Command {
	var match task.Match
	cmd := &cobra.Command{
		Use:   "pause [LIMIT]",
		Short: "Stop tasks from starting",
		Long: `Stop tasks from starting, within a minute. Running attempts finish, submissions
are still accepted, and no task spends an attempt while it waits. With no flags it
pauses every task. With the name of a limit, it pauses what that limit matches.`,
		Example: `  errand pause
  errand pause --queue sync
  errand pause --program crm-push --tenant acme`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			target, err := pauseTarget(ctx, c, args, match)
			if err != nil {
				return err
			}
			target.Paused = true
			paused, err := c.PutLimit(ctx, target.Name, target.Limit)
			switch {
			case err != nil:
				return cli.BlameFlags(err)
			case a.JSON:
				a.Out.JSON(paused)
			default:
				a.Out.Linef(`Paused: %s. Running attempts finish. "errand resume %s" lifts it.`, describeMatch(paused.Match), paused.Name)
			}
			return nil
		}),
	}
	matchFlags(cmd, &match)
	return cmd
}

// pauseTarget returns the limit that a command names, or else the one that stands for a pause of match.
func pauseTarget(ctx context.Context, c *client.Client, args []string, match task.Match) (task.NamedLimit, error) {
	if len(args) > 0 {
		if !sameMatch(match, task.Match{}) {
			return task.NamedLimit{}, errBoth
		}
		limit, err := c.Limit(ctx, args[0])
		if errors.Is(err, task.ErrNotFound) {
			err = cli.WithHint(err, "To pause a queue, give it with --queue.")
		}
		return limit, err
	}
	// A limit that happens to have the name is left alone, unless it matches the same tasks.
	for name := pauseName(match); ; name += "-2" {
		limit, err := c.Limit(ctx, name)
		if errors.Is(err, task.ErrNotFound) {
			return task.NamedLimit{Name: name, Limit: task.Limit{Match: match}}, nil
		}
		if err != nil || sameMatch(limit.Match, match) {
			return limit, err
		}
	}
}

var (
	errBoth   = cli.Usagef("give a limit's name, or --queue, --program and --tenant, but not both")
	plainName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)
)

// pauseName returns a name such as "pause.queue-sync". It has a hash in place of text that a name cannot hold.
func pauseName(match task.Match) string {
	name := "pause"
	add := func(kind, value string) {
		if value != "" {
			name += "." + kind + "-" + value
		}
	}
	add("queue", match.Queue)
	for _, id := range sortedPrograms(match) {
		add("program", id)
	}
	add("tenant", match.TenantID)
	if sum := sha256.Sum256([]byte(name)); !plainName.MatchString(name) {
		return fmt.Sprintf("pause.%x", sum[:6])
	}
	return name
}

func sortedPrograms(match task.Match) []string {
	return slices.Compact(slices.Sorted(slices.Values(match.Programs)))
}

func sameMatch(a, b task.Match) bool {
	return a.Queue == b.Queue && a.TenantID == b.TenantID && slices.Equal(sortedPrograms(a), sortedPrograms(b))
}

// resumption is what --json prints for a pause that was lifted.
type resumption struct {
	Name    string `json:"name"`
	Resumed bool   `json:"resumed"`
}

func resumeCommand(a *cli.App) *cobra.Command {
	var match task.Match
	cmd := &cobra.Command{
		Use:   "resume [LIMIT]",
		Short: "Lift a pause",
		Long:  `Lift a pause. Give its name, or the same flags that "errand pause" had. Other pauses stay, and are listed.`,
		Example: `  errand resume
  errand resume --queue sync`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) > 0 && !sameMatch(match, task.Match{}) {
				return errBoth
			}
			var lift []task.NamedLimit
			var others []string
			for pause, err := range c.Pauses(ctx) {
				switch {
				case err != nil:
					return err
				case slices.Contains(args, pause.Name) || (len(args) == 0 && sameMatch(pause.Match, match)):
					lift = append(lift, pause)
				default:
					others = append(others, fmt.Sprintf("%s (%s)", pause.Name, describeMatch(pause.Match)))
				}
			}
			if lift == nil && others != nil {
				return cli.WithHint(errors.New("there is no such pause"), `"errand resume NAME" lifts one of these: `+strings.Join(others, "; "))
			}
			for _, pause := range lift {
				if err := resume(ctx, a, c, pause); err != nil {
					return err
				}
			}
			if lift == nil {
				a.Warnf("Nothing is paused.")
			} else if others != nil {
				a.Warnf("Still paused: %s", strings.Join(others, "; "))
			}
			return nil
		}),
	}
	matchFlags(cmd, &match)
	return cmd
}

func resume(ctx context.Context, a *cli.App, c *client.Client, pause task.NamedLimit) error {
	if err := c.ResumeLimit(ctx, pause.Name); err != nil {
		return err
	}
	if a.JSON {
		a.Out.JSON(resumption{pause.Name, true})
	} else {
		a.Out.Linef("Lifted the pause %s: %s.", pause.Name, describeMatch(pause.Match))
	}
	return nil
}
