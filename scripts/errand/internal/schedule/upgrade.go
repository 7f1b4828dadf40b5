package schedule

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// upgrade is one run of "errand schedule upgrade".
type upgrade struct {
	app         *cli.App
	program     task.Program
	filter      client.ScheduleFilter
	fromVersion string
	dryRun, yes bool
}

func upgradeCommand(a *cli.App) *cobra.Command {
	u := &upgrade{app: a}
	cmd := &cobra.Command{
		Use:   "upgrade --program ID@VERSION",
		Short: "Move every schedule that starts a program to another version of it",
		Long: `Move every schedule that starts a program to another version of it, in every
scope that the token may see. Nothing else about them changes. It is safe to repeat.`,
		Example: "  errand schedule upgrade --program report@2 --from-version 1 --yes",
		Args:    cobra.NoArgs,
		RunE:    a.WithClient(u.run),
	}
	cli.ProgramFlag(cmd, "the program with its new version, as `ID@VERSION`", func(program task.Program) { u.program = program })
	_ = cmd.MarkFlagRequired("program") // It fails only for a flag that does not exist.
	filterFlags(cmd, &u.filter)
	cmd.Flags().StringVar(&u.fromVersion, "from-version", "", "only those that are at this `VERSION` now")
	cmd.Flags().BoolVar(&u.dryRun, "dry-run", false, "list the schedules, and change nothing")
	cmd.Flags().BoolVar(&u.yes, "yes", false, "do not ask first")
	return cmd
}

func (u *upgrade) run(ctx context.Context, c *client.Client, _ []string) error {
	var found []task.Schedule
	u.filter.ProgramID = u.program.ID
	for s, err := range c.Schedules(ctx, u.filter) {
		if err != nil {
			return err
		}
		if version := s.Task.Program.Version; version != u.program.Version && (u.fromVersion == "" || version == u.fromVersion) {
			found = append(found, s)
		}
	}
	if u.dryRun || len(found) == 0 {
		return cli.PrintList(u.app, cli.ListOf(found), cli.Listing[task.Schedule]{
			Header: listHeader, Row: row, None: "No schedule is to be moved to " + u.program.String() + ".",
		})
	}
	if !u.yes {
		if err := u.app.Confirm(fmt.Sprintf("move %s to %s", display.Count(len(found), "schedule"), u.program)); err != nil {
			return err
		}
	}
	return u.move(ctx, c, found)
}

func (u *upgrade) move(ctx context.Context, c *client.Client, found []task.Schedule) error {
	moved, declared := 0, 0
	for _, s := range found {
		s, err := c.UpgradeSchedule(ctx, s.ScheduleID, u.program)
		if errors.Is(err, task.ErrNotFound) || errors.Is(err, task.ErrConflict) {
			continue // It was deleted, or given another program, since it was listed.
		}
		if err != nil {
			return cli.WithHint(err, fmt.Sprintf("%d of %d were moved. It is safe to run the command again.", moved, len(found)))
		}
		if moved++; s.Project != "" {
			declared++
		}
		if u.app.JSON {
			u.app.Out.JSON(s)
		}
	}
	u.app.Notef("Moved %s to %s.", display.Count(moved, "schedule"), u.program)
	if declared > 0 {
		u.app.Warnf("%d came from a project file. Change the version there too, or the next apply moves them back.", declared)
	}
	return nil
}
