// Package estimate has "errand cost", which estimates a month's AWS bill.
package estimate

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/internal/cost"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command { return cli.Look.List(costCommand(a)) }

// month is a workload and the stack that runs it.
type month struct {
	cost.Workload
	perDay, retentionDays, tracePercent float64
	queues                              int
	stats                               bool
}

// estimate is what --json prints.
type estimate struct {
	Tasks   float64   `json:"tasks"`
	Charges cost.Bill `json:"charges"`
	Dollars float64   `json:"dollars"`
}

func costCommand(a *cli.App) *cobra.Command {
	m := month{Workload: cost.Workload{DataBytes: 100, ResultBytes: 100}}
	cmd := &cobra.Command{
		Use:   "cost --per-day N",
		Short: "Estimate a month's AWS bill for your own tasks",
		Long: `Estimate a month's AWS bill from your own rate, sizes and durations. It needs no service.

It is a model: counted calls, times list prices for us-east-1, for a stack at format 2.
It leaves out your handlers' own time, data transfer and any free tier.`,
		Example: `  errand cost --per-day 100000 --data 2KB --result 2KB --duration 20s --retries 0.05
  errand cost --per-day 5000 --steps 3 --signals 1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("per-day") {
				return cli.Usagef("give the number of tasks with --per-day")
			}
			if err := m.check(); err != nil {
				return err
			}
			show(a, m.estimate())
			return nil
		},
	}
	flags := cmd.Flags()
	flags.Float64Var(&m.perDay, "per-day", 0, "the `NUMBER` of tasks a day")
	flags.Func("data", "the `SIZE` of a task's data, such as 2KB (default 100B)", sizeInto(&m.DataBytes))
	flags.Func("result", "the `SIZE` of its result (default 100B)", sizeInto(&m.ResultBytes))
	flags.Float64Var(&m.Compression, "compresses-to", 0.4, "the `SHARE` of its size that a payload keeps under gzip")
	flags.DurationVar(&m.Duration, "duration", time.Second, "how long an attempt runs")
	flags.DurationVar(&m.Window, "heartbeat-window", 30*time.Second, "the queue's heartbeat window; 0 for none")
	flags.IntVar(&m.Together, "together", 1, "the `NUMBER` of attempts that run at once in one worker")
	flags.IntVar(&m.Batch, "batch", 1, "the `NUMBER` of tasks that one request submits")
	flags.Float64Var(&m.Retries, "retries", 0, "the mean `NUMBER` of retries of a task")
	flags.Float64Var(&m.Reads, "reads", 1, "the mean `NUMBER` of times that a task is read")
	flags.Float64Var(&m.Steps, "steps", 0, "the mean `NUMBER` of small steps in a task")
	flags.Float64Var(&m.Sleeps, "sleeps", 0, "the mean `NUMBER` of its sleeps")
	flags.Float64Var(&m.Signals, "signals", 0, "the mean `NUMBER` of signals that it waits for")
	flags.Float64Var(&m.Backlogged, "backlogged", 0, "the `SHARE` of tasks that wait over a minute for a worker")
	flags.Float64Var(&m.retentionDays, "retention-days", 30, "the `DAYS` for which an ended task is kept")
	flags.Float64Var(&m.tracePercent, "trace-percent", 1, "the `PERCENT` of tasks that are traced")
	flags.IntVar(&m.queues, "queues", 1, "the `NUMBER` of queues with a Lambda worker")
	flags.BoolVar(&m.stats, "stats", false, "include statistics")
	return cmd
}

func sizeInto(target *int) func(string) error {
	return func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size > task.MaxDataBytes {
			return fmt.Errorf("give a size of up to 1MiB, such as 500 or 2KB")
		}
		*target = int(size)
		return nil
	}
}

func (m month) check() error {
	const plenty = 1e12
	for _, flag := range []struct {
		name               string
		value, least, most float64
	}{
		{"per-day", m.perDay, 0, plenty}, {"compresses-to", m.Compression, 0.01, 1}, {"backlogged", m.Backlogged, 0, 1},
		{"duration", m.Duration.Seconds(), 0, plenty}, {"together", float64(m.Together), 1, 10_000},
		{"batch", float64(m.Batch), 1, task.MaxBatchItems}, {"retries", m.Retries, 0, 1000}, {"reads", m.Reads, 0, plenty},
		{"steps", m.Steps, 0, 5000}, {"sleeps", m.Sleeps, 0, 5000}, {"signals", m.Signals, 0, 5000},
		{"retention-days", m.retentionDays, 0, 36_500}, {"trace-percent", m.tracePercent, 0, 100}, {"queues", float64(m.queues), 0, 200},
	} {
		if math.IsNaN(flag.value) || flag.value < flag.least || flag.value > flag.most {
			return cli.Usagef("--%s is %g, and must be from %g to %g", flag.name, flag.value, flag.least, flag.most)
		}
	}
	if m.Window != 0 && m.Window < time.Second {
		return cli.Usagef("--heartbeat-window is %v, and must be 0 or at least 1s", m.Window)
	}
	return nil
}

func (m month) estimate() estimate {
	e := estimate{Tasks: m.perDay * 30}
	for _, charge := range cost.MillionKept(m.Usage(), m.retentionDays, m.tracePercent) {
		e.Charges = append(e.Charges, cost.Charge{For: charge.For, Dollars: charge.Dollars * e.Tasks / 1e6})
	}
	if m.stats {
		e.Charges = append(e.Charges, cost.Charge{For: "statistics", Dollars: cost.Statistics * e.Tasks / 1e6})
	}
	idle := cost.IdleMonth(cost.IdleSweep.Plus(1, cost.HaltCheck), m.queues+1) // The built-in queue has a function too.
	e.Charges = append(e.Charges, cost.Charge{For: "the idle stack", Dollars: idle.Total()})
	e.Dollars = e.Charges.Total()
	return e
}

func show(a *cli.App, e estimate) {
	if a.JSON {
		a.Out.JSON(e)
		return
	}
	table := a.Out.Table("FOR", "A MONTH")
	for _, charge := range append(e.Charges, cost.Charge{For: "in all", Dollars: e.Dollars}) {
		table.Row(charge.For, fmt.Sprintf("$%.2f", charge.Dollars))
	}
	table.Flush()
	a.Notef("This is modelled for %s tasks in 30 days, without your handlers' own time.", humanize.Commaf(math.Round(e.Tasks)))
}
