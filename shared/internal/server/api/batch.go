package api

import (
	"net/http"
	"strconv"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxBatchErrorBytes keeps a full batch of failed tasks inside one reply, even
// if every byte of their messages needs a six-byte escape.
const maxBatchErrorBytes = 1024

type batchReply struct {
	Items []task.BatchResult `json:"items"`
}

// submitTasks answers each item by itself: one that is bad, or outside the
// caller's scope, does not affect the others.
func (s *server) submitTasks(c *call) (reply, error) {
	items, err := request.Batch(c.body)
	if err != nil {
		return reply{}, err
	}
	results := make([]task.BatchResult, len(items))
	admitted := make([]task.BatchItem, 0, len(items))
	positions := make([]int, 0, len(items))
	for i, item := range items {
		if item.Problem != nil {
			results[i] = refusedItem(item.Problem)
			continue
		}
		if err := c.requireScope(item.Task.TenantID, item.Task.Namespace); err != nil {
			results[i] = s.batchResult(c, i, tasks.Submitted{Err: err})
			continue
		}
		admitted = append(admitted, item.BatchItem)
		positions = append(positions, i)
	}
	for i, submitted := range s.Tasks.SubmitBatch(c.ctx, admitted) {
		results[positions[i]] = s.batchResult(c, positions[i], submitted)
	}
	return reply{http.StatusOK, &batchReply{results}}, nil
}

func refusedItem(problem *task.Problem) task.BatchResult {
	return task.BatchResult{Status: problem.Status, Problem: clipProblem(problem)}
}

func (s *server) batchResult(c *call, index int, submitted tasks.Submitted) task.BatchResult {
	if submitted.Err != nil {
		problem := s.problemFor(c.ctx, "an item of a batch", submitted.Err)
		if problem.Pointer != "" { // The task service's pointer is relative to the submission.
			problem = problem.At("/task")
		}
		return refusedItem(problem.At("/items/" + strconv.Itoa(index)))
	}
	brief := submitted.Task
	brief.Data, brief.Checkpoint, brief.Result = nil, nil, nil
	if brief.Error != nil {
		brief.Error = &task.Failure{Code: brief.Error.Code, Message: clip(brief.Error.Message, maxBatchErrorBytes)}
	}
	return task.BatchResult{Status: submitStatus(submitted.Created), Task: &brief}
}
