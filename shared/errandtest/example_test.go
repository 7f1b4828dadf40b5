package errandtest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// In a test, errandtest.New(t, w) replaces Start and Close.
func Example() {
	w := worker.New()
	worker.Handle(w, "remind", "1", func(_ context.Context, job *worker.Job[string]) (string, error) {
		return "reminded " + job.Data, nil
	})
	service, err := errandtest.Start(w)
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()

	const week = 7 * 24 * time.Hour
	ctx := context.Background()
	submitted, err := service.Client.Submit(ctx, task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default",
		Program: task.Program{ID: "remind", Version: "1"}, Data: json.RawMessage(`"accounts"`),
	}, client.SubmitOptions{RunAt: service.Now().Add(week)})
	fmt.Println(submitted.Task.WaitReason, err)

	service.Advance(week)
	fmt.Println(client.Result[string](ctx, service.Client, submitted.Task.TaskID))
	// Output:
	// run_at <nil>
	// reminded accounts <nil>
}
