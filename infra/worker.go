package infra

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"
)

const (
	// workerReserve is what a Lambda worker keeps of its timeout to claim and settle.
	workerReserve    = 10 * time.Second
	minWorkerTimeout = time.Minute + workerReserve
	maxWorkerTimeout = 15 * time.Minute
	// visibilityMargin is how long a message stays hidden after the function's timeout. It is small, because
	// a message that comes back early is harmless, while one that comes back late delays its task.
	visibilityMargin = 30 * time.Second

	defaultWorkerMemoryMB = 256
	minWorkerMemoryMB     = 128
	maxDefaultConcurrency = 100
	minMaxConcurrency     = 2
	maxMaxConcurrency     = 1000
	maxBatchSize          = 10
)

var variableName = regexp.MustCompile(`^[A-Za-z]\w+$`)

// WorkerProps configures a Lambda worker. Only Dir is required.
type WorkerProps struct {
	// Dir is the folder of the worker's code, which in Go is its main package. It
	// is absolute, or from the folder in which the CDK app runs.
	Dir string
	// Runtime is empty for Go. For Python or Node it names Lambda's runtime, such as "python3.14" or "nodejs24.x". Dir is
	// then deployed without its hidden files, and with what its requirements.txt or package.json lists, for linux/arm64.
	Runtime string
	// Main is the file in Dir that starts a Python or Node worker, such as "main.py". It is required with Runtime.
	Main string
	// Build is a shell command that is run in Dir before a Python or Node worker is packed, such as "npm ci && npx tsc".
	Build string
	// Timeout is the function's, in whole seconds from 70 s to the default, 15
	// minutes. The queue refuses an attempt timeout above this less 10 s, so
	// below 310 s it refuses the default one.
	Timeout time.Duration
	// MemoryMB is shared by the attempts of one batch: 128 to 10,240. Default 256.
	MemoryMB int
	// BatchSize is how many attempts one invocation may run at once: 1 to the
	// default, 10. A handler that crashes the process loses them all.
	BatchSize int
	// MaxConcurrency caps the invocations at once: 2 to 1,000. Default: half of Props.AccountConcurrency,
	// divided by the number of queues, from 2 to 100.
	MaxConcurrency int
	// Environment is for the handlers. Names that start with ERRAND_ are taken.
	Environment map[string]*string
	// VPC puts the function in private subnets, which need a way to DynamoDB, S3 and SQS.
	VPC awsec2.IVpc
}

// AddWorker makes a Go, Python or Node worker into the Lambda function that serves a queue.
// Grant the function whatever its handlers need.
func (e *Errand) AddWorker(queue string, props WorkerProps) awslambda.Function {
	subject := fmt.Sprintf("AddWorker(%q)", queue)
	q, err := e.queue(queue)
	must(subject, err)
	if q.maxAttemptTimeout != 0 {
		must(subject, errors.New("the queue already has a Lambda worker"))
	}
	if props.MaxConcurrency == 0 {
		props.MaxConcurrency = e.defaultConcurrency()
	}
	props = props.withDefaults()
	must(subject, props.check())
	for _, l := range q.levels() {
		e.workerConcurrency += l.concurrency(props)
	}
	if quota := e.props.AccountConcurrency; quota > 0 && e.workerConcurrency >= quota {
		e.warn("starved", fmt.Sprintf("The workers may take all %d of the account's concurrent Lambda executions, "+
			"and leave none for the API and the sweeper. Lower their MaxConcurrency, or raise the quota.", quota))
	}
	dir, err := filepath.Abs(props.Dir)
	must(subject, err)

	env := e.workerEnvironment(q)
	maps.Copy(env.extra, props.Environment)
	functionProps := &awslambda.FunctionProps{
		Description: jsii.String("Errand worker for the queue " + queue),
		MemorySize:  jsii.Number(props.MemoryMB),
		Timeout:     duration(props.Timeout),
		Tracing:     e.tracing(),
		Vpc:         props.VPC,
		// Retries, snoozes and fan-outs send to the queue that feeds the
		// function, and Lambda would cut such a chain at its 16th hop.
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	}
	if props.Runtime == "" {
		functionProps.Code = source{dir: dir}.code(subject+": WorkerProps.Dir", ".")
	} else {
		e.useManagedRuntime(subject, functionProps, env, dir, props)
	}
	function := e.newFunction(q.scope, "Worker", env, functionProps)
	if props.Runtime != "" {
		suppress(function, "L1", "The worker's authors choose the version of their language.")
	}
	e.grantWorker(function.Role(), q)
	if props.VPC != nil {
		grantNetworkInterfaces(function.Role())
	}
	q.connect(function, props)
	return function
}

// GrantWorker lets the role of a container or a machine serve a queue, and
// returns the environment that its worker needs.
func (e *Errand) GrantWorker(queue string, role awsiam.IRole) *map[string]*string {
	subject := fmt.Sprintf("GrantWorker(%q)", queue)
	q, err := e.queue(queue)
	must(subject, err)
	if role == nil {
		must(subject, errors.New("role is nil"))
	}
	e.grantWorker(role, q)
	if !e.props.NoTracing {
		allow(role, *jsii.Strings("*"), "xray:PutTraceSegments", "xray:PutTelemetryRecords")
		suppressTracing(role)
	}
	return e.workerEnvironment(q).references()
}

// defaultConcurrency leaves half of the account's concurrency to the api function, the sweeper and the account's other functions.
func (e *Errand) defaultConcurrency() int {
	quota := cmp.Or(e.props.AccountConcurrency, smallestConcurrency)
	share := min(max(quota/2/len(e.queues), minMaxConcurrency), maxDefaultConcurrency)
	if e.props.AccountConcurrency == 0 {
		e.warn("concurrency", fmt.Sprintf("Props.AccountConcurrency is not set, so a worker with no MaxConcurrency runs at most %d "+
			"invocations at once. Set it to the account's Lambda quota, which `aws lambda get-account-settings` shows.", share))
	}
	return share
}

func (e *Errand) workerEnvironment(q *queue) *environment {
	return &environment{errand: e, extra: map[string]*string{envQueue: &q.Name}}
}

// connect makes the queue invoke the function. It sets no batch window, which could delay a task by 20 s. It caps
// concurrency on the event source, because a cap on the function would turn healthy messages into dead letters.
func (q *queue) connect(function awslambda.Function, props WorkerProps) {
	q.maxAttemptTimeout = props.Timeout - workerReserve
	for _, l := range q.levels() {
		l.messages.Node().DefaultChild().(awssqs.CfnQueue).SetVisibilityTimeout(jsii.Number((props.Timeout + visibilityMargin).Seconds()))
		function.AddEventSourceMapping(jsii.String("Feed"+l.id), &awslambda.EventSourceMappingOptions{
			EventSourceArn:          l.messages.QueueArn(),
			BatchSize:               jsii.Number(props.BatchSize),
			MaxConcurrency:          jsii.Number(l.concurrency(props)),
			ReportBatchItemFailures: jsii.Bool(true),
		})
	}
}

func (p WorkerProps) withDefaults() WorkerProps {
	p.Timeout = cmp.Or(p.Timeout, maxWorkerTimeout)
	p.MemoryMB = cmp.Or(p.MemoryMB, defaultWorkerMemoryMB)
	p.BatchSize = cmp.Or(p.BatchSize, maxBatchSize)
	return p
}

func (p WorkerProps) check() error {
	problems := []error{
		within("WorkerProps.Timeout", p.Timeout, minWorkerTimeout, maxWorkerTimeout),
		within("WorkerProps.MemoryMB", p.MemoryMB, minWorkerMemoryMB, maxMemoryMB),
		within("WorkerProps.BatchSize", p.BatchSize, 1, maxBatchSize),
		within("WorkerProps.MaxConcurrency", p.MaxConcurrency, minMaxConcurrency, maxMaxConcurrency),
	}
	if p.Timeout%time.Second != 0 {
		problems = append(problems, fmt.Errorf("WorkerProps.Timeout is %v, and must be whole seconds", p.Timeout))
	}
	problems = append(problems, p.checkCode())
	for _, name := range slices.Sorted(maps.Keys(p.Environment)) {
		if err := checkVariable(name, p.Environment[name]); err != nil {
			problems = append(problems, fmt.Errorf("WorkerProps.Environment: %w", err))
		}
	}
	return errors.Join(problems...)
}

func checkVariable(name string, value *string) error {
	switch {
	case !variableName.MatchString(name):
		return fmt.Errorf("%q is not a name that Lambda takes: a letter, then letters, digits and underscores", name)
	case strings.HasPrefix(name, "ERRAND_"):
		return fmt.Errorf("%s starts with ERRAND_, which is reserved", name)
	case value == nil:
		return fmt.Errorf("%s is nil", name)
	default:
		return nil
	}
}
