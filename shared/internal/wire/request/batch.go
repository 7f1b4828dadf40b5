package request

import (
	"errors"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// BatchItem is one submission of a batch, or the reason why it is refused.
type BatchItem struct {
	task.BatchItem
	// Problem points into the whole body: /items/3/task/queue.
	Problem *task.Problem
}

// Batch reads a batch of submissions. A bad item does not fail the others, unless its
// syntax is so broken that the items cannot be told apart.
func Batch(body []byte) ([]BatchItem, error) {
	if err := checkSize(body); err != nil {
		return nil, err
	}
	var parts [][]byte
	err := canon.Split(body, func(r *canon.Reader) {
		for name := range r.Object("items") {
			if name != "items" {
				r.Unknown()
			}
			parts = readList(r, "items in a batch", task.MaxBatchItems, (*canon.Reader).Raw)
		}
	})
	if err != nil {
		return nil, problem(err)
	}
	items := make([]BatchItem, len(parts))
	for index, part := range parts {
		if err := canon.Read(part, items[index].read); err != nil {
			items[index] = BatchItem{Problem: problem(err).At(itemPointer(index))}
		}
	}
	return items, nil
}

func (item *BatchItem) read(r *canon.Reader) {
	for name := range r.Object("task") {
		switch name {
		case "task":
			if refused, ok := errors.AsType[*task.Problem](item.Task.Decode(r.Raw())); ok {
				r.Check(&canon.Error{Pointer: refused.Pointer, Detail: refused.Detail})
			}
		case "idempotency_key":
			if !r.Null() {
				item.IdempotencyKey = r.Text()
				r.Check(field.IdempotencyKey(item.IdempotencyKey))
			}
		case "priority":
			if !r.Null() {
				item.Priority = task.Priority(r.Text())
				r.Check(checkPriority(item.Priority))
			}
		case "run_at":
			item.RunAt = readTime(r)
		default:
			r.Unknown()
		}
	}
}
