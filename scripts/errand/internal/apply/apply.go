// Package apply has "errand apply", which makes the service match a project file.
package apply

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/project"
)

// Options are the flags of "errand apply".
type Options struct{ DryRun, Yes bool }

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	var options Options
	var schema bool
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the limits, schedules and hooks match a project file",
		Long: `Read a project file, show what would change, and make it so.

A file with any error changes nothing, and the same file again changes nothing.
It removes only what an earlier apply of the same "project" declared, and never
lifts a pause. Limits and hooks need an admin's token.`,
		Example: `  errand apply errand.json --dry-run
  errand apply errand.json --yes
  errand apply --schema > errand.schema.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if schema {
				return cobra.NoArgs(cmd, args)
			}
			return cli.FileArg(cmd, args)
		},
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			if schema {
				_, err := io.WriteString(a.Out, project.Schema())
				return err
			}
			file, err := ReadFile(a, args[0])
			if err != nil {
				return err
			}
			return Run(ctx, a, c, file, options)
		}),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().BoolVar(&options.Yes, "yes", false, "do not ask first")
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of a project file, for editors")
	return cli.Operate.List(cmd)
}

// ReadFile reads the project file at path, or standard input for "-". If the file has several errors, it prints each.
func ReadFile(a *cli.App, path string) (*project.File, error) {
	source, err := input.Open(path, a.Stdin)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := source.ReadAll(project.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	if fault := (input.Line{Number: 1, Text: text}).Syntax(); fault != nil {
		return nil, cli.WithHint(fmt.Errorf("%s, %w", source.Name, fault),
			"A project file is strict JSON, with no comments or trailing commas. Nothing was changed.")
	}
	file, err := project.Read(text)
	return file, listErrors(a, err)
}

// listErrors prints the errors that err joins, if there are several, and returns one that counts them.
// It returns any other error as it is.
func listErrors(a *cli.App, err error) error {
	joined, isList := err.(interface{ Unwrap() []error }) // Only the outermost error may be a list.
	if !isList || errors.Is(err, client.ErrUnreachable) {
		return err
	}
	errs := joined.Unwrap()
	if len(errs) == 1 {
		return cli.WithHint(errs[0], "Nothing was changed.")
	}
	faults := cli.Faults{App: a}
	for _, err := range errs {
		faults.Add(err)
	}
	return fmt.Errorf("the project file has %s, so nothing was changed", display.Count(faults.Count, "error"))
}

// Run shows what would make the service match the file, and makes it so.
func Run(ctx context.Context, a *cli.App, c *client.Client, file *project.File, options Options) error {
	plan, err := file.Plan(ctx, c)
	if err != nil {
		return listErrors(a, err)
	}
	total := len(plan.Changes) - plan.Count(project.Keep)
	showPlan(a, plan, options.DryRun || !options.Yes)
	if total == 0 {
		a.Notef("Nothing to change.")
		return nil
	}
	if options.DryRun {
		a.Notef("This was a dry run, and nothing was changed.")
		return nil
	}
	if !options.Yes {
		if err := a.Confirm("make " + display.Count(total, "change")); err != nil {
			return err
		}
	}
	made := 0
	if err := plan.Apply(ctx, func(change project.Change) {
		made++
		showMade(a, change)
	}); err != nil {
		return cli.WithHint(err, fmt.Sprintf("%d of %d changes were made. Apply the file again to make the rest.", made, total))
	}
	a.Notef("Made %s.", display.Count(total, "change"))
	return nil
}
