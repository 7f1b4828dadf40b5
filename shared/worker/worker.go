// Package worker writes and serves handlers. The same program runs on Lambda, in
// a container beside the deployment's queues, or anywhere that can reach its URL.
//
// Execution is at least once, so a handler's side effects must be safe to repeat.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/process"
)

// Options configures a Worker. The zero value reads the environment.
type Options struct {
	// Queue defaults to ERRAND_QUEUE, or else to "default".
	Queue string
	// Concurrency bounds the handlers that run at once. Default 32.
	Concurrency int
	// URL and Token are for claiming over HTTP, and default as a client's do.
	// Setting URL picks HTTP even where ERRAND_TABLE is set.
	URL   string
	Token string
	// Log never receives payloads, tokens or the text of handlers' errors. It
	// defaults to JSON lines on AWS, and to slog.Default() elsewhere.
	Log *slog.Logger
}

// Worker serves one queue. Register all its handlers before it starts.
type Worker executor.Worker

// New returns a worker with no handlers. It takes at most one Options.
func New(options ...Options) *Worker {
	var o Options
	if len(options) > 1 {
		panic("worker.New takes at most one Options")
	} else if len(options) == 1 {
		o = options[0]
	}
	o.Queue = cmp.Or(o.Queue, os.Getenv("ERRAND_QUEUE"), "default")
	return (*Worker)(executor.NewWorker(executor.Settings(o)))
}

func (w *Worker) runtime() *executor.Worker { return (*executor.Worker)(w) }

// Process serves the pipelines that are bound to a function. The worker must have
// access to the table, so it cannot be one that claims over HTTP. It panics if the function is not valid.
func (w *Worker) Process(function process.Function) {
	if _, err := function.Descriptor.ToManifestJSON(); err != nil {
		panic(fmt.Sprintf("worker: Process: %v", err))
	}
	if function.Handler == nil {
		panic("worker: Process: the function has no Handler")
	}
	w.runtime().Process(function)
}

// Start serves until the process is told to end, and is meant to be the last
// line of main. On Lambda it takes the function's SQS events; elsewhere it is
// Run until SIGINT or SIGTERM. After an error it exits with status 1.
func (w *Worker) Start() {
	if err := w.start(); err != nil {
		fmt.Fprintln(os.Stderr, "errand worker:", err)
		os.Exit(1)
	}
}

func (w *Worker) start() error {
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" {
		return w.serveLambda()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return w.Run(ctx)
}

// Run serves until ctx ends. It polls SQS if ERRAND_TABLE is set, and otherwise
// the HTTP work routes.
//
// Then it ends the contexts of running handlers and waits for them. Those that
// return an error are run again from their checkpoint, and spend no attempt.
func (w *Worker) Run(ctx context.Context) error {
	if os.Getenv("ERRAND_TABLE") == "" || w.runtime().Settings().URL != "" {
		return w.serveHTTP(ctx)
	}
	feed, err := w.awsFeed(ctx)
	if err != nil {
		return err
	}
	feed.Poll(ctx)
	return nil
}
