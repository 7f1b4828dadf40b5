// Package pipeline has "errand pipeline" and the commands under it.
package pipeline

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/scripts/errand/internal/rowfile"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var pipelineArg = cli.Args(1, "a pipeline's id or its pipeline_state_id")

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command { return cli.GiveWork.List(pipelineCommand(a)) }

func pipelineCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pipeline",
		Short: "Deploy process functions, send them rows and read their output",
		Long: `A pipeline is a deployed process function with its state.

Name one by its id, or by its manifest's pipeline_state_id, which is looked up
in --tenant and --namespace.`,
		Example: `  errand pipeline create events/account-monitor.manifest.json
  errand pipeline send account_monitor_v1 events/account-monitor.csv --lateness 5ms --wait
  errand pipeline output account_monitor_v1 --follow`,
	}
	cmd.AddCommand(
		createCommand(a), listCommand(a), getCommand(a), stateCommand(a),
		sendCommand(a), outputCommand(a),
		resumeCommand(a), skipCommand(a), upgradeCommand(a), deleteCommand(a),
		manifestCommand(a), bindCommand(a), serveCommand(a),
	)
	return cmd
}

// pipelineRun is the body of a command whose first argument names a pipeline. args are the others.
type pipelineRun func(ctx context.Context, c *client.Client, p process.Pipeline, args []string) error

// onPipeline makes cmd look its pipeline up, and then call run.
func onPipeline(a *cli.App, cmd *cobra.Command, run pipelineRun) *cobra.Command {
	var s cli.Scope
	s.AddFlags(cmd)
	cmd.RunE = a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		p, err := findPipeline(ctx, c, s, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, p, args[1:])
	})
	return cmd
}

func findPipeline(ctx context.Context, c *client.Client, s cli.Scope, name string) (process.Pipeline, error) {
	if id, err := uuid.Parse(name); err == nil {
		return c.Pipeline(ctx, id.String())
	}
	for p, err := range c.Pipelines(ctx, s.Tenant, s.Namespace) {
		if err != nil {
			return p, err
		}
		if p.PipelineStateID == name {
			return c.Pipeline(ctx, p.PipelineID)
		}
	}
	missing := task.ErrNotFound.Problemf("the tenant %q has no pipeline %q in the namespace %q", s.Tenant, name, s.Namespace)
	return process.Pipeline{}, cli.WithHint(missing, `Check --tenant and --namespace; "errand pipeline list" shows what is there.`)
}

func listCommand(a *cli.App) *cobra.Command {
	var s cli.Scope
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the pipelines of a scope",
		Example: "  errand pipeline list --tenant acme --namespace billing",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintList(a, c.Pipelines(ctx, s.Tenant, s.Namespace), cli.Listing[process.Pipeline]{
				Header: []string{"PIPELINE", "STATE ID", "FUNCTION", "QUEUE", "STATE", "LAG", "WATERMARK"},
				Row: func(p process.Pipeline) []string {
					return []string{
						p.PipelineID, display.Brief(p.PipelineStateID), display.Brief(p.FunctionID), p.Queue,
						string(p.State), strconv.FormatUint(p.Lag, 10), eventTime(p.WatermarkUS),
					}
				},
				None: fmt.Sprintf("The tenant %q has no pipelines in the namespace %q.", s.Tenant, s.Namespace),
			})
		}),
	}
	s.AddFlags(cmd)
	return cmd
}

func getCommand(a *cli.App) *cobra.Command {
	return onPipeline(a, &cobra.Command{
		Use:     "get PIPELINE",
		Short:   "Show how far a pipeline has come, and why it has halted",
		Example: "  errand pipeline get account_monitor_v1\n  errand pipeline get account_monitor_v1 --json | jq .manifest",
		Args:    pipelineArg,
	}, func(_ context.Context, _ *client.Client, p process.Pipeline, _ []string) error {
		showPipeline(a, p)
		return nil
	})
}

func showPipeline(a *cli.App, p process.Pipeline) {
	if a.JSON {
		a.Out.JSON(p)
		return
	}
	table := a.Out.Table()
	table.Field("pipeline", p.PipelineID)
	table.Field("state id", p.PipelineStateID)
	table.Field("function", p.FunctionID)
	table.Field("manifest", p.ManifestSHA256)
	table.Field("tenant", p.TenantID)
	table.Field("namespace", p.Namespace)
	table.Field("queue", p.Queue)
	table.Field("state", string(p.State))
	table.Field("waiting", p.WaitReason)
	table.Field("batches", fmt.Sprintf("%d accepted, %d processed", p.AcceptedSequence, p.ProcessedSequence))
	table.Field("watermark", eventTime(p.WatermarkUS))
	table.Field("holds", fmt.Sprintf("%s, %s, %s",
		display.Count(int(p.Keys), "key"), display.Count(int(p.Timers), "timer"), display.Count(int(p.StateBytes), "byte")))
	table.Field("output", display.Count(int(p.OutputRows), "row"))
	if p.Skipped > 0 {
		table.Field("skipped", strconv.FormatUint(p.Skipped, 10))
	}
	if halt := p.Error; halt != nil {
		table.Field("halt", fmt.Sprintf("%d, at %s", halt.HaltID, haltPlace(halt)))
		name := string(halt.Code)
		for line := range strings.Lines(halt.Message) {
			table.Row(name, strings.TrimRight(line, "\n"))
			name = " "
		}
	}
	table.Flush()
}

func haltPlace(halt *process.Halt) string {
	place := fmt.Sprintf("batch %d", halt.Sequence)
	if halt.Row != nil {
		place += fmt.Sprintf(", row %d", *halt.Row)
	} else if halt.Timer != "" {
		place += fmt.Sprintf(", timer %q", halt.Timer)
	}
	if halt.Key != nil {
		place += fmt.Sprintf(", key %s", halt.Key)
	}
	return place
}

// haltSummary is one line about a halted pipeline.
func haltSummary(halt *process.Halt) string {
	cause, _, _ := strings.Cut(halt.Message, "\n")
	return fmt.Sprintf("the pipeline has halted at %s: %s: %s", haltPlace(halt), halt.Code, cause)
}

// eventTime is empty for no time.
func eventTime(us *int64) string {
	if us == nil {
		return ""
	}
	return rowfile.FormatTime(*us)
}
