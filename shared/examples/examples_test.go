package examples_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestEachProgramDoesWhatTheManualSays(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.CopyFS(".", fstest.MapFS{
		"texts/a.txt":      {Data: []byte("one two\r\nthree")},
		"texts/deep/b.txt": {Data: []byte("  four\tfive\n")},
		"texts/binary":     {Data: make([]byte, 100_000)},
		"empty":            {Mode: os.ModeDir},
	})
	if err != nil {
		t.Fatal(err)
	}
	w := worker.New()
	examples.Register(w)
	c := errandtest.New(t, w).Client
	for _, test := range []struct{ program, data, want string }{
		{"echo", `{"id":18446744073709551615}`, `{"id":18446744073709551615}`},
		{"fail", `{"times":2}`, `3`},
		{"fail", `{}`, `attempt 3 failed on purpose`},
		{"fail", `{"permanent":true}`, `attempt 1 failed on purpose`},
		{"sleep", `{"ms":0}`, `{"ms":0}`},
		{"count", `{"to":3}`, `{"counted":3,"resumed_from":0}`},
		{"add-up", `{"start":5,"steps":100}`, `5055`},
		{"sum-squares", `{"up_to":1500}`, `1126125250`},
		{"sum-squares", `{"up_to":0}`, `up_to must be from 1`},
		{"word-count", `{"dir":"./texts/"}`, `so it is not text"],"files":2,"unread":1,"words":5}`},
		{"word-count", `{"dir":"empty"}`, `{"files":0,"unread":0,"words":0}`},
		{"word-count", `{"dir":".."}`, `inside the worker's working directory`},
		{"word-count-file", `"../outside"`, `escapes`},
	} {
		submitted, err := c.Submit(t.Context(), task.SubmitTask{
			TenantID: "t", Namespace: "n", Queue: "default", Program: task.Program{ID: test.program, Version: "1"},
			Data: json.RawMessage(test.data), RetryPolicy: task.RetryPolicy{MaxAttempts: 3},
		}, client.SubmitOptions{})
		if err != nil {
			t.Fatal(err)
		}
		got, err := client.Result[json.RawMessage](t.Context(), c, submitted.Task.TaskID)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != test.want && (len(test.want) == 1 || !strings.Contains(string(got), test.want)) {
			t.Errorf("%s of %s: got %s, want %s", test.program, test.data, got, test.want)
		}
	}
}
