package aws

import (
	"context"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand/errand/shared/internal/store/port"
)

// BatchHandler deals with the messages that Lambda received for a function. *executor.Direct is one.
type BatchHandler interface {
	Handle(ctx context.Context, deliveries []port.Delivery) (failed []string)
	HasAbandoned() bool
}

// HandleBatch runs the messages of an SQS event. Its reply lists those that SQS must deliver again, and Lambda deletes the rest.
func HandleBatch(ctx context.Context, handler BatchHandler, event events.SQSEvent) events.SQSEventResponse {
	deliveries := make([]port.Delivery, len(event.Records))
	for i, record := range event.Records {
		deliveries[i] = port.Delivery{Body: []byte(record.Body), Trace: record.Attributes["AWSTraceHeader"], Receipt: record.MessageId}
	}
	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, id := range handler.Handle(ctx, deliveries) {
		reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
	}
	if handler.HasAbandoned() {
		// A panic makes Lambda replace the process. The batch comes back, and the messages that are done are dropped then.
		panic("a handler ignores the end of its context, so the process exits to keep it from running on in the next invocation")
	}
	return reply
}
