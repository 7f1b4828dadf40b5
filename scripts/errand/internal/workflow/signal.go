package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// sent is a signal that the service has accepted, as --json prints it.
type sent struct {
	TaskID string `json:"task_id"`
	Signal string `json:"signal"`
}

func signalCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "signal {ID | --key KEY} NAME [FILE]",
		Short: "Send a task a signal",
		Long: `Send a task a signal. Its data is the JSON value in FILE, or on standard input
if FILE is -, or null without a FILE. The task keeps a signal until a step waits
for that name.

Each run of this command sends another signal, unless it repeats an earlier
--idempotency-key.`,
		Example: `  errand signal "$id" approval answer.json
  echo '{"granted":true}' | errand signal --key order-1042 approval -`,
	}
	var options client.SignalOptions
	cli.IdempotencyKeyFlag(cmd, &options.IdempotencyKey)
	cmd.Flag("idempotency-key").Usage = "identify the signal by `KEY`, so that sending it again does nothing"
	const others = "then the signal's name, and optionally a file"
	return onTask(a, cmd, 1, 2, others, func(ctx context.Context, c *client.Client, id string, args []string) (err error) {
		signal := task.Signal{Name: args[0]}
		if len(args) > 1 {
			if signal.Data, err = readData(a, args[1]); err != nil {
				return err
			}
		}
		if err := c.Signal(ctx, id, signal, options); err != nil {
			return warnOfDoubt(err, options)
		}
		if a.JSON {
			a.Out.JSON(sent{id, signal.Name})
		}
		a.Notef("The task %s has accepted the signal %q.", id, signal.Name)
		return nil
	})
}

// readData returns the one JSON value in a file.
func readData(a *cli.App, path string) (json.RawMessage, error) {
	file, err := input.Open(path, a.Stdin)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := file.ReadAll(task.MaxBodyBytes)
	if err != nil {
		return nil, err
	}
	if fault := (input.Line{Number: 1, Text: text}).Syntax(); fault != nil {
		return nil, fmt.Errorf("%s, %w", file.Name, fault)
	}
	return text, nil
}

// warnOfDoubt replaces the usual advice to run a command again, where that could deliver a second signal.
func warnOfDoubt(err error, options client.SignalOptions) error {
	if options.IdempotencyKey == "" && (errors.Is(err, task.ErrUnavailable) || errors.Is(err, task.ErrInternal)) {
		return cli.WithHint(err,
			`The signal may have arrived: see "errand get" and "errand steps". With --idempotency-key it is safe to send again.`)
	}
	return err
}
