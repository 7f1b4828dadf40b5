package monitor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// trendColumns is the most characters of a trend.
const trendColumns = 20

var figureHeader = []string{"SUBMITTED", "SUCCEEDED", "FAILED", "CANCELLED", "RETRIED", "WAIT P50/95/99", "RUN P50/95/99"}

func statsCommand(a *cli.App) *cobra.Command {
	var options client.StatsOptions
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count what happened, with waiting and running times",
		Long: `Count what happened in each interval of a period, leaving out those in which
nothing did. With --by, each queue, program or tenant gets one row for the whole
period, with the trend of its failures. --json has every interval of each.`,
		Example: "  errand stats\n  errand stats --since 24h --by program\n  errand stats --tenant acme --since 7d --step 24h --json",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			stats, err := c.Stats(ctx, options)
			switch {
			case err != nil:
				return cli.BlameFlags(err)
			case a.JSON:
				a.Out.JSON(stats)
			case stats.Total == task.Figures{}:
				a.Notef("Nothing happened from %s to %s.", display.Time(stats.Since), display.Time(stats.Until))
			default:
				printStats(a, stats)
			}
			return nil
		}),
	}
	addSelectionFlags(cmd, &options.Selection, "an hour")
	cmd.Flags().DurationVar(&options.Step, "step", 0, "the `LENGTH` of an interval, in whole minutes (default one that suits the period)")
	cli.ChoiceFlag(cmd, &options.GroupBy, "by", "give a row to each `KIND`", task.ByQueue, task.ByProgram, task.ByTenant)
	cmd.Flags().BoolVar(&options.Members, "members", false, "count the members of fan-outs as well as tasks")
	return cmd
}

func printStats(a *cli.App, stats task.Stats) {
	table := a.Out.Table(append([]string{"FROM"}, figureHeader...)...)
	if stats.GroupBy != "" {
		table = a.Out.Table(slices.Concat([]string{strings.ToUpper(string(stats.GroupBy))}, figureHeader, []string{"FAILURES"})...)
	}
	for _, series := range stats.Series {
		if stats.GroupBy != "" {
			table.Row(append(figureRow(cmp.Or(series.Key, "(others)"), series.Total), failureTrend(series.Intervals))...)
			continue
		}
		for _, interval := range series.Intervals {
			if interval.Figures != (task.Figures{}) {
				table.Row(figureRow(display.Time(interval.Start), interval.Figures)...)
			}
		}
	}
	table.Row(figureRow("(total)", stats.Total)...)
	table.Flush()
	step := time.Duration(stats.StepMS) * time.Millisecond
	a.Notef("From %s to %s, in steps of %v.", display.Time(stats.Since), display.Time(stats.Until), step)
}

func figureRow(name string, f task.Figures) []string {
	row := []string{name}
	for _, count := range []int64{f.Submitted, f.Succeeded, f.Failed, f.Cancelled, f.Retried} {
		row = append(row, strconv.FormatInt(count, 10))
	}
	return append(row, percentiles(f.WaitMS), percentiles(f.RunMS))
}

func percentiles(p *task.Percentiles) string {
	if p == nil {
		return ""
	}
	return roughly(p.P50) + " / " + roughly(p.P95) + " / " + roughly(p.P99)
}

// roughly formats milliseconds with about as many digits as are known.
func roughly(milliseconds float64) string {
	took, unit := time.Duration(milliseconds*float64(time.Millisecond)), time.Millisecond
	switch {
	case took >= time.Minute:
		unit = time.Second
	case took >= time.Second:
		unit = 100 * time.Millisecond
	}
	return took.Round(unit).String()
}

// failureTrend draws the failures over time, as bars that are scaled to the tallest. It returns "" if there were none.
func failureTrend(intervals []task.Interval) string {
	bars := []rune("·▁▂▃▄▅▆▇█")
	counts := make([]int64, min(len(intervals), trendColumns))
	for i, interval := range intervals {
		counts[i*len(counts)/len(intervals)] += interval.Failed
	}
	var most int64
	for _, count := range counts {
		most = max(most, count)
	}
	if most == 0 {
		return ""
	}
	var trend strings.Builder
	for _, count := range counts {
		trend.WriteRune(bars[(count*int64(len(bars)-1)+most-1)/most])
	}
	return trend.String()
}
