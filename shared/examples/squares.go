package examples

import (
	"context"
	"errors"
	"fmt"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

var squareProgram = task.Program{ID: "square", Version: "1"}

type squares struct {
	UpTo int32 `json:"up_to"`
}

// sumSquares is called twice: first to fan out over the numbers, and then to add up their squares.
func sumSquares(ctx context.Context, job *worker.Job[squares]) (sum int64, err error) {
	if job.FanOut == nil {
		if job.Data.UpTo < 1 || job.Data.UpTo > task.MaxFanOutItems {
			return 0, worker.Permanent(fmt.Errorf("up_to must be from 1 to %d", task.MaxFanOutItems))
		}
		numbers := make([]int32, job.Data.UpTo)
		for i := range numbers {
			numbers[i] = int32(i + 1)
		}
		return 0, worker.FanOut(squareProgram, numbers, worker.FanOutOptions{})
	}
	if job.FanOut.State != task.Succeeded {
		return 0, worker.Permanent(errors.New("a square could not be computed"))
	}
	for member, err := range worker.Members[int64](ctx, job) {
		if err != nil {
			return 0, err
		}
		sum += member.Value
	}
	return sum, nil
}

func square(_ context.Context, job *worker.Job[int32]) (int64, error) {
	return int64(job.Data) * int64(job.Data), nil
}
