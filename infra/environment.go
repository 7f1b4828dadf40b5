package infra

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

// Users' workers outlive an upgrade of the service, so these names never change.
const (
	envTable        = "ERRAND_TABLE"
	envBucket       = "ERRAND_BUCKET"
	envRetention    = "ERRAND_RETENTION_SECONDS"
	envSQSPrefix    = "ERRAND_SQS_PREFIX"
	envQueues       = "ERRAND_QUEUES"
	envQueue        = "ERRAND_QUEUE"
	envFormat       = "ERRAND_FORMAT"
	envTracePercent = "ERRAND_TRACE_PERCENT"
	envMoreQueues   = "ERRAND_MORE_QUEUES"
	envMorePrefix   = "ERRAND_MORE_QUEUES_PREFIX"
	envBuiltIn      = "ERRAND_BUILT_IN_SQS"
)

const maxEnvironmentBytes = 4096

// The greatest length of each name that is known only at deployment.
const (
	maxTableNameBytes  = 255
	maxBucketNameBytes = 63
	maxQueueNameBytes  = 80
	maxSQSPrefixBytes  = 80
	maxDocumentBytes   = maxBucketNameBytes + 80
	maxMorePrefixBytes = 44
)

// environment is the variables of one function or container.
type environment struct {
	errand *Errand
	extra  map[string]*string
}

// queueSetting describes one queue, in ERRAND_QUEUES or in the document of further queues.
type queueSetting struct {
	SQS          string `json:"sqs"`
	WindowMS     int64  `json:"window_ms"`
	MaxTimeoutMS int64  `json:"max_timeout_ms,omitempty"`
	PrioritySQS  string `json:"priority_sqs,omitempty"`
}

// nameFunc gives the text for a name that is known only at deployment. byReference gives
// CloudFormation's reference to it, and atLongest a placeholder for measuring the environment.
type nameFunc func(reference *string, maxBytes int) *string

func byReference(reference *string, _ int) *string { return reference }

func atLongest(_ *string, maxBytes int) *string { return jsii.String(strings.Repeat("x", maxBytes)) }

// Validate implements constructs.IValidation. It reports at synth an environment that Lambda would refuse at deployment.
func (env *environment) Validate() *[]*string {
	size := len(mustJSON(env.variables(atLongest, env.errand.queuesJSON(atLongest))))
	if size <= maxEnvironmentBytes {
		return &[]*string{}
	}
	return jsii.Strings(fmt.Sprintf(
		"errand: Props.Queues and WorkerProps.Environment can take %d bytes of this function's environment, "+
			"and Lambda allows %d; declare fewer variables, or give them shorter values", size, maxEnvironmentBytes))
}

// references returns the variables for the template. ERRAND_QUEUES is computed
// at synth, because a worker that is added later limits its queue's timeouts.
func (env *environment) references() *map[string]*string {
	return new(env.variables(byReference, atSynth(func() *string { return env.errand.queuesJSON(byReference) })))
}

func (env *environment) variables(name nameFunc, queues *string) map[string]*string {
	e := env.errand
	prefix := jsii.Sprintf("https://sqs.%s.%s/%s/", *e.stack.Region(), *e.stack.UrlSuffix(), *e.stack.Account())
	variables := map[string]*string{
		envTable:     name(e.Table.TableName(), maxTableNameBytes),
		envBucket:    name(e.Bucket.BucketName(), maxBucketNameBytes),
		envRetention: jsii.String(strconv.FormatInt(int64(e.props.Retention/time.Second), 10)),
		envSQSPrefix: name(prefix, maxSQSPrefixBytes),
		envQueues:    queues,
	}
	if e.props.Format > 1 {
		variables[envFormat] = jsii.String(strconv.Itoa(e.props.Format))
	}
	if e.builtIn != nil {
		variables[envBuiltIn] = name(e.builtIn.messages.QueueName(), maxQueueNameBytes)
	}
	if e.more != nil {
		variables[envMoreQueues] = name(jsii.String(*e.more.bucket+"/"+*e.more.key), maxDocumentBytes)
		variables[envMorePrefix] = name(&e.more.prefix, maxMorePrefixBytes)
	}
	maps.Copy(variables, env.extra)
	return variables
}

// queuesJSON returns the value of ERRAND_QUEUES.
func (e *Errand) queuesJSON(name nameFunc) *string {
	settings := map[string]queueSetting{}
	for _, q := range e.firstQueues() {
		settings[q.Name] = q.setting(*name(q.messages.QueueName(), maxQueueNameBytes), *name(&q.prioritySQS, maxPrioritySQSBytes))
	}
	return jsii.String(mustJSON(settings))
}

func (q *queue) setting(sqsName, prioritySQS string) queueSetting {
	setting := queueSetting{SQS: sqsName, WindowMS: q.HeartbeatWindow.Milliseconds(), MaxTimeoutMS: q.maxAttemptTimeout.Milliseconds()}
	if q.Priorities {
		setting.PrioritySQS = prioritySQS
	}
	return setting
}

// atSynth returns a string whose value is computed when the template is written.
func atSynth(compute func() *string) *string { return awscdk.Lazy_String(&producer{compute}, nil) }

type producer struct{ compute func() *string }

// Produce implements awscdk.IStableStringProducer.
func (p *producer) Produce() *string { return p.compute() }

func mustJSON[T any](value T) string {
	text, err := json.Marshal(value)
	must("environment", err)
	return string(text)
}
