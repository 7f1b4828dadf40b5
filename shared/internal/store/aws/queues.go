package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
)

const (
	traceAttribute = types.MessageSystemAttributeNameAWSTraceHeader
	// visibility is how long SQS hides a received message: enough to claim its work. The queue's own setting suits its Lambda worker.
	visibility = time.Minute
)

type queues struct {
	client, receiver *sqs.Client
	urls             map[string]string
	priorities       map[string]*priorityQueues
}

func (q *queues) url(queue string) (*string, error) {
	url, declared := q.urls[queue]
	if !declared {
		return nil, fmt.Errorf("%w: the queue %q is not in %s", port.ErrRefused, queue, envQueues)
	}
	return &url, nil
}

func wholeSeconds(d time.Duration) int32 { return int32((d + time.Second - 1) / time.Second) }

func (q *queues) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]port.Delivery, error) {
	if p := q.priorities[queue]; p != nil {
		return q.receiveInOrder(ctx, p, limit, wait)
	}
	url, err := q.url(queue)
	if err != nil {
		return nil, err
	}
	// With no wait SQS asks only some of its servers, and may miss a message.
	return q.receive(ctx, url, limit, max(wholeSeconds(wait), 1))
}

func (q *queues) receive(ctx context.Context, url *string, limit int, waitSeconds int32) ([]port.Delivery, error) {
	reply, err := q.receiver.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    url,
		MaxNumberOfMessages:         int32(limit),
		WaitTimeSeconds:             waitSeconds,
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
	priority, receipt := splitReceipt(receipt)
	url, err := q.urlFor(queue, priority)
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
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(q.urls)), func(name string) bool { return name == durable.BuiltInQueue })
	depths := make([]port.Depth, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, name := range names {
		group.Go(func() (err error) {
			depths[i], err = q.depth(ctx, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return depths, nil
}

// depth counts the messages of a queue, and of the dead-letter queue that its redrive policy names.
func (q *queues) depth(ctx context.Context, name string) (port.Depth, error) {
	depth, url := port.Depth{Queue: name}, q.urls[name]
	deadLetters, err := q.count(ctx, url, depthAttributes(&depth))
	if err == nil {
		err = q.addPriorityDepths(ctx, &depth)
	}
	if err == nil && deadLetters != "" {
		_, err = q.count(ctx, url[:strings.LastIndex(url, "/")+1]+deadLetters, map[types.QueueAttributeName]*int64{
			types.QueueAttributeNameApproximateNumberOfMessages: &depth.DeadLetters,
		})
	}
	return depth, err
}

func depthAttributes(depth *port.Depth) map[types.QueueAttributeName]*int64 {
	return map[types.QueueAttributeName]*int64{
		types.QueueAttributeNameApproximateNumberOfMessages:           &depth.Ready,
		types.QueueAttributeNameApproximateNumberOfMessagesDelayed:    &depth.Delayed,
		types.QueueAttributeNameApproximateNumberOfMessagesNotVisible: &depth.InFlight,
	}
}

// count reads attributes of an SQS queue into numbers. It returns the name of its dead-letter queue, or "" if it has none.
func (q *queues) count(ctx context.Context, url string, into map[types.QueueAttributeName]*int64) (deadLetters string, err error) {
	names := append(slices.Sorted(maps.Keys(into)), types.QueueAttributeNameRedrivePolicy)
	reply, err := q.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: names})
	if err != nil {
		return "", portError(err)
	}
	for name, count := range into {
		if *count, err = strconv.ParseInt(reply.Attributes[string(name)], 10, 64); err != nil {
			return "", fmt.Errorf("%s of %s: %w", name, url, err)
		}
	}
	var policy struct {
		ARN string `json:"deadLetterTargetArn"`
	}
	if text := reply.Attributes[string(types.QueueAttributeNameRedrivePolicy)]; text != "" {
		err = json.Unmarshal([]byte(text), &policy)
	}
	return policy.ARN[strings.LastIndex(policy.ARN, ":")+1:], err
}
