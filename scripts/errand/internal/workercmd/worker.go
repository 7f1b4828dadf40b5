// Package workercmd has "errand worker", which serves a queue with a program in any language.
package workercmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	"github.com/errand/errand/scripts/errand/internal/command/supervisor"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const (
	// killAfter is the time between SIGTERM and SIGKILL. It leaves time to save a last
	// checkpoint before the worker gives up on a stopped handler, after 15 seconds.
	killAfter = 10 * time.Second
	// maxOwnExitCode is the highest exit status that shells do not use for failed starts and signals.
	maxOwnExitCode = 125
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return cli.Serve.List(workerCommand(a))
}

func workerCommand(a *cli.App) *cobra.Command {
	options := worker.Options{Concurrency: runtime.NumCPU()}
	programs, finalExitCode, keepRunning := map[task.Program]bool{}, 0, false
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use:   "worker --queue QUEUE -- COMMAND...",
		Short: "Serve a queue with a program in any language",
		Long: `Serve a queue by running COMMAND for each attempt. Heartbeats are sent for it.

It gets the task's data on standard input, and prints its result as JSON on
standard output; nothing is null. Exit 0 succeeds, 65 fails at once, and any
other is retried, with the end of standard error as the message.

Its environment has ERRAND_TASK_ID, ERRAND_RUN_ID, ERRAND_ORDINAL,
ERRAND_ATTEMPT, ERRAND_PROGRAM_ID, ERRAND_PROGRAM_VERSION, ERRAND_TENANT_ID,
ERRAND_NAMESPACE, ERRAND_QUEUE and any ERRAND_CORRELATION_KEY. JSON that it
writes to ERRAND_CHECKPOINT_FILE is there for the next attempt. It may run more
than once, so pass ERRAND_EFFECT_KEY to other systems as the idempotency key.

To stop it, it and all its descendants get SIGTERM, and SIGKILL 10 seconds later.

With --serve, COMMAND is instead a worker written with the Python or TypeScript
package. It is started once, and again if it ends. This command holds its leases,
and takes its work from SQS if ERRAND_TABLE is set.`,
		Example: `  errand worker --queue sizes -- wc -c
  errand worker --queue images --program resize@2 --concurrency 4 -- python3 resize.py
  errand worker --serve -- python3 main.py`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
				return errors.New(`give the command to run after "--"`)
			}
			_, err := exec.LookPath(args[0])
			return err
		},
		RunE: a.WithClient(func(ctx context.Context, _ *client.Client, args []string) error {
			if err := supervisor.ActAsInit(); err != nil {
				return err
			}
			ctx, release := handleTerminalLoss(ctx)
			defer release()
			options.URL, options.Log = a.URL, a.Logger(slog.LevelDebug)
			if keepRunning {
				options.Log = a.Logger(slog.LevelInfo)
				return serveCommand(ctx, a, cmd, options, args)
			}
			w, handler := worker.New(options), commandHandler(args, finalExitCode)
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
	cmd.Flags().BoolVar(&keepRunning, "serve", false, "keep COMMAND running as a Python or TypeScript worker, and give it its work")
	cli.CountFlag(cmd, &options.Concurrency, "concurrency", "run at most `N` commands at once (default: one for each CPU)")
	cli.ProgramFlag(cmd, "take only tasks of `ID@VERSION`; repeatable (default: every program)", func(p task.Program) { programs[p] = true })
	cmd.Flags().Func("final-exit-code", "exit status `N` fails a task so that only a fresh retry is accepted", func(text string) (err error) {
		if finalExitCode, err = strconv.Atoi(text); err != nil || finalExitCode < 1 || finalExitCode > maxOwnExitCode {
			return fmt.Errorf("give a whole number from 1 to %d", maxOwnExitCode)
		}
		return nil
	})
	return cmd
}

// handleTerminalLoss makes SIGHUP a graceful stop, and a write to a closed log harmless.
// By default either would kill the worker before it could hand its tasks back.
func handleTerminalLoss(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Not signal.Ignore, which commands would inherit.
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx) // The worker was started with nohup.
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

type rawJob = worker.Job[json.RawMessage]

func commandHandler(args []string, finalExitCode int) func(context.Context, *rawJob) (json.RawMessage, error) {
	return func(ctx context.Context, job *rawJob) (json.RawMessage, error) {
		attempt := command.Attempt{
			Args: args, Env: commandEnv(job), Data: job.Data, KillAfter: killAfter, FinalExitCode: finalExitCode,
			Save: func(ctx context.Context, checkpoint json.RawMessage) error {
				return job.SaveCheckpoint(ctx, checkpoint)
			},
			Log:      func(line string) { job.Log.InfoContext(ctx, line) },
			LogError: func(err error) { job.Log.ErrorContext(ctx, err.Error()) },
		}
		if _, err := job.LoadCheckpoint(&attempt.Checkpoint); err != nil {
			return nil, err
		}
		return command.Run(ctx, attempt)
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
		"ERRAND_EFFECT_KEY="+job.EffectKey,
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
