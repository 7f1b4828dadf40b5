// Package aws adapts DynamoDB, SQS and S3 to the ports.
package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/logging"

	"github.com/errand/errand/shared/internal/store/port"
)

// The SDK would wait on a silent connection for as long as its caller does.
// These bound one request, after which it is sent again.
const (
	requestTimeout = 5 * time.Second
	receiveTimeout = port.MaxReceiveWait + requestTimeout
	blobTimeout    = time.Minute
)

const (
	// idleConnections covers a sweep's shards. With the SDK's ten, most of its calls would open a new one.
	idleConnections = 128
	// parallelRequests bounds the requests that one call of a port has in flight.
	parallelRequests = 8
)

// Resources names what a deployment has in AWS.
type Resources struct {
	Table, Bucket string
	// Queues is keyed by Errand's names for them.
	Queues map[string]QueueURLs
}

// QueueURLs locates one queue. Without DeadLetters, they are not counted.
type QueueURLs struct {
	Messages, DeadLetters string
}

// LoadAWS finds the region and the source of credentials in the SDK's usual places. It makes no call.
func LoadAWS(ctx context.Context) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, idleConnections
	})
	loaded, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client), config.WithLogger(logging.Nop{}))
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
	blobClient := base.HTTPClient
	if client, ok := blobClient.(*awshttp.BuildableClient); ok {
		// A large blob may take long to move, but S3 must start to answer as soon as the others.
		blobClient = client.WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = requestTimeout })
	}
	within := func(timeout time.Duration, client aws.HTTPClient) aws.Config {
		bounded := base.Copy()
		bounded.Retryer = newRetryer
		bounded.HTTPClient = &http.Client{
			Transport:     transport{client},
			Timeout:       timeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		return bounded
	}
	return port.Checked(port.Ports{
		Store: &store{client: dynamodb.NewFromConfig(within(requestTimeout, base.HTTPClient)), table: resources.Table},
		Queues: &queues{
			client:   sqs.NewFromConfig(within(requestTimeout, base.HTTPClient)),
			receiver: sqs.NewFromConfig(within(receiveTimeout, base.HTTPClient)),
			urls:     resources.Queues,
		},
		Blobs: &blobs{client: s3.NewFromConfig(within(blobTimeout, blobClient)), bucket: resources.Bucket},
	})
}

// transport lets clients with different timeouts share one pool of connections.
type transport struct{ client aws.HTTPClient }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.client.Do(request)
}
