// Package root joins the families of commands into one command line, and runs it.
package root

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/errand/errand/scripts/errand/internal/apply"
	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/dev"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/estimate"
	"github.com/errand/errand/scripts/errand/internal/fanout"
	"github.com/errand/errand/scripts/errand/internal/hook"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/scripts/errand/internal/limit"
	"github.com/errand/errand/scripts/errand/internal/monitor"
	"github.com/errand/errand/scripts/errand/internal/pipeline"
	"github.com/errand/errand/scripts/errand/internal/scaffold"
	"github.com/errand/errand/scripts/errand/internal/schedule"
	"github.com/errand/errand/scripts/errand/internal/submit"
	"github.com/errand/errand/scripts/errand/internal/tasks"
	"github.com/errand/errand/scripts/errand/internal/token"
	"github.com/errand/errand/scripts/errand/internal/workercmd"
	"github.com/errand/errand/scripts/errand/internal/workflow"
)

// families lists the packages that have commands. A new package needs one line here.
var families = []func(*cli.App) []*cobra.Command{
	apply.Commands,
	dev.Commands,
	estimate.Commands,
	fanout.Commands,
	hook.Commands,
	limit.Commands,
	monitor.Commands,
	pipeline.Commands,
	scaffold.Commands,
	schedule.Commands,
	submit.Commands,
	tasks.Commands,
	token.Commands,
	workercmd.Commands,
	workflow.Commands,
}

// Main runs the command line of this process, and exits.
func Main(version string) {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a graceful stop; a second one ends the process.
	context.AfterFunc(ctx, restoreSignals)
	os.Exit(Run(ctx, version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, version string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &cli.App{
		Stdin: input.Interruptible(ctx, stdin), Interactive: display.IsTerminal(stdin),
		Out: display.NewPrinter(stdout), Notes: display.NewPrinter(stderr),
	}
	root := Command(a, version)
	root.SetArgs(args)
	root.SetOut(a.Out)
	root.SetErr(a.Notes)
	root.InitDefaultCompletionCmd()
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		// Parsing may have stopped before it came to --json.
		err, a.JSON = cli.Usage(err), a.JSON || slices.Contains(args, "--json")
	}
	if errors.Is(err, context.Canceled) {
		err = cli.WithHint(errors.New("interrupted"), cli.HintOf(err))
	}
	return a.Report(cmd, cmp.Or(err, a.Out.Err()))
}

// Command returns the "errand" command, with every other command under it.
func Command(a *cli.App, version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "errand",
		Short: "Run durable tasks, on this machine or on AWS",
		Long: `Errand runs durable tasks, on this machine or in your AWS account.

Commands talk to the service at ERRAND_URL with the token in ERRAND_TOKEN.
They exit 0, 1 for a failure, or 2 for wrong usage.`,
		Example: `  errand dev                              # the whole service, in one process
  errand submit task.json --wait          # in another terminal
  seq 100 | errand map --program echo@1 -`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.URL, "url", "", "the service's `URL` (default ERRAND_URL, or "+cli.DefaultURL+")")
	root.PersistentFlags().BoolVar(&a.JSON, "json", false, "print JSON, one value a line")
	root.SetVersionTemplate(`{{if wantsJSON .}}{"version":"{{.Version}}"}{{else}}errand {{.Version}}{{end}}` + "\n")
	for _, group := range []cli.Group{cli.Serve, cli.GiveWork, cli.Look, cli.Operate} {
		root.AddGroup(&cobra.Group{ID: string(group), Title: string(group)})
	}
	for _, commands := range families {
		root.AddCommand(commands(a)...)
	}
	return root
}

// Cobra keeps template functions in a global map.
func init() { cobra.AddTemplateFunc("wantsJSON", wantsJSON) }

func wantsJSON(cmd *cobra.Command) (bool, error) { return cmd.Flags().GetBool("json") }

// prepare makes every command set *started when it runs. That is how Run recognises a usage error:
// Cobra's errors have no type of their own, but they all come before the command starts.
func prepare(cmd *cobra.Command, started *bool) {
	if cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
	}
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd); err != nil {
				return err
			}
			*started = true
			return runE(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

// runGroup runs when a command that only groups others is given none of them.
func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return cli.Usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return cli.Usagef("unknown command %q", args[0])
}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that
// was left out, which could widen a filter or a token to every tenant. Only a
// cursor may be empty, as it is before a script's first read.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" && flag.Name != "cursor" {
			err = fmt.Errorf("the value of --%s is empty", flag.Name)
		}
	})
	return err
}
