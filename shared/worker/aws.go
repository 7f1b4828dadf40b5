package worker

import (
	"context"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/aws/tracing"
	"github.com/errand/errand/shared/internal/store/port"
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
		return handleEvent(ctx, feed, event), nil
	})
	return nil
}

// handleEvent runs a batch of messages. Its reply lists those that SQS must deliver again, and Lambda deletes the rest.
func handleEvent(ctx context.Context, feed *executor.Direct, event events.SQSEvent) events.SQSEventResponse {
	deliveries := make([]port.Delivery, len(event.Records))
	for i, record := range event.Records {
		deliveries[i] = port.Delivery{Body: []byte(record.Body), Trace: record.Attributes["AWSTraceHeader"], Receipt: record.MessageId}
	}
	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, id := range feed.Handle(ctx, deliveries) {
		reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
	}
	if feed.HasAbandoned() {
		// A panic makes Lambda replace the process. The batch comes back, and the messages that are done are dropped then.
		panic("a handler ignores the end of its context, so the process exits to keep it from running on in the next invocation")
	}
	return reply
}
