package examples

import (
	"context"
	"fmt"

	"github.com/errand/errand/shared/worker"
)

type adding struct {
	Start int64 `json:"start"`
	Steps int   `json:"steps"`
}

// addUp adds the numbers from 1 to Steps to Start, each in a step of its own.
func addUp(ctx context.Context, job *worker.Job[adding]) (sum int64, err error) {
	sum = job.Data.Start
	for n := 1; n <= job.Data.Steps && err == nil; n++ {
		sum, err = worker.Step(ctx, job, fmt.Sprint("add ", n), func(context.Context, string) (int64, error) { return sum + int64(n), nil })
	}
	return sum, err
}
