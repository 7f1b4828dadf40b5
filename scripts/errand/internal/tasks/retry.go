package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func retryCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry [ID...]",
		Short: "Run failed or cancelled tasks again, by id or by filter",
		Long: `Run failed or cancelled tasks again, under the same id and from their checkpoint.
A workflow keeps its steps, and runs again those that failed last.
A fan-out runs only the members that did not succeed.

` + bulkHelp + ` A filter finds failed tasks unless --state says otherwise.`,
		Example: `  errand retry "$id"
  errand retry "$id" --from-step charge
  errand retry "$id" --versions order=2,charge=3 --fresh
  errand retry --tenant acme --namespace billing --program resize@1 --program-version 2
  errand retry --all-tenants --queue images --dry-run
  errand retry --all-tenants --group "$group" --per-second 50`,
	}
	r := &retrier{notes: map[string]int{}}
	flags := cmd.Flags()
	flags.StringVar(&r.request.ProgramVersion, "program-version", "",
		"the `VERSION` of what runs first: the members' program if members run again, and otherwise the task's")
	flags.StringToStringVar(&r.versions, "versions", nil, "the versions to run, by program id, as `ID=VERSION,...`")
	flags.BoolVar(&r.request.Fresh, "fresh", false, "drop the checkpoint, the steps and the members' results, and change the effect keys")
	flags.StringVar(&r.request.FromStep, "from-step", "", "run the step `NAME` and all later ones again, with new effect keys")
	cmd.MarkFlagsMutuallyExclusive("fresh", "from-step")
	op := &operation{
		App: a, verb: "retry", done: "Retried", usualState: task.Failed, appliesTo: r.appliesTo, act: r.retry, tookEffect: r.noteVersions,
	}
	op.command(cmd)
	cmd.MarkFlagsMutuallyExclusive("per-second", "versions")
	cmd.MarkFlagsMutuallyExclusive("per-second", "from-step")
	cmd.RunE = a.WithClient(func(ctx context.Context, c *client.Client, ids []string) error {
		op.paced.ProgramVersion, op.paced.Fresh = r.request.ProgramVersion, r.request.Fresh
		err := op.run(ctx, c, ids)
		for _, note := range slices.Sorted(maps.Keys(r.notes)) {
			a.Warnf("%s: %s.", display.Count(r.notes[note], "task"), note)
		}
		return err
	})
	return cmd
}

// retrier is one run of "errand retry".
type retrier struct {
	request  task.Retry
	versions map[string]string
	// notes counts the tasks that each note applies to. The notes are printed at the end.
	notes map[string]int
}

// appliesTo takes the service's word on whether a task can be retried.
func (r *retrier) appliesTo(t task.Task) bool {
	// A service that is older than can_retry gives no reason either. It decides when it gets the request.
	if t.CanRetry || t.RetryRefusal == "" || (t.NeedsFreshRetry && r.request.Fresh) {
		return true
	}
	r.notes["left out, because "+t.RetryRefusal]++
	return false
}

// retry replaces the run that the user was shown, so a task that someone has retried since is not run a third time.
func (r *retrier) retry(ctx context.Context, c *client.Client, t *task.Task) (task.Task, error) {
	if t.RunID == "" {
		found, err := c.Get(ctx, t.TaskID)
		if err != nil {
			return found, err
		}
		t.RunID, t.Program, t.FanOut = found.RunID, found.Program, found.FanOut
	}
	request := r.request
	if request.RunID = t.RunID; len(r.versions) > 0 {
		request.Versions = new(task.Versions(r.versions))
	}
	return c.Retry(ctx, t.TaskID, request)
}

// noteVersions records which programs a retry changed, since --program-version does not name one.
func (r *retrier) noteVersions(before, after task.Task) bool {
	ownChanged := before.Program != after.Program
	if ownChanged {
		r.notes[fmt.Sprintf("changed the program from %s to %s", before.Program, after.Program)]++
	}
	if old, now := before.FanOut, after.FanOut; old != nil && now != nil && old.Program != now.Program && now.Program != after.Program {
		note := fmt.Sprintf("changed the members' program from %s to %s", old.Program, now.Program)
		if !ownChanged {
			note += fmt.Sprintf("; the handler stays %s, which --versions %s=VERSION would change", after.Program, after.Program.ID)
		}
		r.notes[note]++
	}
	return true
}
