// Package fanout has "errand map", which runs a program on every line of a file.
package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// durationRules replaces the service's refusals of two fields, which speak of milliseconds, with the rule for the flag.
var durationRules = map[string]string{
	"/attempt_timeout_ms":          "--attempt-timeout must be from 1m to 24h",
	"/retry_policy/retry_delay_ms": "--retry-delay must be from 0s to 24h",
}

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command { return cli.GiveWork.List(mapCommand(a)) }

func mapCommand(a *cli.App) *cobra.Command {
	m := &mapper{App: a, request: task.SubmitFanOut{FanOut: task.FanOut{RetryPolicy: task.RetryPolicy{MaxAttempts: 3}}}}
	var s cli.Scope
	var retryDelay, attemptTimeout time.Duration
	cmd := &cobra.Command{
		Use:   "map --program ID@VERSION FILE",
		Short: "Run a program on every line of a file, and print the results in order",
		Long: `Run a program on every line of a JSON Lines file, and print the results in order.
FILE may be - for standard input. It holds 1 to 100,000 items, and all of them
are checked before any runs.

A member that did not succeed prints null, and its error goes to standard error.
--json prints each member whole. A race prints only the member that ended first.

The work goes on if this command is stopped. Run it again to pick the work up.

` + cli.IdentityHelp,
		Example: `  seq 100 | errand map --program square@1 -
  errand map --program resize@2 --queue images images.jsonl > thumbnails.jsonl
  errand map --program check@1 --mode all_settled --max-concurrency 20 urls.jsonl --json`,
		Args: cli.FileArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			if m.request.Program == (task.Program{}) {
				return cli.Usagef("say what to run with --program ID@VERSION, like echo@1")
			}
			if attemptTimeout < time.Millisecond {
				return cli.Usagef("%s", durationRules["/attempt_timeout_ms"]) // a request would take 0 for its default
			}
			m.request.TenantID, m.request.Namespace = s.Tenant, s.Namespace
			m.request.RetryPolicy.RetryDelayMS, m.request.AttemptTimeoutMS = retryDelay.Milliseconds(), attemptTimeout.Milliseconds()
			return m.run(cmd.Context(), args[0])
		},
	}
	s.AddFlags(cmd)
	cli.ProgramFlag(cmd, "run the program `ID@VERSION`", func(program task.Program) { m.request.Program = program })
	cli.CorrelationKeyFlag(cmd, &m.request.CorrelationKey, "a `KEY` to find the task by")
	cli.IdempotencyKeyFlag(cmd, &m.key)
	cli.PriorityFlag(cmd, &m.priority)
	cli.ChoiceFlag(cmd, &m.request.Mode, "mode", "the `MODE` that decides the fan-out (default all)", task.All, task.AllSettled, task.Race)
	cli.CountFlag(cmd, &m.request.MaxConcurrency, "max-concurrency", "run at most `N` members at once (default 1000)")
	cli.CountFlag(cmd, &m.request.RetryPolicy.MaxAttempts, "max-attempts", "try each member at most `N` times (default 3)")
	flags := cmd.Flags()
	flags.StringVar(&m.request.Queue, "queue", cli.DefaultName, "the members' `QUEUE`")
	flags.IntVar(&m.request.MaxFailures, "max-failures", 0, "in the mode all, go on until more than `N` members have failed")
	flags.DurationVar(&retryDelay, "retry-delay", 5*time.Second, "the pause between a member's attempts")
	flags.DurationVar(&attemptTimeout, "attempt-timeout", 5*time.Minute, "the longest that one attempt may take")
	return cmd
}

// mapper is one run of "errand map".
type mapper struct {
	*cli.App
	priority task.Priority
	request  task.SubmitFanOut
	key      string

	client *client.Client
	source itemFile
	// next is the index of the first member that is yet to be printed.
	next     int
	failures cli.Faults
	// lost is the error for the first member whose stored result is lost.
	lost error
}

// mappedMember is what --json prints for each member.
type mappedMember struct {
	task.Member
	Line   int    `json:"line"`
	TaskID string `json:"task_id"`
}

func (m *mapper) run(ctx context.Context, path string) (err error) {
	if m.client, err = m.Client(); err != nil {
		return err
	}
	t, err := m.submit(ctx, path)
	if err != nil {
		return err
	}
	id := t.TaskID
	if t, err = m.AwaitOne(ctx, m.client, t); err == nil {
		m.failures.App = m.App
		w := m.Watch(m.client)
		err = w.RetryOutages(ctx, func() error { return m.printMembers(ctx, t) })
	}
	switch {
	case errors.Is(err, context.Canceled):
		return cli.WithHint(err, fmt.Sprintf(`The task goes on. Run the command again to pick it up, or stop it with "errand cancel %s".`, id))
	case err != nil:
		return err
	case t.State != task.Succeeded:
		return cli.WithHint(
			cli.EndError(t),
			fmt.Sprintf(`"errand retry %s" runs the members that did not succeed. Then run this command again.`, id),
		)
	case m.failures.Count > 0:
		m.Warnf(`%s. "errand retry %s" runs the others again.`, cli.MemberCounts(t.FanOut), id)
	}
	return nil
}

func (m *mapper) submit(ctx context.Context, path string) (task.Task, error) {
	defer m.source.spool.Close()
	if err := m.source.read(m.App, path); err != nil {
		return task.Task{}, err
	}
	options := client.SubmitOptions{IdempotencyKey: m.key, Priority: m.priority}
	answer, err := m.client.SubmitFanOutFrom(ctx, m.request, m.source.items, options)
	if problem, refused := errors.AsType[*task.Problem](err); refused {
		if index, inner, ofItem := cli.SplitItem(problem); ofItem && index < len(m.source.lines) {
			return task.Task{}, cli.WithHint(m.source.fault(index, inner), nothingStarted)
		}
		if rule, ofFlag := durationRules[problem.Pointer]; ofFlag && problem.Code == task.ErrInvalidInput {
			return task.Task{}, cli.Usagef("%s", rule)
		}
	}
	if err != nil {
		return task.Task{}, cli.BlameFlags(err)
	}
	m.Notef("Task %s runs %s on %s.", answer.Task.TaskID, m.request.Program, display.Count(len(m.source.lines), "item"))
	if !answer.Created {
		m.WarnOfRepeat(answer.Task, m.key)
	}
	return answer.Task, nil
}

// printMembers prints the results in order. If it is called again after an error, it goes on where it stopped.
func (m *mapper) printMembers(ctx context.Context, t task.Task) error {
	for member, err := range m.client.Members(ctx, t.TaskID, client.MemberOptions{}) {
		if err != nil {
			return err
		}
		if member.Index < m.next {
			continue
		}
		if t.State != task.Cancelled && !member.State.Ended() {
			return cli.WithHint(errors.New("the task was retried while its results were read"), "Run the command again.")
		}
		m.next = member.Index + 1
		isRace, winner := t.FanOut.Mode == task.Race, t.FanOut.Winner
		if isRace && (winner == nil || *winner != member.Index) {
			continue
		}
		if member.State == task.Succeeded && member.Result == nil {
			lost := m.source.fault(member.Index, fmt.Errorf("the member succeeded, but its result is lost: %s", cli.FailureText(member.Error)))
			m.lost = cmp.Or(m.lost, cli.WithHint(lost, "--json prints all the members. A new --idempotency-key runs them again."))
			if !m.JSON {
				break // No line can stand for this result, and leaving one out would shift the rest.
			}
		}
		if m.printMember(t.TaskID, member); isRace {
			break
		}
	}
	return m.lost
}

func (m *mapper) printMember(id string, member task.Member) {
	switch {
	case m.JSON:
		m.Out.JSON(mappedMember{member, m.source.lines[member.Index], id})
	case member.State == task.Succeeded:
		m.Out.Linef("%s", member.Result)
	default:
		m.Out.Linef("null")
	}
	if member.State == task.Failed {
		m.failures.Add(m.source.fault(member.Index, errors.New(cli.FailureText(member.Error))))
	}
}
