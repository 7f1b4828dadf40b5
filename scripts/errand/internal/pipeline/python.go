package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/worker"
)

// PythonFlags says which Python functions to serve, and on what.
type PythonFlags struct {
	functions []string
	code      worker.PythonCode
}

// AddFlags adds --python and the flags that say where Python is.
func (f *PythonFlags) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.functions, "python", nil, "serve a Python process function, as `MANIFEST=HANDLER.py[:FUNCTION]`; repeatable")
	f.addEnvironmentFlags(cmd)
}

func (f *PythonFlags) addEnvironmentFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.code.Interpreter, "python-interpreter", "", "the interpreter's `PATH` (default python3, or bin/python3 in the runtime)")
	flags.StringVar(&f.code.Runtime, "python-runtime", "", "a Python installation's `DIR`, pinned by the manifest along with the import roots")
	flags.StringArrayVar(&f.code.ImportRoots, "python-path", nil, "a `DIR` to import from, after the handler's own; repeatable")
}

// codeOf parses a handler given as FILE.py or FILE.py:FUNCTION.
func (f *PythonFlags) codeOf(handler string) worker.PythonCode {
	code := f.code
	code.File = handler
	if end := strings.LastIndex(handler, ".py:"); end >= 0 && !strings.HasSuffix(handler, ".py") {
		code.File, code.Function = handler[:end+len(".py")], handler[end+len(".py:"):]
	}
	return code
}

// Serve adds the functions to w. output gets what they print. Call stop after w has stopped.
func (f *PythonFlags) Serve(ctx context.Context, w *worker.Worker, output io.Writer) (stop func(), err error) {
	var stops []func()
	stopAll := func() {
		for _, stop := range stops {
			stop()
		}
	}
	for _, function := range f.functions {
		stop, err := f.serveOne(ctx, w, function, output)
		if err != nil {
			stopAll()
			return nil, err
		}
		stops = append(stops, stop)
	}
	return stopAll, nil
}

func (f *PythonFlags) serveOne(ctx context.Context, w *worker.Worker, function string, output io.Writer) (stop func(), err error) {
	manifest, handler, paired := strings.Cut(function, "=")
	if !paired {
		return nil, cli.Usagef("--python takes MANIFEST=HANDLER.py, not %q", function)
	}
	d, _, err := readManifest(manifest, os.Stdin)
	if err != nil {
		return nil, err
	}
	code := f.codeOf(handler)
	code.Output = output
	stop, err = w.ProcessPython(ctx, *d, code)
	if errors.Is(err, worker.ErrPythonChanged) {
		err = cli.WithHint(err, `If the change is meant, make a new manifest with "errand pipeline bind", and "errand pipeline upgrade" to it.`)
	}
	return stop, err
}

func serveCommand(a *cli.App) *cobra.Command {
	var python PythonFlags
	var queue string
	cmd := &cobra.Command{
		Use:   "serve --python MANIFEST=HANDLER.py",
		Short: "Run Python process functions for a deployment, in a container or on a VM",
		Long: `Run Python process functions for a deployment, in a container or on a VM.
It polls SQS, so it needs a container worker's role and ERRAND_* environment.
On one machine, give the same flags to "errand dev".`,
		Example: "  errand pipeline serve --queue alerts --python monitor.manifest.json=app/monitor.py",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(python.functions) == 0 {
				return cli.Usagef("give at least one --python MANIFEST=HANDLER.py")
			}
			if os.Getenv("ERRAND_TABLE") == "" {
				return cli.WithHint(errors.New("ERRAND_TABLE is not set, and pipelines run only on workers that use a deployment's table"),
					`On one machine, give the same flags to "errand dev".`)
			}
			w := worker.New(worker.Options{Queue: queue, Log: a.Logger(slog.LevelInfo)})
			stop, err := python.Serve(cmd.Context(), w, a.Notes)
			if err != nil {
				return err
			}
			defer stop()
			return w.Run(cmd.Context())
		},
	}
	python.AddFlags(cmd)
	cmd.Flags().StringVar(&queue, "queue", "", "the `QUEUE` to serve (default ERRAND_QUEUE, or \"default\")")
	return cmd
}

func bindCommand(a *cli.App) *cobra.Command {
	var python PythonFlags
	cmd := &cobra.Command{
		Use:   "bind MANIFEST HANDLER.py[:FUNCTION]",
		Short: "Print a manifest that is bound to a Python handler as it is now",
		Long: `Print MANIFEST with the runtime, implementation_digest and python_environment of
a Python handler. MANIFEST may leave those out. No Python code is run.

With --python-runtime, it also pins that tree, the handler's folder and each
--python-path, which replay_safe needs. Keep the manifest outside of them.`,
		Example: `  errand pipeline bind template.json app/monitor.py > monitor.manifest.json
  errand pipeline bind template.json app/monitor.py --python-runtime python > monitor.manifest.json`,
		Args: cli.Args(2, "a manifest's file and a Python file"),
		RunE: func(_ *cobra.Command, args []string) error { return bindPython(a, args[0], python.codeOf(args[1])) },
	}
	python.addEnvironmentFlags(cmd)
	return cmd
}

func bindPython(a *cli.App, path string, code worker.PythonCode) error {
	d, err := readTemplate(a, path)
	if err != nil {
		return err
	}
	if code.Runtime == "" && d.Determinism == process.ReplaySafe {
		return cli.WithHint(errors.New("a Python function that is replay_safe must pin its runtime"),
			`Give --python-runtime, or make the manifest's determinism "undeclared".`)
	}
	bound, err := code.Bind(*d)
	if err != nil {
		return err
	}
	manifest, err := bound.ToManifestJSON()
	if err == nil {
		printManifest(a, manifest)
	}
	return err
}

// readTemplate reads a manifest with placeholders for the fields that binding sets.
func readTemplate(a *cli.App, path string) (*process.ProcessFunctionDescriptor, error) {
	text, name, err := readManifestText(path, a.Stdin)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || fields == nil {
		return nil, fmt.Errorf("%s must hold a JSON object", name)
	}
	fields["runtime"] = fmt.Appendf(nil, "%q", process.RuntimeGo)
	fields["implementation_digest"] = fmt.Appendf(nil, `"%064d"`, 0)
	delete(fields, "python_environment")
	if text, err = json.Marshal(fields); err != nil {
		return nil, err
	}
	d, err := process.FromManifestJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}
