// Package builtin holds the code of the Lambda function that serves Errand's built-in queue. It is
// apart from package service so that the API and the sweeper do not link what only this function uses.
package builtin

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/aws"
)

// Start takes the function's SQS events: the ticks of schedules, and the tasks of Errand's own programs. It never returns.
func Start() {
	feed, err := newFeed(context.Background())
	if err != nil {
		aws.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	lambda.Start(func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
		return aws.HandleBatch(ctx, feed, event), nil
	})
}

func newFeed(ctx context.Context) (*executor.Direct, error) {
	config, err := aws.FromEnv(ctx)
	if err != nil {
		return nil, err
	}
	reachable, err := deliveryConfig(ctx)
	if err != nil {
		return nil, err
	}
	a := app.New(config)
	a.Deliver = delivery.NewHandler(a.Backend, a.Hooks, reachable)
	return a.BuiltInFeed()
}
