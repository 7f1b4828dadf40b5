// Package serve keeps a worker in another language running, and does its talking to Errand. It is what
// "errand worker --serve" runs, and what the Lambda layer of a Python or Node worker holds.
package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/executor/bridge"
	"github.com/errand/errand/shared/worker"
)

const (
	// slowStart is when to say that the process has not asked for work.
	slowStart = 15 * time.Second
	// steadyAfter is how long a process must have run for its end to count as the first in a row.
	steadyAfter = 10 * time.Second
)

var restartBackoff = backoff.Policy{First: 100 * time.Millisecond, Max: 5 * time.Second}

// Run serves a queue with the process that launch runs, until ctx ends, and starts the process again whenever it ends.
// Launch must add env to the process's environment, stop it when its context ends, and return once it has ended.
//
// The process chooses the programs, and the queue if options has none. Work comes from where worker.Worker.Run would
// take it. Run fails if the service refuses the worker, or if the very first process ends without asking for work.
func Run(ctx context.Context, options worker.Options, launch func(ctx context.Context, env []string) error) error {
	options.Log = cmp.Or(options.Log, slog.Default())
	// The worker of a process that has ended may need seconds to stop, so the next one starts beside it.
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error {
		for failures, first := 0, true; ctx.Err() == nil; first = false {
			session, err := bridge.Start(ctx, options.Queue, launch)
			if err != nil {
				return err
			}
			began, ready := time.Now(), awaitReady(ctx, session, options.Log)
			serving, stopServing := context.WithCancel(ctx)
			if ready {
				w := session.Worker(executor.Settings(options))
				options.Log.InfoContext(ctx, "serving", "queue", w.Settings().Queue, "concurrency", w.Settings().Concurrency)
				workers.Go(func() error { return (*worker.Worker)(w).Run(serving) })
			}
			exit := session.Wait()
			stopServing()
			switch {
			case ctx.Err() != nil:
				return nil
			case first && !ready:
				return errors.New(exit.Error() + ", before it asked for work")
			case time.Since(began) > steadyAfter:
				failures = 0
			}
			failures++
			options.Log.ErrorContext(ctx, "the worker's process is started again", "cause", exit)
			_ = backoff.Sleep(ctx, restartBackoff.Delay(failures))
		}
		return nil
	})
	return workers.Wait()
}

// awaitReady reports whether the process asked for work before it ended.
func awaitReady(ctx context.Context, session *bridge.Session, log *slog.Logger) bool {
	for slow := time.After(slowStart); ; {
		select {
		case <-session.Ready():
			return true
		case <-session.Ended():
			return false
		case <-slow:
			log.WarnContext(ctx, "the worker's process has not asked for work; it must call worker.start(), or claim from ERRAND_WORK_URL")
		}
	}
}
