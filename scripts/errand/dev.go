package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/worker"
)

func (a *app) devCommand() *cobra.Command {
	var options local.Options
	var python pythonFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole service in this process",
		Long: `Run the whole service in this process: the API, the console and the sweeper.
What it acknowledges is on disk, and is picked up at the next start.

Any queue name works. The queue "default" is served by the example programs
echo, fail, sleep, count, square, sum-squares and word-count, all version 1.`,
		Example: `  errand dev
  errand dev --data /tmp/errand --heartbeat-window 2s
  errand dev --auth --addr 0.0.0.0:8787`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.dev(cmd.Context(), options, &python) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Addr, "addr", defaultAddr, "listen on `HOST:PORT`; port 0 picks a free one; loopback only without --auth")
	flags.StringVar(&options.DataDir, "data", ".errand", "keep everything in `DIR`")
	flags.DurationVar(&options.HeartbeatWindow, "heartbeat-window", 30*time.Second, "how long a worker may be silent; 0 turns heartbeats off")
	flags.BoolVar(&options.Auth, "auth", false, "require tokens, and write an admin's to DIR/admin-token")
	python.addFlags(cmd)
	return cmd
}

// devBanner is the one thing that dev prints, once it is listening.
type devBanner struct {
	URL            string `json:"url"`
	Data           string `json:"data"`
	AdminTokenFile string `json:"admin_token_file,omitempty"`
}

func (a *app) dev(ctx context.Context, options local.Options, python *pythonFlags) error {
	options.Untracked, options.Log = options.HeartbeatWindow == 0, a.logger(slog.LevelInfo)
	w := worker.New(worker.Options{Queue: defaultName, Log: options.Log})
	examples.Register(w)
	stopPython, err := python.serve(ctx, w, a.notes)
	if err != nil {
		return err
	}
	defer stopPython()
	options.Workers = []*worker.Worker{w}

	service, err := local.Start(options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return withHint(err, `Another "errand dev" may be running. Use it, or choose another port with --addr.`)
	} else if err != nil {
		return blameFlags(err)
	}
	banner := devBanner{URL: service.URL(), Data: options.DataDir}
	if options.Auth {
		banner.AdminTokenFile = filepath.Join(options.DataDir, "admin-token")
	}
	a.showBanner(banner)
	<-ctx.Done()
	a.notef("Stopping.")
	return service.Close()
}

func (a *app) showBanner(banner devBanner) {
	if a.json {
		a.out.JSON(banner)
		return
	}
	a.out.Linef("Errand is running at %s (the API and the console), with its data in %s", banner.URL, banner.Data)
	if banner.URL != defaultURL {
		a.out.Linef("Other commands need ERRAND_URL=%s", banner.URL)
	}
	if banner.AdminTokenFile != "" {
		a.out.Linef("Other commands need ERRAND_TOKEN. An admin's is in %s", banner.AdminTokenFile)
	}
	a.out.Linef("Try: seq 5 | errand map --program square@1 -")
}
