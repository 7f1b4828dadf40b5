// Command worker serves the program echo over HTTP, as the Python and TypeScript workers beside it do.
package main

import (
	"context"

	"github.com/errand/errand/shared/worker"
)

func main() {
	w := worker.New()
	worker.Handle(w, "echo", "1", func(_ context.Context, job *worker.Job[map[string]int]) (map[string]int, error) { return job.Data, nil })
	w.Start()
}
