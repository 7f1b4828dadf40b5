// Package workercmd has "errand worker", which serves a queue with a program in any language.
package workercmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/command"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// killAfter leaves time to save a last checkpoint before the worker gives up
// on a stopped handler, which it does after 15 seconds.
const killAfter = 10 * time.Second

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return cli.Serve.List(workerCommand(a))
}

func workerCommand(a *cli.App) *cobra.Command {
	options := worker.Options{Concurrency: runtime.NumCPU()}
	programs := map[task.Program]bool{}
	cmd := &cobra.Command{
		Use:   "worker --queue QUEUE -- COMMAND...",
		Short: "Serve a queue with a program in any language",
		Long: `Serve a queue by running COMMAND for each attempt. Heartbeats are sent for it.

It gets the task's data on standard input, and prints its result as JSON on
standard output; nothing is null. Exit 0 succeeds, 65 fails for good, and any
other is retried, with the end of standard error as the message.

Its environment has ERRAND_TASK_ID, ERRAND_RUN_ID, ERRAND_ORDINAL,
ERRAND_ATTEMPT, ERRAND_PROGRAM_ID, ERRAND_PROGRAM_VERSION, ERRAND_TENANT_ID,
ERRAND_NAMESPACE, ERRAND_QUEUE and any ERRAND_CORRELATION_KEY. JSON that it
writes to ERRAND_CHECKPOINT_FILE is there for the next attempt.

To stop it, its process group gets SIGTERM, and SIGKILL 10 seconds later.`,
		Example: `  errand worker --queue sizes -- wc -c
  errand worker --queue images --program resize@2 --concurrency 4 -- python3 resize.py`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
				return errors.New(`give the command to run after "--"`)
			}
			_, err := exec.LookPath(args[0])
			return err
		},
		RunE: a.WithClient(func(ctx context.Context, _ *client.Client, args []string) error {
			ctx, release := outlastTerminal(ctx)
			defer release()
			options.URL, options.Log = a.URL, a.Logger(slog.LevelDebug)
			w, handler := worker.New(options), commandHandler(args)
			if len(programs) == 0 {
				w.HandleAny(handler)
			}
			for program := range programs {
				worker.Handle(w, program.ID, program.Version, handler)
			}
			options.Log.InfoContext(ctx, "serving", "queue", options.Queue, "concurrency", options.Concurrency)
			return cli.BlameFlags(w.Run(ctx))
		}),
	}
	cmd.Flags().StringVar(&options.Queue, "queue", cmp.Or(os.Getenv("ERRAND_QUEUE"), cli.DefaultName),
		"the `QUEUE` to serve; ERRAND_QUEUE sets the default")
	cli.CountFlag(cmd, &options.Concurrency, "concurrency", "run at most `N` commands at once (default: one for each CPU)")
	cli.ProgramFlag(cmd, "take only tasks of `ID@VERSION`; repeatable (default: every program)", func(p task.Program) { programs[p] = true })
	return cmd
}

// outlastTerminal makes a hang-up a graceful stop, and a broken log harmless.
// Either would end the worker alone, and leave its commands running.
func outlastTerminal(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // commands would inherit signal.Ignore
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx) // nohup
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

type rawJob = worker.Job[json.RawMessage]

func commandHandler(args []string) func(context.Context, *rawJob) (json.RawMessage, error) {
	return func(ctx context.Context, job *rawJob) (json.RawMessage, error) {
		attempt := command.Attempt{
			Args: args, Env: commandEnv(job), Data: job.Data, KillAfter: killAfter,
			Save: func(ctx context.Context, checkpoint json.RawMessage) error {
				return job.SaveCheckpoint(ctx, checkpoint)
			},
			Log: func(line string) { job.Log.InfoContext(ctx, line) },
		}
		if _, err := job.LoadCheckpoint(&attempt.Checkpoint); err != nil {
			return nil, err
		}
		result, err := command.Run(ctx, attempt)
		if _, permanent := errors.AsType[*command.PermanentError](err); permanent {
			err = worker.Permanent(err)
		}
		return result, err
	}
}

func commandEnv(job *rawJob) []string {
	const correlationKey = "ERRAND_CORRELATION_KEY="
	// The other variables are always set, so only this one could be inherited by mistake.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, correlationKey) })
	if key, has := job.Labels[task.LabelCorrelationKey]; has {
		env = append(env, correlationKey+key)
	}
	return append(env,
		"ERRAND_TASK_ID="+job.TaskID,
		"ERRAND_RUN_ID="+job.RunID,
		"ERRAND_ORDINAL="+strconv.FormatUint(job.Ordinal, 10),
		"ERRAND_ATTEMPT="+strconv.Itoa(job.Attempt),
		"ERRAND_PROGRAM_ID="+job.Program.ID,
		"ERRAND_PROGRAM_VERSION="+job.Program.Version,
		"ERRAND_TENANT_ID="+job.Labels[task.LabelTenantID],
		"ERRAND_NAMESPACE="+job.Labels[task.LabelNamespace],
		"ERRAND_QUEUE="+job.Labels[task.LabelQueue],
	)
}
