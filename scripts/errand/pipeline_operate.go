package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// readManifestText returns a file that is one JSON value, and what to call it.
func readManifestText(path string, stdin io.Reader) (text []byte, name string, err error) {
	file, err := input.Open(path, stdin)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	// Room for a final line end, which is no part of the manifest.
	if text, err = file.ReadAll(process.MaxManifestBytes + len("\r\n")); err != nil {
		return nil, "", err
	}
	if fault := (input.Line{Number: 1, Text: text}).Syntax(); fault != nil {
		return nil, "", fmt.Errorf("%s, %w", file.Name, fault)
	}
	return bytes.TrimSpace(text), file.Name, nil
}

// readManifest returns a file's descriptor and its canonical form.
func readManifest(path string, stdin io.Reader) (*process.ProcessFunctionDescriptor, []byte, error) {
	text, name, err := readManifestText(path, stdin)
	if err != nil {
		return nil, nil, err
	}
	d, err := process.FromManifestJSON(text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	canonical, err := d.ToManifestJSON()
	return d, canonical, err
}

// printManifest keeps the bytes that are hashed, except on a terminal.
func (a *app) printManifest(manifest []byte) {
	if a.out.IsTerminal() {
		a.out.Linef("%s", manifest)
	} else {
		fmt.Fprintf(a.out, "%s\n", manifest)
	}
}

func (a *app) pipelineManifestCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "manifest FILE",
		Short:   "Validate a manifest and print its canonical form",
		Example: "  errand pipeline manifest events/account-monitor.manifest.json",
		Args:    fileArg,
		RunE: func(_ *cobra.Command, args []string) error {
			_, manifest, err := readManifest(args[0], a.stdin)
			if err == nil {
				a.printManifest(manifest)
			}
			return err
		},
	}
}

func (a *app) pipelineCreateCommand() *cobra.Command {
	var s scope
	var queue string
	cmd := &cobra.Command{
		Use:     "create MANIFEST",
		Short:   "Deploy a process function; repeating this is harmless",
		Example: "  errand pipeline create events/account-monitor.manifest.json",
		Args:    fileArg,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			_, manifest, err := readManifest(args[0], a.stdin)
			if err != nil {
				return err
			}
			create := process.CreatePipeline{TenantID: s.tenant, Namespace: s.namespace, Queue: queue, Manifest: manifest}
			p, created, err := c.CreatePipeline(ctx, create)
			if err != nil {
				return err
			}
			if a.showPipeline(p); !created {
				a.notef("The pipeline was there already.")
			}
			return nil
		}),
	}
	s.addFlags(cmd)
	cmd.Flags().StringVar(&queue, "queue", defaultName, "the `QUEUE` whose workers hold the function")
	return cmd
}

type resolver func(*client.Client, context.Context, string, process.Resolve) (process.Pipeline, error)

func (a *app) pipelineResumeCommand() *cobra.Command {
	return a.resolveCommand("resume", "End a halt by trying the same row or timer again", (*client.Client).ResumePipeline)
}

func (a *app) pipelineSkipCommand() *cobra.Command {
	return a.resolveCommand("skip", "End a halt by passing over its row or timer, for good", (*client.Client).SkipPipeline)
}

func (a *app) resolveCommand(verb, short string, resolve resolver) *cobra.Command {
	var haltID uint64
	cmd := &cobra.Command{
		Use:     verb + " PIPELINE",
		Short:   short,
		Example: "  errand pipeline " + verb + " account_monitor_v1",
		Args:    pipelineArg,
	}
	cmd.Flags().Uint64Var(&haltID, "halt", 0, "end only the halt with this `ID`, which makes a repeat harmless (default: the current one)")
	return a.onPipeline(cmd, func(ctx context.Context, c *client.Client, p process.Pipeline, _ []string) error {
		halt := cmp.Or(p.Error, &process.Halt{})
		id := cmp.Or(haltID, halt.HaltID)
		if id == 0 {
			return task.ErrConflict.Problemf("the pipeline has not halted, so there is nothing to %s", verb)
		}
		after, err := resolve(c, ctx, p.PipelineID, process.Resolve{HaltID: id})
		if err != nil {
			return err
		}
		if id == halt.HaltID {
			a.notef("%s: ended halt %d, at %s", verb, id, haltPlace(halt))
		} else {
			a.warnf("halt %d had ended already", id)
		}
		a.showPipeline(after)
		return nil
	})
}

func (a *app) pipelineUpgradeCommand() *cobra.Command {
	return a.onPipeline(&cobra.Command{
		Use:   "upgrade PIPELINE MANIFEST",
		Short: "Give a pipeline new code or limits, and keep its state",
		Long: `Give a pipeline new code or limits, and keep its state. This also ends a halt.
The ids, schemas, keys, time columns and state name must stay, and so must every timer name.`,
		Example: "  errand pipeline upgrade account_monitor_v1 new.manifest.json",
		Args:    twoArgs("a pipeline and a manifest's file"),
	}, func(ctx context.Context, c *client.Client, p process.Pipeline, args []string) error {
		_, manifest, err := readManifest(args[0], a.stdin)
		if err != nil {
			return err
		}
		p, err = c.UpgradePipeline(ctx, p.PipelineID, process.Upgrade{FromSHA256: p.ManifestSHA256, Manifest: manifest})
		if err == nil {
			a.showPipeline(p)
		}
		return err
	})
}

func (a *app) pipelineDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete PIPELINE",
		Short:   "Delete a pipeline with its state and output",
		Example: "  errand pipeline delete account_monitor_v1 --yes",
		Args:    pipelineArg,
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete it; without this, only show what would go")
	return a.onPipeline(cmd, func(ctx context.Context, c *client.Client, p process.Pipeline, _ []string) error {
		if !yes {
			a.showPipeline(p)
			return withHint(usagef("nothing was deleted"), "Add --yes to delete this pipeline. Its state and output cannot be brought back.")
		}
		if err := c.DeletePipeline(ctx, p.PipelineID); err != nil {
			return err
		}
		if a.json {
			a.out.JSON(map[string]string{"deleted": p.PipelineID})
		} else {
			a.out.Linef("Deleted %s.", p.PipelineID)
		}
		return nil
	})
}
