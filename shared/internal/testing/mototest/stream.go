package mototest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/port"
)

// Stream plays the part of Lambda's poller on a table's stream. It is also a port.Feed, which does not report the records that existed.
type Stream struct {
	deployment *Deployment
	arn, shard string
	// iterator is where the next batch begins, and after is where the one after it does.
	iterator, after string
}

// Feed returns the table's stream, to be set as the Feed of its Ports.
func (d *Deployment) Feed() *Stream { return &Stream{deployment: d} }

// Start turns the table's stream on, unless it is.
func (s *Stream) Start(func(port.Key) bool) error {
	if s.arn != "" {
		return nil
	}
	ctx, client, table := context.Background(), dynamodb.NewFromConfig(s.deployment.AWS), &s.deployment.Table
	described, err := client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: table})
	if err != nil {
		return err
	}
	arn := described.Table.LatestStreamArn
	if arn == nil {
		view := &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
		updated, err := client.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: table, StreamSpecification: view})
		if err != nil {
			return err
		}
		arn = updated.TableDescription.LatestStreamArn
	}
	reply, err := s.call(ctx, "DescribeStream", streamRequest{StreamArn: *arn})
	if err != nil {
		return err
	}
	s.arn, s.shard = *arn, reply.StreamDescription.Shards[0].ID // moto has one shard.
	reply, err = s.call(ctx, "GetShardIterator", streamRequest{StreamArn: s.arn, Shard: s.shard, ShardIteratorType: "TRIM_HORIZON"})
	s.iterator, s.after = reply.ShardIterator, reply.ShardIterator
	return err
}

// binaryValue matches a binary attribute, which moto's stream puts into base64 twice, where AWS does so once.
var binaryValue = regexp.MustCompile(`\{"B": "([^"]*)"\}`)

// Event returns Lambda's event for up to limit of the oldest changes.
func (s *Stream) Event(ctx context.Context, limit int) ([]byte, error) {
	reply, err := s.call(ctx, "GetRecords", streamRequest{ShardIterator: s.iterator, Limit: limit})
	if err != nil {
		return nil, err
	}
	s.after = reply.NextShardIterator
	records := binaryValue.ReplaceAllFunc(reply.Records, func(match []byte) []byte {
		once, decodeErr := base64.StdEncoding.DecodeString(string(binaryValue.FindSubmatch(match)[1]))
		err = cmp.Or(err, decodeErr)
		return fmt.Appendf(nil, `{"B":"%s"}`, once)
	})
	return fmt.Appendf(nil, `{"Records":%s,"state":{},"shardId":%q,"eventSourceARN":%q}`, records, s.shard, s.arn), err
}

// Read implements port.Feed.
func (s *Stream) Read(ctx context.Context, limit int) (port.Changes, error) {
	event, err := s.Event(ctx, limit)
	if err != nil {
		return port.Changes{}, err
	}
	changes, err := aws.DecodeChanges(event)
	changes.More = len(changes.Items) == limit
	return changes, err
}

// Drop moves past the last batch.
func (s *Stream) Drop(context.Context) error {
	s.iterator = s.after
	return nil
}

// streamRequest and streamReply hold the fields of every call. The records stay JSON, which is the same in Lambda's event.
type streamRequest struct {
	StreamArn         string `json:",omitzero"`
	Shard             string `json:"ShardId,omitzero"`
	ShardIteratorType string `json:",omitzero"`
	ShardIterator     string `json:",omitzero"`
	Limit             int    `json:",omitzero"`
}

type streamReply struct {
	StreamDescription struct {
		Shards []struct {
			ID string `json:"ShardId"`
		}
	}
	ShardIterator, NextShardIterator string
	Records                          jsontext.Value
}

func (s *Stream) call(ctx context.Context, operation string, input streamRequest) (reply streamReply, err error) {
	body, _ := json.Marshal(input) // It has only names and numbers.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, *s.deployment.AWS.BaseEndpoint, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "DynamoDBStreams_20120810."+operation)
	// moto checks no signature, and takes the region and the service from this header.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20300101/us-east-1/dynamodb/aws4_request")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return reply, errors.Join(err, fmt.Errorf("%s: %s: %.500s", operation, response.Status, body))
	}
	return reply, json.Unmarshal(body, &reply)
}
