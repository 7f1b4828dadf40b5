package aws

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/port"
)

// Limits of one batch. Trace headers do not count towards its size.
const (
	maxBatchMessages = 10
	maxBatchBytes    = 1 << 20
)

type batchEntry = types.SendMessageBatchRequestEntry

// Send tries every batch, even after one has failed.
func (q *queues) Send(ctx context.Context, queue string, messages ...port.Message) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	byURL := map[string][]port.Message{}
	for _, message := range messages {
		url, err := q.urlFor(queue, message.Priority)
		if err != nil {
			return err
		}
		byURL[*url] = append(byURL[*url], message)
	}
	for url, messages := range byURL {
		for len(messages) > 0 {
			batch := firstBatch(messages)
			messages = messages[len(batch):]
			group.Go(func() error { return q.sendBatch(ctx, &url, batch) })
		}
	}
	return group.Wait()
}

func firstBatch(messages []port.Message) (batch []batchEntry) {
	size := 0
	for i, message := range messages {
		if size += len(message.Body); i == maxBatchMessages || size > maxBatchBytes {
			break
		}
		entry := batchEntry{Id: new(strconv.Itoa(i)), MessageBody: new(string(message.Body)), DelaySeconds: wholeSeconds(message.Delay)}
		if message.Group != "" {
			entry.MessageGroupId = &message.Group
		}
		if message.Trace != "" {
			entry.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
				string(traceAttribute): {DataType: new("String"), StringValue: &message.Trace},
			}
		}
		batch = append(batch, entry)
	}
	return batch
}

// sendBatch sends again the entries that a reply of HTTP 200 does not confirm.
func (q *queues) sendBatch(ctx context.Context, url *string, batch []batchEntry) error {
	if len(batch) == 1 {
		_, err := q.client.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: url, MessageBody: batch[0].MessageBody, DelaySeconds: batch[0].DelaySeconds,
			MessageGroupId: batch[0].MessageGroupId, MessageSystemAttributes: batch[0].MessageSystemAttributes,
		})
		return portError(err)
	}
	for attempt := 1; ; attempt++ {
		reply, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: url, Entries: batch})
		if err != nil {
			return portError(err)
		}
		for _, sent := range reply.Successful {
			batch = slices.DeleteFunc(batch, func(entry batchEntry) bool { return *entry.Id == aws.ToString(sent.Id) })
		}
		if len(batch) == 0 {
			return nil
		}
		if attempt == maxAttempts || len(reply.Failed) > 0 && !slices.ContainsFunc(reply.Failed, isRetryable) {
			return unsent(len(batch), reply.Failed)
		}
		if err := backoff.Sleep(ctx, retryDelay.Jittered(attempt)); err != nil {
			return err
		}
	}
}

func isRetryable(failure types.BatchResultErrorEntry) bool {
	return !failure.SenderFault || isBusyCode(aws.ToString(failure.Code))
}

// unsent is the error for messages that SQS did not take. It leaves out SQS's own text, which may quote a payload.
func unsent(count int, failures []types.BatchResultErrorEntry) error {
	code := "no reason given"
	if len(failures) > 0 {
		code = aws.ToString(failures[0].Code)
	}
	err := fmt.Errorf("SQS did not take %d of a batch's messages: %s", count, code)
	if isBusyCode(code) {
		return fmt.Errorf("%w: %w", port.ErrThrottled, err)
	}
	return err
}
