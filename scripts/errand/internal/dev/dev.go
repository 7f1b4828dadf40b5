// Package dev has "errand dev", which runs the whole service in one process.
package dev

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/pipeline"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/worker"
)

// exampleConcurrency is high because the example programs mostly wait for the disk, and attempts that run together share a sync.
const exampleConcurrency = 128

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command { return cli.Serve.List(devCommand(a)) }

func devCommand(a *cli.App) *cobra.Command {
	var options local.Options
	var python pipeline.PythonFlags
	var p projectFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole service in this process",
		Long: `Run the whole service in this process: the API, the console and the sweeper.
What it acknowledges is on disk, and is picked up at the next start.

Any queue name works. The queue "default" is served by the example programs
echo, fail, sleep, count, square, sum-squares and word-count, and the workflows
order and win-back, all version 1.

If the folder has a project file, errand.json, it is applied and its workers are
started. When the file or a worker's source changes, that is done again.`,
		Example: `  errand dev
  errand dev --submit task.json
  errand dev --data /tmp/errand --heartbeat-window 2s
  errand dev --auth --addr 0.0.0.0:8787`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), a, options, &python, p) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Addr, "addr", cli.DefaultAddr, "listen on `HOST:PORT`; port 0 picks a free one; loopback only without --auth")
	flags.StringVar(&options.DataDir, "data", ".errand", "keep everything in `DIR`")
	flags.DurationVar(&options.HeartbeatWindow, "heartbeat-window", 30*time.Second, "how long a worker may be silent; 0 turns heartbeats off")
	flags.BoolVar(&options.Auth, "auth", false, "require tokens, and write an admin's to DIR/admin-token")
	flags.Func("hook-network", "let hooks reach the private network `CIDR`, besides loopback; repeatable", func(text string) error {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return errors.New("write a network like 192.168.0.0/16")
		}
		options.HookNetworks = append(options.HookNetworks, network)
		return nil
	})
	python.AddFlags(cmd)
	p.add(cmd)
	return cmd
}

// devBanner is the one thing that dev prints, once it is listening.
type devBanner struct {
	URL            string `json:"url"`
	Data           string `json:"data"`
	AdminTokenFile string `json:"admin_token_file,omitempty"`
}

func run(ctx context.Context, a *cli.App, options local.Options, python *pipeline.PythonFlags, flags projectFlags) error {
	p, err := flags.open(a)
	if err != nil {
		return err
	}
	options.Untracked, options.Log = options.HeartbeatWindow == 0, a.Logger(slog.LevelInfo)
	w := worker.New(worker.Options{Queue: cli.DefaultName, Concurrency: exampleConcurrency, Log: options.Log})
	examples.Register(w)
	stopPython, err := python.Serve(ctx, w, a.Notes)
	if err != nil {
		return err
	}
	defer stopPython()
	options.Workers = []*worker.Worker{w}

	// Start waits while the disk is full, and a signal must end that wait.
	var service *local.Service
	started := make(chan error, 1)
	go func() {
		var err error
		service, err = local.Start(options)
		started <- err
	}()
	select {
	case err = <-started:
	case <-ctx.Done():
		return ctx.Err()
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return cli.WithHint(err, `Another "errand dev" may be running. Use it, or choose another port with --addr.`)
	} else if err != nil {
		return cli.BlameFlags(err)
	}
	banner := devBanner{URL: service.URL(), Data: options.DataDir}
	if options.Auth {
		banner.AdminTokenFile = filepath.Join(options.DataDir, "admin-token")
	}
	if flags.submit == "" {
		showBanner(a, banner)
	}
	err = p.serve(ctx, banner, options.Log)
	return cmp.Or(err, service.Close())
}

func showBanner(a *cli.App, banner devBanner) {
	if a.JSON {
		a.Out.JSON(banner)
		return
	}
	a.Out.Linef("Errand is running at %s (the API and the console), with its data in %s", banner.URL, banner.Data)
	if banner.URL != cli.DefaultURL {
		a.Out.Linef("Other commands need ERRAND_URL=%s", banner.URL)
	}
	if banner.AdminTokenFile != "" {
		a.Out.Linef("Other commands need ERRAND_TOKEN. An admin's is in %s", banner.AdminTokenFile)
	}
	a.Out.Linef("Try: seq 5 | errand map --program square@1 -")
}
