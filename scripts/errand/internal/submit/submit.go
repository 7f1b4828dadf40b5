// Package submit has "errand submit" and "errand canonical".
package submit

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command {
	return cli.GiveWork.List(submitCommand(a), canonicalCommand(a))
}

func submitCommand(a *cli.App) *cobra.Command {
	s := &submitter{App: a}
	cmd := &cobra.Command{
		Use:   "submit FILE",
		Short: "Submit one task, or many as JSON Lines",
		Long: `Submit one task, or many as JSON Lines. FILE may be - for standard input.

  {"tenant_id": "default", "namespace": "default", "queue": "default",
   "program": {"id": "echo", "version": "1"}, "data": {"invoice": 1042}}

A bad line is reported by number, and the other lines are still submitted.

` + cli.IdentityHelp,
		Example: `  errand submit task.json --wait
  errand submit tasks.jsonl --json > submitted.jsonl
  errand submit nightly.json --idempotency-key "nightly-$(date +%F)"
  errand submit reminder.json --run-at "$(date -u +%F)T23:00:00Z"`,
		Args: cli.FileArg,
		RunE: func(cmd *cobra.Command, args []string) error { return s.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait for the results, and exit 1 unless every task succeeds")
	cli.TimeFlag(cmd, &s.options.RunAt, "run-at", "start no earlier than `TIME`, at most a year ahead; it becomes part of the identity")
	cli.IdempotencyKeyFlag(cmd, &s.options.IdempotencyKey)
	cli.PriorityFlag(cmd, &s.options.Priority)
	return cmd
}

// submitter is one run of "errand submit".
type submitter struct {
	*cli.App
	wait    bool
	options client.SubmitOptions

	client *client.Client
	file   string
}

// submitted is what --json prints for each submission that was accepted.
type submitted struct {
	task.Task
	Line    int  `json:"line"`
	Created bool `json:"created"`
}

func (s *submitter) run(ctx context.Context, path string) (err error) {
	if s.client, err = s.Client(); err != nil {
		return err
	}
	file, err := input.Open(path, s.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	s.file = file.Name

	next, stop := iter.Pull2(file.Documents(task.MaxBodyBytes))
	defer stop()
	first, err, found := next()
	if !found {
		return fmt.Errorf("%s holds no submission", s.file)
	} else if err != nil {
		return err
	}
	second, err, found := next()
	if !found {
		return s.submitOne(ctx, first)
	}
	if s.options.IdempotencyKey != "" {
		return cli.WithHint(cli.Usagef("an idempotency key names one task, and %s has several lines", s.file),
			"To run an unchanged file again, put the date in the data, or give a new --run-at.")
	}
	return s.submitMany(ctx, func(yield func(input.Line, error) bool) {
		for more := yield(first, nil); more && found; {
			if more = yield(second, err); more {
				second, err, found = next()
			}
		}
	})
}

func (s *submitter) submitOne(ctx context.Context, document input.Line) error {
	submission, err := decodeSubmission(s.file, document)
	if err != nil {
		return err
	}
	answer, err := s.client.Submit(ctx, submission, s.options)
	if err != nil {
		return cli.BlameFlags(err) // the submission itself has been checked
	}
	t := answer.Task
	if !answer.Created {
		s.WarnOfRepeat(t, s.options.IdempotencyKey)
	}
	if s.wait {
		if t, err = s.AwaitOne(ctx, s.client, t); err != nil {
			return err
		}
	}
	if s.JSON {
		s.Out.JSON(submitted{t, document.Number, answer.Created})
	} else {
		s.ShowTask(t)
	}
	if s.wait {
		return cli.EndError(t)
	}
	return nil
}
