package infra

import (
	"cmp"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

const (
	// builtInTimeout allows the default attempt timeout.
	builtInTimeout = 5*time.Minute + workerReserve
	// maxBuiltInConcurrency keeps a burst of ticks, such as midnight's, within what the partitions of the table's indexes can take.
	maxBuiltInConcurrency = 20
)

// addBuiltInQueue makes the queue of Errand's own work, such as the ticks of schedules. Format 1 has no such work.
func (e *Errand) addBuiltInQueue() {
	if e.props.Format > 1 {
		e.builtIn = newQueueIn(constructs.NewConstruct(e.scope, jsii.String("BuiltInQueue")), Queue{Name: "(built-in)"}, "")
	}
}

// addBuiltInWorker makes the function that serves the built-in queue, if there is one.
func (e *Errand) addBuiltInWorker(errand source) {
	if e.builtIn == nil {
		return
	}
	function := e.newFunction(e.scope, "BuiltIn", &environment{errand: e, extra: e.props.Hooks.variables()}, &awslambda.FunctionProps{
		Description: jsii.String("Errand's built-in worker: starts scheduled tasks, delivers hooks' events, and runs Errand's own programs"),
		Code:        errand.code("the built-in function", "functions/builtin"),
		MemorySize:  jsii.Number(defaultWorkerMemoryMB),
		Timeout:     duration(builtInTimeout),
		Vpc:         e.props.Hooks.VPC,
		// Each tick sends the message of the next one to the queue that feeds the function.
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	})
	e.grantWorker(function.Role(), e.builtIn)
	e.grantIndexes(function.Role(), listIndexes...) // A bulk operation lists tasks.
	e.props.Hooks.grant(function.Role())

	quota := cmp.Or(e.props.AccountConcurrency, smallestConcurrency)
	concurrency := min(max(quota/10, minMaxConcurrency), maxBuiltInConcurrency)
	e.builtIn.connect(function, WorkerProps{Timeout: builtInTimeout, BatchSize: maxBatchSize, MaxConcurrency: concurrency})
}
