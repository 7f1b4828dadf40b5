package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// startService stands for a deployment whose worker halves even numbers. Outside
// a test, client.New makes the client.
func startService() (_ *client.Client, stop func()) {
	w := worker.New()
	worker.Handle(w, "halve", "1", func(_ context.Context, job *worker.Job[uint64]) (uint64, error) {
		if job.Data%2 == 1 {
			return 0, worker.Permanent(fmt.Errorf("%d is odd", job.Data))
		}
		return job.Data / 2, nil
	})
	service, err := errandtest.Start(w)
	check(err)
	return service.Client, service.Close
}

func halve(number string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "maths", Queue: "default",
		Program: task.Program{ID: "halve", Version: "1"}, Data: json.RawMessage(number),
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	c, stop := startService()
	defer stop()
	ctx := context.Background()

	first, err := c.Submit(ctx, halve("18446744073709551614"), client.SubmitOptions{})
	check(err)
	half, err := client.Result[uint64](ctx, c, first.Task.TaskID)
	check(err)
	fmt.Println(first.Created, half)

	repeat, err := c.Submit(ctx, halve("18446744073709551614"), client.SubmitOptions{})
	check(err)
	fmt.Println(repeat.Created, repeat.Task.State)
	// Output:
	// true 9223372036854775807
	// false succeeded
}

func ExampleClient_Submit_idempotencyKey() {
	c, stop := startService()
	defer stop()
	ctx, options := context.Background(), client.SubmitOptions{IdempotencyKey: "order-7"}

	_, err := c.Submit(ctx, halve("2"), options)
	check(err)
	_, err = c.Submit(ctx, halve("4"), options)
	fmt.Println(errors.Is(err, task.ErrIdempotencyConflict))
	// Output: true
}

func ExampleResult_failure() {
	c, stop := startService()
	defer stop()
	ctx := context.Background()

	submitted, err := c.Submit(ctx, halve("7"), client.SubmitOptions{})
	check(err)
	_, err = client.Result[uint64](ctx, c, submitted.Task.TaskID)
	if failure, ok := errors.AsType[*task.Failure](err); ok {
		fmt.Println(failure.Message)
	}
	// Output: 7 is odd
}

func ExampleClient_SubmitBatch() {
	c, stop := startService()
	defer stop()

	results, err := c.SubmitBatch(context.Background(), []task.BatchItem{{Task: halve("2")}, {Task: halve("1e999")}, {Task: halve("2")}})
	check(err)
	for _, result := range results {
		fmt.Println(result.Status, result.Problem)
	}
	// Output:
	// 201 <nil>
	// 400 invalid_input at "/items/1/task/data": the number 1e999 is too large for a 64-bit float
	// 200 <nil>
}

func ExampleClient_Members() {
	c, stop := startService()
	defer stop()
	ctx := context.Background()

	submitted, err := c.SubmitFanOut(ctx, task.SubmitFanOut{TenantID: "acme", Namespace: "maths", FanOut: task.FanOut{
		Queue: "default", Program: task.Program{ID: "halve", Version: "1"}, Mode: task.AllSettled,
		Items: []json.RawMessage{[]byte("10"), []byte("20")},
	}}, client.SubmitOptions{})
	check(err)
	_, err = c.Wait(ctx, submitted.Task.TaskID)
	check(err)
	for member, err := range c.Members(ctx, submitted.Task.TaskID, client.MemberOptions{}) {
		check(err)
		fmt.Printf("%s -> %s\n", member.Data, member.Result)
	}
	// Output:
	// 10 -> 5
	// 20 -> 10
}

func ExampleClient_Retry() {
	c, stop := startService()
	defer stop()
	ctx := context.Background()

	submitted, err := c.Submit(ctx, halve("7"), client.SubmitOptions{})
	check(err)
	_, err = c.Wait(ctx, submitted.Task.TaskID)
	check(err)
	for failed, err := range c.List(ctx, client.Filter{TenantID: "acme", Namespace: "maths", State: task.Failed}) {
		check(err)
		retried, err := c.Retry(ctx, failed.TaskID, task.Retry{RunID: failed.RunID, ProgramVersion: "2"})
		check(err)
		fmt.Println(retried.State, retried.Program)
	}
	// Output: queued halve@2
}
