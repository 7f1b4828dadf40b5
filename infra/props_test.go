package infra

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

func TestWrongPropsAreRefusedByName(t *testing.T) {
	stack := newStack(t)
	queues := func(queues ...Queue) Props { return Props{Queues: queues} }
	for message, props := range map[string]Props{
		"Retention is 59m59s":                    {Retention: time.Hour - time.Second},
		"Retention is 30ns":                      {Retention: 30},
		"Retention is 87601h":                    {Retention: maxRetention + time.Hour},
		"RequestsPerSecond is -1":                {RequestsPerSecond: -1},
		"ServiceMemoryMB is 255":                 {ServiceMemoryMB: 255},
		"ServiceMemoryMB is 10241":               {ServiceMemoryMB: 10241},
		`LogRetention is "30"`:                   {LogRetention: "30"},
		`AlarmEmail: "ops"`:                      {AlarmEmail: "ops"},
		`AlarmEmail: "Ops <ops@example.com>"`:    {AlarmEmail: "Ops <ops@example.com>"},
		"Format is 3":                            {Format: 3},
		"TracePercent is 101":                    {TracePercent: 101},
		"BurstRequests is -1":                    {BurstRequests: -1},
		"AccountConcurrency is -1":               {AccountConcurrency: -1},
		"TableName and BucketName must be set":   {TableName: "kept"},
		"The number of Queues is 201":            {Queues: numberedQueues(201, 32)},
		"Queues[0].Name":                         queues(Queue{}),
		"Queues[1].Name":                         queues(Queue{Name: "a"}, Queue{Name: strings.Repeat("b", 129)}),
		`Queues[1].Name: "a" is declared twice`:  queues(Queue{Name: "a"}, Queue{Name: "a"}),
		"Queues[0].Name must be known at synth":  queues(Queue{Name: *stack.Region()}),
		"Queues[0].HeartbeatWindow is 999ms":     queues(Queue{Name: "a", HeartbeatWindow: 999 * time.Millisecond}),
		"Queues[0].HeartbeatWindow is 1h0m1s":    queues(Queue{Name: "a", HeartbeatWindow: time.Hour + time.Second}),
		"Queues[0].HeartbeatWindow is set, but ": queues(Queue{Name: "a", HeartbeatWindow: time.Minute, Untracked: true}),
	} {
		expectRefusal(t, func() { New(stack, "Errand", props) }, "errand: Props: ", message)
	}
	expectRefusal(t, func() { New(stack, "Errand", Props{Retention: 1, ServiceMemoryMB: 1}) }, "Retention", "ServiceMemoryMB")
}

func TestPropsAtTheirLimitsAreAccepted(t *testing.T) {
	stack := newStack(t)
	email := awscdk.NewCfnParameter(stack, jsii.String("Email"), nil).ValueAsString()
	for _, props := range []Props{
		{Retention: time.Hour, RequestsPerSecond: 1, ServiceMemoryMB: 256, Queues: []Queue{{Name: "a", HeartbeatWindow: time.Second}}},
		{Retention: maxRetention, ServiceMemoryMB: 10240, Queues: []Queue{{Name: strings.Repeat("a", 128), HeartbeatWindow: time.Hour}}},
		{AlarmEmail: *email},
	} {
		if err := props.withDefaults().check(); err != nil {
			t.Error(err)
		}
	}
	for _, props := range []WorkerProps{
		{Dir: exampleWorker, Timeout: 70 * time.Second, MemoryMB: 128, BatchSize: 1, MaxConcurrency: 2},
		{Dir: exampleWorker, Timeout: 15 * time.Minute, MemoryMB: 10240, BatchSize: 10, MaxConcurrency: 1000},
	} {
		if err := props.check(); err != nil {
			t.Error(err)
		}
	}
}

func TestWrongWorkersAreRefusedByName(t *testing.T) {
	stack := newStack(t)
	errand := New(stack, "Errand", Props{})
	for message, props := range map[string]WorkerProps{
		"WorkerProps.Dir is required":             {},
		"no-such-folder":                          {Dir: "no-such-folder"},
		"holds package task, not package main":    {Dir: "../shared/task"},
		"WorkerProps.Timeout is 1m9s":             {Timeout: 69 * time.Second},
		"WorkerProps.Timeout is 15m1s":            {Timeout: 901 * time.Second},
		"must be whole seconds":                   {Timeout: 90500 * time.Millisecond},
		"WorkerProps.MemoryMB is 127":             {MemoryMB: 127},
		"WorkerProps.BatchSize is 11":             {BatchSize: 11},
		"WorkerProps.MaxConcurrency is 1,":        {MaxConcurrency: 1},
		"WorkerProps.MaxConcurrency is 1001":      {MaxConcurrency: 1001},
		"WorkerProps.Environment: ERRAND_TABLE ":  {Environment: map[string]*string{"ERRAND_TABLE": jsii.String("mine")}},
		`WorkerProps.Environment: "MY-KEY" is no`: {Environment: map[string]*string{"MY-KEY": jsii.String("1")}},
		"WorkerProps.Environment: KEY is nil":     {Environment: map[string]*string{"KEY": nil}},
	} {
		expectRefusal(t, func() { errand.AddWorker("default", props) }, `errand: AddWorker("default"): `, message)
	}

	good := WorkerProps{Dir: exampleWorker}
	expectRefusal(t, func() { errand.AddWorker("images", good) }, `AddWorker("images")`, `declares ["default"]`)
	expectRefusal(t, func() { errand.GrantWorker("gpu", nil) }, `GrantWorker("gpu")`, `declares ["default"]`)
	expectRefusal(t, func() { errand.GrantWorker("default", nil) }, "role is nil")
	errand.AddWorker("default", good)
	expectRefusal(t, func() { errand.AddWorker("default", good) }, "already has a Lambda worker")
	expectRefusal(t, func() { New(stack, "Second", Props{}) }, "already holds an Errand")
}

func TestTheDefaultBurstAndConcurrencyFollowTheQuotas(t *testing.T) {
	for rate, want := range map[int]int{50: 100, 2500: 1250, 2501: 5000} {
		if got := (Props{RequestsPerSecond: rate}).withDefaults().BurstRequests; got != want {
			t.Errorf("%d requests a second have a burst of %d, want %d", rate, got, want)
		}
	}
	for _, c := range []struct{ quota, queues, want int }{{10, 1, 5}, {10, 2, 2}, {10, 4, 2}, {1000, 1, 100}, {1000, 20, 25}} {
		e := &Errand{props: Props{AccountConcurrency: c.quota}, queues: make([]*queue, c.queues)}
		if got := e.defaultConcurrency(); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestAWorkerThatDoesNotCompileIsRefusedWithTheCompilersMessage(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"go.mod": "module broken\n", "main.go": "package main\nfunc main() { missing() }\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	b := &bundler{source: source{dir: dir}, subject: "WorkerProps.Dir"}
	expectRefusal(t, func() { b.TryBundle(&dir, nil) }, "WorkerProps.Dir", "undefined: missing")
}
