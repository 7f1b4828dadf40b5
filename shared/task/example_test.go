package task_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/errand/errand/shared/task"
)

func ExampleSubmitTask_CanonicalBytes() {
	submission := task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default",
		Program: task.Program{ID: "echo", Version: "1"},
		Data:    []byte(`{"total": 1e2, "invoice": 1042}`),
	}
	canonical, err := submission.CanonicalBytes()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.67s…\n", canonical)
	// Output: {"attempt_timeout_ms":300000,"data":{"invoice":1042,"total":100.0},…
}

func ExampleProblem() {
	var submission task.SubmitTask
	err := submission.Decode([]byte(`{"data": {"a": 1, "a": 2}}`))
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		fmt.Println(problem.Status, problem.Pointer, errors.Is(err, task.ErrInvalidInput))
	}
	fmt.Println(err)
	// Output:
	// 400 /data/a true
	// invalid_input at "/data/a": duplicate key "a"
}
