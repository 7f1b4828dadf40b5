package aws

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	isAbsent   = "attribute_not_exists(pk)"
	isRevision = revisionName + " = :r"
	// returnCurrent makes a failed condition return the stored item. That is free, and saves the read after a conflict.
	returnCurrent = types.ReturnValuesOnConditionCheckFailureAllOld

	reasonConditionFailed = "ConditionalCheckFailed"
)

func conditionFor(revision port.Revision) (condition string, values item) {
	if revision == port.Absent {
		return isAbsent, nil
	}
	return isRevision, item{":r": text(string(revision))}
}

func (s *store) Put(ctx context.Context, write port.Write) error {
	condition, values := conditionFor(write.Expect)
	var watch writeWatch
	_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &s.table, Item: itemOf(write.Record),
		ConditionExpression: &condition, ExpressionAttributeValues: values, ReturnValuesOnConditionCheckFailure: returnCurrent,
	}, watch.attach)
	return watch.portError(asConflict(write.Record.Key, err))
}

func (s *store) Delete(ctx context.Context, key port.Key, expect port.Revision) error {
	condition, values := conditionFor(expect)
	if expect != port.Absent {
		condition += " OR " + isAbsent
	}
	var watch writeWatch
	_, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: &s.table, Key: keyItem(key),
		ConditionExpression: &condition, ExpressionAttributeValues: values, ReturnValuesOnConditionCheckFailure: returnCurrent,
	}, watch.attach)
	return watch.portError(asConflict(key, err))
}

func asConflict(key port.Key, err error) error {
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		return &port.ConflictError{Current: recordOf(key, failed.Item)}
	}
	return err
}

func (s *store) Transact(ctx context.Context, writes []port.Write) error {
	puts := make([]types.TransactWriteItem, len(writes))
	for i, write := range writes {
		condition, values := conditionFor(write.Expect)
		puts[i].Put = &types.Put{
			TableName: &s.table, Item: itemOf(write.Record),
			ConditionExpression: &condition, ExpressionAttributeValues: values, ReturnValuesOnConditionCheckFailure: returnCurrent,
		}
	}
	var watch writeWatch
	_, err := s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: puts}, watch.attach)
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		// The reasons line up with the writes.
		if i := slices.Index(reasonCodes(cancelled), reasonConditionFailed); i >= 0 && i < len(writes) {
			return &port.ConflictError{Current: recordOf(writes[i].Record.Key, cancelled.CancellationReasons[i].Item)}
		}
	}
	return watch.portError(err)
}

func reasonCodes(cancelled *types.TransactionCanceledException) []string {
	codes := make([]string, len(cancelled.CancellationReasons))
	for i, reason := range cancelled.CancellationReasons {
		codes[i] = aws.ToString(reason.Code)
	}
	return codes
}
