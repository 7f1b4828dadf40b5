// Package cli holds what the commands of errand share: the streams, the global flags, errors, output and waiting.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
)

// Where "errand dev" listens unless it is told otherwise.
const (
	DefaultAddr = "127.0.0.1:8787"
	DefaultURL  = "http://" + DefaultAddr
)

// App is what every command shares: the streams and the global flags.
type App struct {
	Stdin io.Reader
	// Interactive is whether a person is at stdin to answer a question.
	Interactive bool
	// Out gets a command's result, and Notes everything else.
	Out, Notes *display.Printer

	// URL and JSON are the flags --url and --json.
	URL  string
	JSON bool
}

// ServiceURL is where the commands expect the service.
func (a *App) ServiceURL() string { return cmp.Or(a.URL, os.Getenv("ERRAND_URL"), DefaultURL) }

// Client returns a client of the service.
func (a *App) Client() (*client.Client, error) {
	c, err := client.New(client.Options{URL: a.ServiceURL()})
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

// WithClient returns a cobra RunE that calls run with a client of the service.
func (a *App) WithClient(run func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.Client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

// Logger returns the log of a command that keeps running, such as dev. From then on the command
// outlives a fault of its output, such as a pipe whose reader has gone or a full disk.
func (a *App) Logger(level slog.Level) *slog.Logger {
	// Go ends the process on SIGPIPE unless the signal is handled. Child processes would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a.Out.IgnoreErrors()
	a.Notes.IgnoreErrors()
	options := &slog.HandlerOptions{Level: level}
	if a.JSON {
		return slog.New(slog.NewJSONHandler(a.Notes, options))
	}
	return slog.New(slog.NewTextHandler(a.Notes, options))
}

// Group is a title in the help, under which commands are listed.
type Group string

// The groups, in the order of the help.
const (
	Serve    Group = "Serve:"
	GiveWork Group = "Give work:"
	Look     Group = "Look:"
	Operate  Group = "Operate:"
)

// List puts commands under the title, and returns them.
func (g Group) List(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.GroupID = string(g)
	}
	return commands
}

// Confirm asks a person whether to go ahead with an action such as "cancel 2 tasks". It fails unless they say yes.
func (a *App) Confirm(action string) error {
	if !a.Interactive || a.JSON {
		return WithHint(Usagef("this would %s, and nothing was changed", action),
			"Add --yes to go ahead, or --dry-run to list them all.")
	}
	fmt.Fprintf(a.Notes, "Really %s? [y/N] ", action)
	answer, err := bufio.NewReader(a.Stdin).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was changed")
	}
	return nil
}
