package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// SubmitBatch submits any number of items, in as few requests as the limits
// allow, and returns one result for each, in order. A refused item has a
// Problem, which points at /items/N, and does not affect the others.
//
// After an error, the results are those of the items before the request that
// failed. Submitting all the items again is safe.
func (c *Client) SubmitBatch(ctx context.Context, items []task.BatchItem) ([]task.BatchResult, error) {
	results := make([]task.BatchResult, len(items))
	var pending itemList
	var indexes []int // of the pending items
	for index, item := range items {
		encoded, err := encodeBatchItem(item)
		if problem, refused := errors.AsType[*task.Problem](err); refused {
			results[index] = task.BatchResult{Status: problem.Status, Problem: problem.At(itemPointer(index))}
			continue
		}
		if pending.count == task.MaxBatchItems || !pending.fits(encoded) {
			if err := c.sendBatch(ctx, pending.take(), indexes, results); err != nil {
				return results[:indexes[0]], err
			}
			indexes = indexes[:0]
		}
		pending.add(encoded)
		indexes = append(indexes, index)
	}
	if pending.count > 0 {
		if err := c.sendBatch(ctx, pending.take(), indexes, results); err != nil {
			return results[:indexes[0]], err
		}
	}
	return results, nil
}

// encodeBatchItem checks an item and returns its JSON. Its error is always a *task.Problem.
func encodeBatchItem(item task.BatchItem) (json.RawMessage, error) {
	submission, err := item.Task.CanonicalBytes()
	if err != nil {
		return nil, at("/task", err)
	}
	encoded := append([]byte(`{"task":`), submission...)
	if item.IdempotencyKey != "" {
		if err := request.CheckIdempotencyKey(item.IdempotencyKey); err != nil {
			return nil, at("/idempotency_key", err)
		}
		encoded = canon.AppendString(append(encoded, `,"idempotency_key":`...), item.IdempotencyKey)
	}
	if !item.RunAt.IsZero() {
		encoded = canon.AppendString(append(encoded, `,"run_at":`...), formatTime(item.RunAt))
	}
	if item.Priority != "" {
		if err := request.CheckPriority(item.Priority); err != nil {
			return nil, at("/priority", err)
		}
		encoded = canon.AppendString(append(encoded, `,"priority":`...), string(item.Priority))
	}
	return append(encoded, '}'), nil
}

// sendBatch sends one request, and puts the result of its nth item at results[indexes[n]].
func (c *Client) sendBatch(ctx context.Context, body []byte, indexes []int, results []task.BatchResult) error {
	answers, _, err := fetch(ctx, c, call{method: http.MethodPost, path: "/v1/tasks/batch", body: body},
		func(page request.Page[task.BatchResult]) bool { return len(page.Items) == len(indexes) })
	if err != nil {
		return err
	}
	for n, result := range answers.Items {
		if result.Problem != nil {
			result.Problem.Pointer = itemPointer(indexes[n]) + strings.TrimPrefix(result.Problem.Pointer, itemPointer(n))
		}
		results[indexes[n]] = result
	}
	return nil
}

func itemPointer(index int) string { return "/items/" + strconv.Itoa(index) }
