// Package aws implements the storage ports on DynamoDB, SQS and S3.
package aws

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/logging"

	"github.com/errand/errand/shared/internal/store/port"
)

// parallelRequests is how many requests one call of a port may have in flight.
const parallelRequests = 8

// Resources names what a deployment has in AWS.
type Resources struct {
	Table, Bucket string
	// Queues holds the SQS URL of each queue, by Errand's name for it.
	Queues map[string]string
	// Priorities has the queues with an SQS queue for each priority. Their URLs are the value with "-high" or "-low" after it.
	Priorities map[string]string
}

// LoadAWS finds the region and the source of credentials in the SDK's usual places. It makes no call.
func LoadAWS(ctx context.Context) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(connections), config.WithLogger(logging.Nop{}))
	if err != nil {
		return loaded, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if loaded.Region == "" {
		return loaded, errors.New("no AWS region is configured; set AWS_REGION")
	}
	return loaded, nil
}

// Open returns the adapters. It makes no call. The configuration needs an HTTPClient, as LoadAWS gives it.
func Open(base aws.Config, resources Resources) port.Ports {
	return port.Checked(port.Ports{
		Store: &store{client: dynamodb.NewFromConfig(tableLimit.apply(base)), table: resources.Table},
		Queues: &queues{
			client:     sqs.NewFromConfig(queueLimit.apply(base)),
			receiver:   sqs.NewFromConfig(pollLimit.apply(withReplyTimeout(base, 0))),
			urls:       resources.Queues,
			priorities: newPriorityQueues(resources),
		},
		Blobs: newBlobs(base, resources.Bucket),
	})
}
