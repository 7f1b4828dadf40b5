package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	traceAttribute = types.MessageSystemAttributeNameAWSTraceHeader
	// visibility only has to cover a claim. A queue's own is sized for its Lambda worker, and can be hours.
	visibility = time.Minute
)

type queues struct {
	client, receiver *sqs.Client
	urls             map[string]QueueURLs
}

func (q *queues) url(queue string) (*string, error) {
	urls, declared := q.urls[queue]
	if !declared {
		return nil, fmt.Errorf("%w: the queue %q is not in %s", port.ErrRefused, queue, envQueues)
	}
	return &urls.Messages, nil
}

func wholeSeconds(d time.Duration) int32 { return int32((d + time.Second - 1) / time.Second) }

func (q *queues) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]port.Delivery, error) {
	url, err := q.url(queue)
	if err != nil {
		return nil, err
	}
	reply, err := q.receiver.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:            url,
		MaxNumberOfMessages: int32(limit),
		// With no wait SQS asks only some of its servers, and may miss a message.
		WaitTimeSeconds:             max(wholeSeconds(wait), 1),
		VisibilityTimeout:           wholeSeconds(visibility),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{traceAttribute},
	})
	if err != nil {
		return nil, portError(err)
	}
	var deliveries []port.Delivery
	for _, message := range reply.Messages {
		deliveries = append(deliveries, port.Delivery{
			Body:    []byte(aws.ToString(message.Body)),
			Trace:   message.Attributes[string(traceAttribute)],
			Receipt: aws.ToString(message.ReceiptHandle),
		})
	}
	return deliveries, nil
}

func (q *queues) Delete(ctx context.Context, queue, receipt string) error {
	url, err := q.url(queue)
	if err != nil {
		return err
	}
	_, err = q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: &receipt})
	if _, old := errors.AsType[*types.ReceiptHandleIsInvalid](err); old {
		return nil
	}
	return portError(err)
}

func (q *queues) Depths(ctx context.Context) ([]port.Depth, error) {
	depths := make([]port.Depth, len(q.urls))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, name := range slices.Sorted(maps.Keys(q.urls)) {
		depth, urls := &depths[i], q.urls[name]
		depth.Queue = name
		group.Go(func() error {
			return q.count(ctx, urls.Messages, map[types.QueueAttributeName]*int64{
				types.QueueAttributeNameApproximateNumberOfMessages:           &depth.Ready,
				types.QueueAttributeNameApproximateNumberOfMessagesDelayed:    &depth.Delayed,
				types.QueueAttributeNameApproximateNumberOfMessagesNotVisible: &depth.InFlight,
			})
		})
		if urls.DeadLetters != "" {
			group.Go(func() error {
				return q.count(ctx, urls.DeadLetters, map[types.QueueAttributeName]*int64{
					types.QueueAttributeNameApproximateNumberOfMessages: &depth.DeadLetters,
				})
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return depths, nil
}

func (q *queues) count(ctx context.Context, url string, into map[types.QueueAttributeName]*int64) error {
	names := slices.Sorted(maps.Keys(into))
	reply, err := q.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: names})
	if err != nil {
		return portError(err)
	}
	for name, count := range into {
		if *count, err = strconv.ParseInt(reply.Attributes[string(name)], 10, 64); err != nil {
			return fmt.Errorf("%s of %s: %w", name, url, err)
		}
	}
	return nil
}
