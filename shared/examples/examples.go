// Package examples holds the programs that "errand dev" and the sample stack serve.
package examples

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/errand/errand/shared/worker"
)

// Register adds every example to a worker. Each program has the version "1".
func Register(w *worker.Worker) {
	worker.Handle(w, "echo", "1", echo)
	worker.Handle(w, "fail", "1", fail)
	worker.Handle(w, "sleep", "1", sleep)
	worker.Handle(w, "count", "1", count)
	worker.Handle(w, "sum-squares", "1", sumSquares)
	worker.Handle(w, squareProgram.ID, squareProgram.Version, square)
	worker.Handle(w, "word-count", "1", wordCount)
	worker.Handle(w, countFileProgram.ID, countFileProgram.Version, countFile)
	worker.Handle(w, "add-up", "1", addUp)
	registerOrder(w)
	worker.Handle(w, "win-back", "1", winBack)
	w.Process(AccountMonitor())
}

// echo returns its data.
func echo(_ context.Context, job *worker.Job[json.RawMessage]) (json.RawMessage, error) {
	return job.Data, nil
}

type failure struct {
	// Times is how many attempts fail. If it is left out, all do.
	Times     *int `json:"times"`
	Permanent bool `json:"permanent"`
}

// fail fails on purpose, and returns the number of the attempt that does not.
func fail(_ context.Context, job *worker.Job[failure]) (int, error) {
	if job.Data.Times != nil && job.Attempt > *job.Data.Times {
		return job.Attempt, nil
	}
	err := fmt.Errorf("attempt %d failed on purpose", job.Attempt)
	if job.Data.Permanent {
		err = worker.Permanent(err)
	}
	return 0, err
}

type sleeping struct {
	MS int64 `json:"ms"`
}

// sleep waits. The worker sends the heartbeats, so a long handler needs no code for them.
func sleep(ctx context.Context, job *worker.Job[sleeping]) (sleeping, error) {
	return job.Data, pause(ctx, job.Data.MS)
}

func pause(ctx context.Context, ms int64) error {
	select {
	case <-time.After(time.Duration(ms) * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type counting struct {
	To     int   `json:"to"`
	StepMS int64 `json:"step_ms"`
}

type counted struct {
	Counted     int `json:"counted"`
	ResumedFrom int `json:"resumed_from"`
}

// count saves a checkpoint after each number, so a later attempt goes on from there.
func count(ctx context.Context, job *worker.Job[counting]) (result counted, err error) {
	if _, err := job.LoadCheckpoint(&result.Counted); err != nil {
		return result, err
	}
	result.ResumedFrom = result.Counted
	for result.Counted < job.Data.To {
		if err := pause(ctx, job.Data.StepMS); err != nil {
			return result, err
		}
		result.Counted++
		if err := job.SaveCheckpoint(ctx, result.Counted); err != nil {
			return result, err
		}
	}
	return result, nil
}
