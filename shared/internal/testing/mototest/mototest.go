// Package mototest makes deployments in moto, the stand-in for AWS that
// scripts/with-test-env.sh starts.
package mototest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/port"
)

// errNoMoto reports a process that scripts/with-test-env.sh did not start.
var errNoMoto = errors.New("ERRAND_TEST_MOTO is not set; run this through scripts/with-test-env.sh")

// Deployment is a table, a bucket, and the queues "default" and "other".
type Deployment struct {
	// AWS reaches moto and nothing else, whatever the environment says.
	AWS sdk.Config
	aws.Resources
}

// Ports returns the AWS adapters on an empty deployment, or skips the test without moto.
func Ports(t testing.TB) port.Ports {
	t.Helper()
	return New(t).Ports()
}

// New returns an empty deployment, or skips the test without moto.
func New(t testing.TB) *Deployment {
	t.Helper()
	d, err := Create(t.Context())
	if errors.Is(err, errNoMoto) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// Create is New outside a test. The deployment lasts as long as moto.
func Create(ctx context.Context) (*Deployment, error) {
	endpoint := os.Getenv("ERRAND_TEST_MOTO")
	if endpoint == "" {
		return nil, errNoMoto
	}
	name := "errand-" + strings.ToLower(rand.Text())
	d := &Deployment{
		AWS: sdk.Config{
			Region:       "us-east-1",
			BaseEndpoint: &endpoint,
			Credentials:  credentials.NewStaticCredentialsProvider("testing", "testing", ""),
			HTTPClient:   copiedBodies{awshttp.NewBuildableClient()},
		},
		Resources: aws.Resources{Table: name, Bucket: name, Queues: map[string]string{}},
	}
	_, err := dynamodb.NewFromConfig(d.AWS).CreateTable(ctx, tableDefinition(name))
	// The name is new, so a table that has it comes from a request that the SDK sent twice.
	if _, resent := errors.AsType[*types.ResourceInUseException](err); err != nil && !resent {
		return nil, err
	}
	if _, err := s3.NewFromConfig(d.AWS).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name}); err != nil {
		return nil, err
	}
	for _, queue := range []string{"default", "other"} {
		created, err := sqs.NewFromConfig(d.AWS).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(name + "-" + queue)})
		if err != nil {
			return nil, err
		}
		d.Queues[queue] = *created.QueueUrl
	}
	return d, nil
}

// copiedBodies gives the transport its own copy of a request's body. The SDK closes
// the original once a reply begins, and a transport that is still reading it then drops
// the connection. The resend would upset tests that count calls or messages.
type copiedBodies struct{ next sdk.HTTPClient }

func (c copiedBodies) Do(request *http.Request) (*http.Response, error) {
	if request.ContentLength > 0 {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.next.Do(request)
}

func tableDefinition(name string) *dynamodb.CreateTableInput {
	table := &dynamodb.CreateTableInput{TableName: &name, BillingMode: types.BillingModePayPerRequest}
	define := func(keys aws.KeySchema) []types.KeySchemaElement {
		table.AttributeDefinitions = append(table.AttributeDefinitions,
			types.AttributeDefinition{AttributeName: &keys.Partition, AttributeType: types.ScalarAttributeTypeS},
			types.AttributeDefinition{AttributeName: &keys.Sort, AttributeType: types.ScalarAttributeTypeS})
		return []types.KeySchemaElement{
			{AttributeName: &keys.Partition, KeyType: types.KeyTypeHash},
			{AttributeName: &keys.Sort, KeyType: types.KeyTypeRange},
		}
	}
	table.KeySchema = define(aws.TableKeys())
	for index := range port.IndexCount {
		keys := aws.IndexKeys(index)
		table.GlobalSecondaryIndexes = append(table.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{
			IndexName:  &keys.Index,
			KeySchema:  define(keys),
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		})
	}
	return table
}

// Ports returns the AWS adapters.
func (d *Deployment) Ports() port.Ports { return aws.Open(d.AWS, d.Resources) }

// Environment describes the deployment to aws.FromEnv, with a heartbeat window of 30 seconds and a day's retention.
func (d *Deployment) Environment() map[string]string {
	prefix, first := path.Split(d.Queues["default"])
	return map[string]string{
		"AWS_ENDPOINT_URL": *d.AWS.BaseEndpoint, "AWS_EC2_METADATA_DISABLED": "true",
		"ERRAND_TABLE": d.Table, "ERRAND_BUCKET": d.Bucket, "ERRAND_RETENTION_SECONDS": "86400", "ERRAND_SQS_PREFIX": prefix,
		"ERRAND_QUEUES": fmt.Sprintf(`{"default":{"sqs":%q,"window_ms":30000},"other":{"sqs":%q,"window_ms":30000}}`,
			first, path.Base(d.Queues["other"])),
	}
}

// Setenv sets Environment for the rest of a test.
func (d *Deployment) Setenv(t testing.TB) {
	for name, value := range d.Environment() {
		t.Setenv(name, value)
	}
}
