package hook

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func putCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put NAME --on EVENT (--to-url URL | --to-bus BUS | --to-program ID@VERSION)",
		Short: "Declare a hook, or replace its declaration",
		Long: `Declare a hook, or replace its whole declaration. A hook is for every tenant,
queue and program unless flags narrow it. When a hook first gets a URL, the
command prints its secret, which cannot be shown again.`,
		Example: `  secret=$(errand hook put alerts --on failed --tenant acme --to-url https://example.com/errand)
  errand hook put audit --on succeeded,failed,cancelled --to-bus default
  errand hook put quiet --on pipeline_row --row '{"kind":"inactive"}' --to-program win-back@1`,
	}
	flags := addSpecFlags(cmd)
	return onHook(a, cmd, func(ctx context.Context, c *client.Client, name string) error {
		spec, err := flags.spec()
		if err != nil {
			return err
		}
		h, created, err := c.PutHook(ctx, name, spec)
		if err != nil {
			return err
		}
		switch {
		case created:
			a.Notef("Declared the hook %s.", name)
		case h.To.URL != "" && h.Secret == "":
			a.Notef(`Stored the hook %s. It keeps its secret; "errand hook rotate %[1]s" makes a new one.`, name)
		default:
			a.Notef("Stored the hook %s.", name)
		}
		printSecret(a, h)
		return nil
	})
}

// specFlags holds what the flags of put have set.
type specFlags struct {
	task.HookSpec
	toQueue string
}

func addSpecFlags(cmd *cobra.Command) *specFlags {
	f := &specFlags{}
	// An empty value is most likely an unset shell variable, and would otherwise make the hook match everything.
	add := func(name, usage string, set func(string) error) {
		cmd.Flags().Func(name, usage, func(text string) error {
			if text == "" {
				return errors.New("the value is empty")
			}
			return set(text)
		})
	}
	addText := func(target *string, name, usage string) {
		add(name, usage, func(text string) error {
			*target = text
			return nil
		})
	}
	add("on", "an `EVENT`, or several with commas: succeeded, failed, cancelled, pipeline_halted, pipeline_row", func(list string) error {
		for word := range strings.SplitSeq(list, ",") {
			f.On = append(f.On, task.Trigger(strings.TrimSpace(word)))
		}
		return nil
	})
	addText(&f.Match.TenantID, "tenant", "only for the tenant `NAME`")
	addText(&f.Match.Namespace, "namespace", "only for the namespace `NAME`")
	addText(&f.Match.Queue, "queue", "only for tasks and pipelines on `QUEUE`")
	add("program", "only for tasks of the program `ID`, in any version; repeatable", func(id string) error {
		f.Match.Programs = append(f.Match.Programs, id)
		return nil
	})
	addText(&f.Match.Pipeline, "pipeline", "only for the pipeline with this `STATE-ID`")
	add("row", "only for rows that have the values of this `JSON` object", func(text string) error {
		if json.Unmarshal([]byte(text), &f.Match.Row) != nil || f.Match.Row == nil {
			return errors.New(`give a JSON object, like {"kind":"inactive"}`)
		}
		return nil
	})
	addText(&f.To.URL, "to-url", "send each event to `URL`, in a signed POST")
	addText(&f.To.EventBus, "to-bus", "put each event on the EventBridge bus with this `NAME` or ARN")
	add("to-program", "start a task of `ID@VERSION` for each event, with the event as its data", func(text string) error {
		program, err := task.ParseProgram(text)
		f.To.Task = &task.HookTask{Program: program}
		return cli.BlameFlags(err)
	})
	addText(&f.toQueue, "to-queue", "the `QUEUE` of those tasks (default \""+cli.DefaultName+"\")")
	cmd.MarkFlagsMutuallyExclusive("to-url", "to-bus", "to-program")
	return f
}

func (f *specFlags) spec() (task.HookSpec, error) {
	switch {
	case f.On == nil:
		return f.HookSpec, cli.Usagef("say what sets the hook off with --on, such as --on failed")
	case f.To == task.HookTarget{}:
		return f.HookSpec, cli.Usagef("say where the events go with --to-url, --to-bus or --to-program")
	case f.To.Task == nil && f.toQueue != "":
		return f.HookSpec, cli.Usagef("--to-queue needs --to-program")
	case f.To.Task != nil:
		f.To.Task.Queue = cmp.Or(f.toQueue, cli.DefaultName)
	}
	return f.HookSpec, nil
}
