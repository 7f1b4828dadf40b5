package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // "errand schedule next" must work on a machine with no zone database.

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func timingFlags(cmd *cobra.Command, spec *task.ScheduleSpec) {
	cmd.Flags().StringVar(&spec.Cron, "cron", "", "a cron `EXPRESSION` of five fields, or a word such as @daily")
	cmd.Flags().StringVar(&spec.TimeZone, "time-zone", "", "the IANA `ZONE` of --cron (default UTC)")
	millisecondsFlag(cmd, "every", time.Second, "in place of --cron, an `INTERVAL` of at least 1s", func(ms int64) { spec.EveryMS = ms })
	cmd.MarkFlagsOneRequired("cron", "every")
	cmd.MarkFlagsMutuallyExclusive("cron", "every")
}

func millisecondsFlag(cmd *cobra.Command, name string, least time.Duration, usage string, set func(ms int64)) {
	cmd.Flags().Func(name, usage, func(text string) error {
		d, err := time.ParseDuration(text)
		switch {
		case err != nil || d%time.Millisecond != 0:
			return errors.New("write a duration in whole milliseconds, like 90s, 15m or 24h")
		case d < least:
			return fmt.Errorf("it must be at least %v", least)
		}
		set(d.Milliseconds())
		return nil
	})
}

func putCommand(a *cli.App) *cobra.Command {
	const defaultAttempts, defaultRetryDelayMS = 3, 5000
	spec := task.ScheduleSpec{Task: task.ScheduledTask{
		RetryPolicy: task.RetryPolicy{MaxAttempts: defaultAttempts, RetryDelayMS: defaultRetryDelayMS},
	}}
	var data string
	cmd := onSchedule(a, &cobra.Command{
		Use:   "put NAME --cron EXPRESSION --program ID@VERSION",
		Short: "Create a schedule, or replace its whole definition",
		Long: `Create a schedule, or replace its whole definition. The same definition again
changes nothing, and a paused schedule stays paused. To keep schedules in a file,
see "errand apply".`,
		Example: `  errand schedule put report --cron "30 2 * * MON-FRI" --time-zone Europe/Berlin --program report@1
  errand schedule put poll --every 30s --program echo@1 --data '{"source":"crm"}'`,
	}, func(ctx context.Context, c *client.Client, id task.ScheduleID) error {
		if spec.Task.Data = json.RawMessage(data); !json.Valid(spec.Task.Data) {
			return cli.Usagef(`--data is not JSON. A string needs its own quotes, as in --data '"text"'`)
		}
		s, created, err := c.PutSchedule(ctx, id, spec)
		if err != nil {
			return err
		}
		verb := "Stored"
		if created {
			verb = "Created"
		}
		say(a, s, "%s the schedule %s. %s", verb, s.Name, whatIsNext(s))
		return nil
	})
	t := &spec.Task
	timingFlags(cmd, &spec)
	cli.ProgramFlag(cmd, "the `ID@VERSION` that each tick runs", func(program task.Program) { t.Program = program })
	_ = cmd.MarkFlagRequired("program") // It fails only for a flag that does not exist.
	cmd.Flags().StringVar(&t.Queue, "queue", cli.DefaultName, "the tasks' `QUEUE`")
	cmd.Flags().StringVar(&data, "data", "null", "the tasks' data, as `JSON`")
	cli.CorrelationKeyFlag(cmd, &t.CorrelationKey, "the tasks' correlation `KEY`")
	cli.CountFlag(cmd, &t.RetryPolicy.MaxAttempts, "max-attempts", "try each task at most `N` times (default 3)")
	millisecondsFlag(cmd, "retry-delay", 0, "the `DELAY` between attempts (default 5s)", func(ms int64) { t.RetryPolicy.RetryDelayMS = ms })
	millisecondsFlag(cmd, "attempt-timeout", time.Millisecond, "the `TIME` that an attempt may take (default 5m)",
		func(ms int64) { t.AttemptTimeoutMS = ms })
	cli.ChoiceFlag(cmd, &spec.Overlap, "overlap", "`WHAT` a tick does while the last one's task has not ended (default skip)",
		task.OverlapSkip, task.OverlapAllow, task.OverlapQueue)
	millisecondsFlag(cmd, "catch-up", 0, "after an outage, run ticks up to this `AGE` (default 1h)", func(ms int64) { spec.CatchUpMS = &ms })
	millisecondsFlag(cmd, "jitter", 0, "delay every tick by one fixed offset below this `SPAN`", func(ms int64) { spec.JitterMS = ms })
	return cmd
}

func nextCommand(a *cli.App) *cobra.Command {
	var spec task.ScheduleSpec
	var after time.Time
	count := 5
	cmd := &cobra.Command{
		Use:     "next --cron EXPRESSION",
		Short:   "Print the next times of an expression; this needs no service",
		Example: `  errand schedule next --cron "30 2 * * *" --time-zone Europe/Berlin --after 2027-03-27T00:00:00Z --count 3`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("after") {
				after = time.Now()
			}
			times, err := spec.Times(after)
			if err != nil {
				return cli.BlameFlags(err)
			}
			for tick := range times {
				text := tick.Format(time.RFC3339Nano)
				say(a, text, "%s", text)
				if count--; count == 0 || a.Out.Err() != nil || cmd.Context().Err() != nil {
					break
				}
			}
			return cmd.Context().Err()
		},
	}
	timingFlags(cmd, &spec)
	cli.TimeFlag(cmd, &after, "after", "print times later than this `TIME` (default now)")
	cli.CountFlag(cmd, &count, "count", "print `N` times (default 5)")
	return cmd
}
