package hook

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func testCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test NAME",
		Short:   "Send a test event to a hook's URL or bus, and say how it went",
		Long:    "Send an event of the type hook.test to a hook's URL or bus, once. The command fails unless the receiver takes it.",
		Example: "  errand hook test alerts",
	}
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		delivery, err := c.TestHook(ctx, name)
		if err == nil {
			delivery, err = a.AwaitOne(ctx, c, delivery)
		}
		if err != nil {
			return err
		}
		if a.JSON {
			a.Out.JSON(delivery)
		} else if delivery.State == task.Succeeded {
			a.Out.Linef("The receiver took the test event %s.", delivery.TaskID)
		}
		if delivery.State != task.Succeeded {
			return fmt.Errorf("the test event was not delivered: %s", cli.FailureText(delivery.Error))
		}
		return nil
	})
}

func deliveriesCommand(a *cli.App) *cobra.Command {
	var state task.State
	var limit int
	cmd := &cobra.Command{
		Use:   "deliveries NAME",
		Short: "List a hook's deliveries, newest first",
		Long: `List the deliveries of a hook with a URL or a bus, newest first. A delivery is
a task, so "errand get", "errand cancel" and "errand retry" take its id.`,
		Example: "  errand hook deliveries alerts --state failed",
	}
	cli.StateFlag(cmd, &state, "only deliveries in `STATE`")
	cli.LimitFlag(cmd, &limit)
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		return cli.PrintFirst(a, limit, c.Deliveries(ctx, name, state), cli.Listing[task.Task]{
			Header: []string{"DELIVERY ID", "STATE", "ATTEMPT", "CREATED", "NEXT TRY", "DETAIL"},
			None:   `There are no such deliveries. A hook that starts tasks has none: "errand list" shows its tasks.`,
			Row: func(t task.Task) []string {
				return []string{
					t.TaskID, string(t.State), strconv.Itoa(t.Attempt), display.Time(t.CreatedAt), display.Time(t.WaitUntil), cli.TaskDetail(t),
				}
			},
		})
	})
}
