package worker

import (
	"context"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/attempt"
	"github.com/errand/errand/shared/internal/cloud"
	"github.com/errand/errand/shared/internal/cloud/tracing"
	"github.com/errand/errand/shared/internal/durable"
	"github.com/errand/errand/shared/internal/engine"
	"github.com/errand/errand/shared/internal/pipeline"
	"github.com/errand/errand/shared/internal/port"
)

func (w *Worker) awsFeed(ctx context.Context) (*attempt.Direct, error) {
	config, err := cloud.FromEnv(ctx)
	if err != nil {
		return nil, err
	}
	config.Tracer = tracing.Tracer{}
	b := durable.New(config)
	return attempt.NewDirect(w.runtime(), b, engine.New(b), pipeline.New(b))
}

func (w *Worker) serveLambda() error {
	feed, err := w.awsFeed(context.Background())
	if err != nil {
		return err
	}
	lambda.Start(func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
		return handleEvent(ctx, feed, event), nil
	})
	return nil
}

// handleEvent names the messages that must come back, and Lambda deletes the rest.
func handleEvent(ctx context.Context, feed *attempt.Direct, event events.SQSEvent) events.SQSEventResponse {
	deliveries := make([]port.Delivery, len(event.Records))
	for i, record := range event.Records {
		deliveries[i] = port.Delivery{Body: []byte(record.Body), Trace: record.Attributes["AWSTraceHeader"], Receipt: record.MessageId}
	}
	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, id := range feed.Handle(ctx, deliveries) {
		reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
	}
	return reply
}
