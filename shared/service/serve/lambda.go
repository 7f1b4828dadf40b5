package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/executor/bridge"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/aws/tracing"
	"github.com/errand/errand/shared/internal/store/port"
)

const (
	// initPatience is how long a cold start waits for the process. Lambda gives that phase ten seconds.
	initPatience = 8 * time.Second
	// startPatience is how long an invocation waits for it.
	startPatience = time.Minute
)

// Lambda takes the function's SQS events, and runs their attempts in the process that command starts. It never returns.
func Lambda(command []string) {
	config, err := aws.FromEnv(context.Background())
	if err == nil && len(command) == 0 {
		err = errors.New("no command was given")
	}
	if err != nil {
		aws.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	config.Tracer = tracing.Tracer{}
	f := &function{app: app.New(config), command: command}
	_ = f.prepare(initPatience) // The first invocation meets the same fault, and reports it.
	lambda.Start(func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
		if err := f.prepare(startPatience); err != nil {
			return events.SQSEventResponse{}, err // Nothing was claimed, and the whole batch comes back.
		}
		return aws.HandleBatch(ctx, f, event), nil
	})
}

// function is one instance of the Lambda function. It gets one invocation at a time.
type function struct {
	app     *app.App
	command []string
	session *bridge.Session
	// feed is nil until the session's process has asked for work.
	feed *executor.Direct
}

// prepare starts the process if none runs, and waits until it has asked for work.
func (f *function) prepare(patience time.Duration) (err error) {
	if f.session == nil || f.session.IsStopping() {
		f.feed = nil
		if f.session, err = bridge.Start(context.Background(), os.Getenv("ERRAND_QUEUE"), f.launch); err != nil {
			return err
		}
	}
	if f.feed != nil {
		f.session.Thaw()
		return nil
	}
	select {
	case <-f.session.Ready():
		f.feed, err = f.app.Feed(f.session.Worker(executor.Settings{}))
		return err
	case <-f.session.Ended():
		return fmt.Errorf("%w, before it asked for work; the log has what it printed", f.session.Wait())
	case <-time.After(patience):
		return fmt.Errorf("%q has not asked for work after %v; it must call worker.start()", f.command, patience)
	}
}

// launch kills the process when it must stop, since by then it has no attempt that it could finish.
func (f *function) launch(ctx context.Context, env []string) error {
	cmd := exec.CommandContext(ctx, f.command[0], f.command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }() // This ends what it started, if anything is left.
	return cmd.Wait()
}

// Handle implements aws.BatchHandler. A handler that ignored the end of its attempt must
// not run on in the next invocation, so its process is ended before Lambda freezes it.
func (f *function) Handle(ctx context.Context, deliveries []port.Delivery) []string {
	failed := f.feed.Handle(ctx, deliveries)
	if f.feed.HasAbandoned() {
		f.session.Stop()
		<-f.session.Ended()
	}
	return failed
}

// HasAbandoned implements aws.BatchHandler.
func (*function) HasAbandoned() bool { return false }
