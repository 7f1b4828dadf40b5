package workercmd

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/command/supervisor"
	"github.com/errand/errand/shared/service/serve"
	"github.com/errand/errand/shared/worker"
)

// servedKillAfter is the time between SIGTERM and SIGKILL under --serve. The packages give their handlers 15 seconds.
const servedKillAfter = 20 * time.Second

// serveCommand keeps a worker's process running. What the flags leave out, the process chooses.
func serveCommand(ctx context.Context, a *cli.App, cmd *cobra.Command, options worker.Options, args []string) error {
	for _, name := range []string{"program", "final-exit-code"} {
		if cmd.Flags().Changed(name) {
			return cli.Usagef("--%s is for a command that runs once for each attempt; with --serve, the worker's code decides", name)
		}
	}
	env := os.Environ()
	if cmd.Flags().Changed("queue") {
		env = append(env, "ERRAND_QUEUE="+options.Queue)
	} else {
		options.Queue = os.Getenv("ERRAND_QUEUE")
	}
	if cmd.Flags().Changed("concurrency") {
		env = append(env, "ERRAND_CONCURRENCY="+strconv.Itoa(options.Concurrency))
	} else {
		options.Concurrency = 0
	}
	if a.URL != "" {
		env = append(env, "ERRAND_URL="+a.URL) // For a client in a handler.
	}
	return cli.BlameFlags(serve.Run(ctx, options, func(ctx context.Context, more []string) error {
		exit, err := supervisor.Run(ctx, supervisor.Command{
			Args: args, Env: slices.Concat([]string{"PYTHONUNBUFFERED=1"}, env, more), Stdout: a.Out, Stderr: a.Notes, Grace: servedKillAfter,
		})
		if err == nil && exit.Failure != "" {
			err = errors.New(exit.Failure)
		}
		return err
	}))
}
