package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/port"
)

const maxBatchKeys = 100

type store struct {
	client *dynamodb.Client
	table  string
}

func (s *store) Get(ctx context.Context, key port.Key) (port.Record, error) {
	reply, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: keyItem(key), ConsistentRead: new(true)})
	if err != nil {
		return port.Record{}, portError(err)
	}
	if len(reply.Item) == 0 {
		return port.Record{}, port.ErrNotFound
	}
	return recordOf(key, reply.Item), nil
}

func (s *store) GetMany(ctx context.Context, keys []port.Key) ([]port.Record, error) {
	records := make([]port.Record, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for start := 0; start < len(keys); start += maxBatchKeys {
		batch := keys[start:min(start+maxBatchKeys, len(keys))]
		group.Go(func() error {
			found, err := s.getBatch(ctx, batch)
			for i, key := range batch {
				records[start+i] = recordOf(key, found[key])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return records, nil
}

// getBatch reads up to 100 keys. It asks again for those that DynamoDB leaves unprocessed, which
// would otherwise look like missing records, and gives up only after several replies with no progress.
func (s *store) getBatch(ctx context.Context, keys []port.Key) (map[port.Key]item, error) {
	pending := make([]item, len(keys))
	for i, key := range keys {
		pending[i] = keyItem(key)
	}
	found := make(map[port.Key]item, len(keys))
	for emptyReplies := 0; ; {
		reply, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{s.table: {Keys: pending, ConsistentRead: new(true)}},
		})
		if err != nil {
			return nil, portError(err)
		}
		for _, stored := range reply.Responses[s.table] {
			found[TableKeys().read(stored)] = stored
		}
		left := reply.UnprocessedKeys[s.table].Keys
		if len(left) == 0 {
			return found, nil
		}
		if len(left) >= len(pending) {
			emptyReplies++
		}
		if emptyReplies == maxAttempts {
			return nil, fmt.Errorf("%w: DynamoDB keeps leaving %d keys of a batch unread", port.ErrThrottled, len(left))
		}
		if err := backoff.Sleep(ctx, retryDelay.Jittered(emptyReplies)); err != nil {
			return nil, err
		}
		pending = left
	}
}
