package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
)

const (
	defaultAddr = "127.0.0.1:8787"
	defaultURL  = "http://" + defaultAddr
)

// app is what every command shares: the streams and the global flags.
type app struct {
	stdin io.Reader
	// interactive is whether a person is at stdin to answer a question.
	interactive bool
	// out gets a command's result, and notes everything else.
	out, notes *display.Printer

	url  string
	json bool
}

// run runs one command line and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{
		stdin: input.Interruptible(ctx, stdin), interactive: display.IsTerminal(stdin),
		out: display.NewPrinter(stdout), notes: display.NewPrinter(stderr),
	}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.out)
	root.SetErr(a.notes)
	root.InitDefaultCompletionCmd()
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		// Parsing may have stopped before it came to --json.
		err, a.json = usageError{err}, a.json || slices.Contains(args, "--json")
	}
	if errors.Is(err, context.Canceled) {
		err = withHint(errors.New("interrupted"), hintOf(err))
	}
	return a.report(cmd, cmp.Or(err, a.out.Err()))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "errand",
		Short: "Run durable tasks, on this machine or on AWS",
		Long: `Errand runs durable tasks, on this machine or in your AWS account.

Commands talk to the service at ERRAND_URL with the token in ERRAND_TOKEN.
They exit 0, 1 for a failure, or 2 for wrong usage.`,
		Example: `  errand dev                              # the whole service, in one process
  errand submit task.json --wait          # in another terminal
  seq 100 | errand map --program echo@1 -`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.url, "url", "", "the service's `URL` (default ERRAND_URL, or "+defaultURL+")")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one value a line")
	root.SetVersionTemplate(`{{if wantsJSON .}}{"version":"{{.Version}}"}{{else}}errand {{.Version}}{{end}}` + "\n")
	addGroup(root, "Serve:", a.devCommand(), a.workerCommand())
	addGroup(root, "Give work:", a.submitCommand(), a.mapCommand(), a.pipelineCommand(), a.canonicalCommand())
	addGroup(root, "Look:", a.getCommand(), a.listCommand(), a.attemptsCommand(), a.membersCommand(), a.queuesCommand())
	addGroup(root, "Operate:", a.cancelCommand(), a.retryCommand(), a.tokenCommand())
	return root
}

// addGroup lists some commands under a title in the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// Cobra keeps template functions in a global map.
func init() { cobra.AddTemplateFunc("wantsJSON", wantsJSON) }

func wantsJSON(cmd *cobra.Command) (bool, error) { return cmd.Flags().GetBool("json") }

// prepare makes every command set *started when it runs. Cobra's own errors
// have no type, and this tells them apart: they come before that.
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
		return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown command %q", args[0])
}

// serviceURL is where the commands expect the service.
func (a *app) serviceURL() string { return cmp.Or(a.url, os.Getenv("ERRAND_URL"), defaultURL) }

func (a *app) client() (*client.Client, error) {
	c, err := client.New(client.Options{URL: a.serviceURL()})
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

// clientRun is the body of a command that talks to the service.
type clientRun func(ctx context.Context, c *client.Client, args []string) error

func (a *app) withClient(run clientRun) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

// logger is for the commands that keep running. Both handlers quote controls.
func (a *app) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.notes, options))
	}
	return slog.New(slog.NewTextHandler(a.notes, options))
}
