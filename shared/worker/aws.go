package worker

import (
	"context"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/aws/tracing"
)

func (w *Worker) awsFeed(ctx context.Context) (*executor.Direct, error) {
	config, err := aws.FromEnv(ctx)
	if err != nil {
		return nil, err
	}
	config.Tracer = tracing.Tracer{}
	return app.New(config).Feed(w.runtime())
}

func (w *Worker) serveLambda() error {
	feed, err := w.awsFeed(context.Background())
	if err != nil {
		return err
	}
	lambda.Start(func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
		return aws.HandleBatch(ctx, feed, event), nil
	})
	return nil
}
