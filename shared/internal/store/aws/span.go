package aws

import (
	"context"
	"math"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/errand/errand/shared/internal/store/port"
)

func (s *store) Range(ctx context.Context, span port.Span) ([]port.Record, error) {
	items, err := s.query(ctx, TableKeys(), span)
	var records []port.Record
	for _, stored := range items {
		records = append(records, recordOf(TableKeys().read(stored), stored))
	}
	return records, err
}

func (s *store) Query(ctx context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	keys := IndexKeys(index)
	items, err := s.query(ctx, keys, span)
	var entries []port.Entry
	for _, stored := range items {
		entries = append(entries, port.Entry{Sort: keys.read(stored).Sort, Key: TableKeys().read(stored)})
	}
	return entries, err
}

// query reads on until the limit or the end: a page stops at 1 MB, and may be empty.
func (s *store) query(ctx context.Context, keys KeySchema, span port.Span) ([]item, error) {
	input, spare := s.queryInput(keys, span)
	var items []item
	for {
		input.Limit = new(int32(min(span.Limit-len(items), math.MaxInt32-spare) + spare))
		page, err := s.client.Query(ctx, input)
		if err != nil {
			return nil, portError(err)
		}
		for _, stored := range page.Items {
			if sort := keys.read(stored).Sort; sort != span.After && sort != span.Before {
				items = append(items, stored)
			}
		}
		if len(items) >= span.Limit || len(page.LastEvaluatedKey) == 0 {
			return items[:min(len(items), span.Limit)], nil
		}
		input.ExclusiveStartKey = page.LastEvaluatedKey
	}
}

// queryInput builds the query for a span. spare is how many extra items to ask for, since BETWEEN includes the bounds and a span does not.
func (s *store) queryInput(keys KeySchema, span port.Span) (input *dynamodb.QueryInput, spare int) {
	condition, values := keys.Partition+" = :p", item{":p": text(span.Partition)}
	switch {
	case span.After != "" && span.Before != "":
		// A sort key takes one comparison, and this one includes its bounds.
		condition += " AND " + keys.Sort + " BETWEEN :a AND :b"
		values[":a"], values[":b"], spare = text(span.After), text(span.Before), 1
	case span.After != "":
		condition += " AND " + keys.Sort + " > :a"
		values[":a"] = text(span.After)
	case span.Before != "":
		condition += " AND " + keys.Sort + " < :b"
		values[":b"] = text(span.Before)
	}
	input = &dynamodb.QueryInput{
		TableName: &s.table, KeyConditionExpression: &condition, ExpressionAttributeValues: values,
		ScanIndexForward: new(!span.Descending),
	}
	if keys.Index == "" {
		input.ConsistentRead = new(true)
	} else {
		input.IndexName = &keys.Index
	}
	return input, spare
}
