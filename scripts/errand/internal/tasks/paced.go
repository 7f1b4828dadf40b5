package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const pacedHelp = `With --per-second the service does the work at that pace, and goes on if this
command is stopped.`

// runPaced has the service carry out the operation. It first says how many tasks that will touch.
func (o *operation) runPaced(ctx context.Context, c *client.Client) error {
	op := o.paced
	op.Action, op.Filter = task.Action(o.verb), task.Filter(o.filter.query())
	count, err := c.CountOperation(ctx, op)
	if err != nil {
		return cli.BlameFlags(err)
	}
	amount := display.Count(int(count.Count), "task")
	if !count.Complete {
		amount = "at least " + amount
	}
	if count.Skipped > 0 {
		o.Notef("Leaving out %s that would refuse a %s.", display.Count(int(count.Skipped), "matching task"), o.verb)
	}
	switch {
	case o.dryRun && o.JSON:
		o.Out.JSON(count)
		return nil
	case o.dryRun:
		o.Out.Linef("This would %s %s.", o.verb, amount)
		return nil
	case count.Count == 0 && count.Complete:
		o.Notef("There is nothing to %s.", o.verb)
		return nil
	case !o.yes:
		if err := o.Confirm(fmt.Sprintf("%s %s, %d a second", o.verb, amount, op.PerSecond)); err != nil {
			return err
		}
	}
	started, err := c.StartOperation(ctx, op, "")
	if err != nil {
		return cli.BlameFlags(err)
	}
	if o.detach {
		o.ShowTask(started)
		return nil
	}
	o.Notef("Started the operation %s.", started.TaskID)
	return o.awaitPaced(ctx, c, started)
}

func (o *operation) awaitPaced(ctx context.Context, c *client.Client, started task.Task) error {
	ended, err := o.AwaitOne(ctx, c, started)
	if err != nil {
		return err
	}
	if o.JSON {
		o.Out.JSON(ended)
	}
	var result task.OperationResult
	if err := cli.EndError(ended); err != nil {
		if p := ended.Progress; p != nil {
			o.Warnf("%s at least %s before the operation stopped.", o.done, display.Count(int(p.Done), "task"))
		}
		return err
	}
	if err := json.Unmarshal(ended.Result, &result); err != nil {
		return errors.Join(errors.New("the operation's result cannot be read"), err)
	}
	if o.Notef("%s %s.", o.done, display.Count(int(result.Done), "task")); result.Skipped > 0 {
		o.Warnf("Left out %s that refused, or had changed meanwhile.", display.Count(int(result.Skipped), "task"))
	}
	return nil
}
