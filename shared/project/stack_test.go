package project_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/project"
)

func TestQueuesKeepTheFilesOrderAndWorkersMayComeFirst(t *testing.T) {
	file, err := project.Read([]byte("\ufeff" + `{
		"workers": {
			"z": {"runtime": "python3.14", "main": "app/main.py", "environment": {"MODE": "live"}, "timeout_ms": 70000, "batch_size": 1},
			"a": {"runtime": "external", "dir": "../video", "command": "./run"}},` + "\r\n" + `
		"queues": {"z": {"heartbeat_window_ms": 1000, "priorities": true}, "a": {"untracked": true}}}`))
	if err != nil {
		t.Fatal(err)
	}
	queues := []project.Queue{{Name: "z", HeartbeatWindow: time.Second, Priorities: true}, {Name: "a", Untracked: true}}
	workers := []project.Worker{
		{
			Queue: "z", Runtime: "python3.14", Dir: ".", Main: "app/main.py",
			Environment: map[string]string{"MODE": "live"}, Timeout: 70 * time.Second, BatchSize: 1,
		},
		{Queue: "a", Runtime: project.RuntimeExternal, Dir: "../video", Command: "./run"},
	}
	if !reflect.DeepEqual(file.Queues, queues) || !reflect.DeepEqual(file.Workers, workers) {
		t.Errorf("got %+v and %+v", file.Queues, file.Workers)
	}
}

func TestAWrongQueueOrWorkerIsRefusedAtItsPlace(t *testing.T) {
	worker := func(fields string) string { return `{"workers":{"default":{` + fields + `}}}` }
	for text, want := range map[string]string{
		`{"queues":{"a":{"heartbeat_window_ms":999}}}`:                   `"/queues/a/heartbeat_window_ms": heartbeat_window_ms must be from 1`,
		`{"queues":{"a":{"heartbeat_window_ms":1000,"untracked":true}}}`: `"/queues/a": an untracked queue`,
		`{"queues":{"a":{},"a":{}}}`:                                     "duplicate",
		`{"queues":{"a":{}},"workers":{"default":{"runtime":"go"}}}`:     `"default" is not in "queues"`,

		worker(``):                        `"/workers/default/runtime": runtime is required`,
		worker(`"runtime":"Python"`):      `like "python3.14"`,
		worker(`"runtime":"python3.9"`):   "Python 3.11",
		worker(`"runtime":"nodejs24.x"`):  `"/workers/default/main": main is required`,
		worker(`"main":"../main.py"`):     "inside the worker's dir",
		worker(`"timeout_ms":70500`):      "whole seconds",
		worker(`"runtime":"go","cpus":2`): `unknown field "cpus"`,

		worker(`"runtime":"external","memory_mb":128`): "only for a worker on Lambda",
		worker(`"environment":{"ERRAND_TABLE":"x"}`):   `"/workers/default/environment/ERRAND_TABLE"`,
	} {
		if _, err := project.Read([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
