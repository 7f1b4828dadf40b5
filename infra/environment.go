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
	envTable     = "ERRAND_TABLE"
	envBucket    = "ERRAND_BUCKET"
	envRetention = "ERRAND_RETENTION_SECONDS"
	envSQSPrefix = "ERRAND_SQS_PREFIX"
	envQueues    = "ERRAND_QUEUES"
	envQueue     = "ERRAND_QUEUE"
)

const maxEnvironmentBytes = 4096

// The most that CloudFormation can put in place of each name.
const (
	maxTableNameBytes  = 255
	maxBucketNameBytes = 63
	maxQueueNameBytes  = 80
	maxSQSPrefixBytes  = 80
)

// environment is the variables of one function or container.
type environment struct {
	errand *Errand
	// deadLetters adds the names that the queue statistics need.
	deadLetters bool
	extra       map[string]*string
}

// queueSetting is one member of ERRAND_QUEUES.
type queueSetting struct {
	SQS          string `json:"sqs"`
	DLQ          string `json:"dlq,omitempty"`
	WindowMS     int64  `json:"window_ms"`
	MaxTimeoutMS int64  `json:"max_timeout_ms,omitempty"`
}

// namer spells a name that is known only at deployment.
type namer func(reference *string, maxBytes int) *string

func byReference(reference *string, _ int) *string { return reference }

func atLongest(_ *string, maxBytes int) *string { return jsii.String(strings.Repeat("x", maxBytes)) }

// variables leaves the queues until synth, since a worker added later limits its queue's timeouts.
func (env *environment) variables() *map[string]*string {
	variables := env.spell(byReference)
	variables[envQueues] = awscdk.Lazy_String(env, nil)
	return &variables
}

// Produce implements awscdk.IStableStringProducer.
func (env *environment) Produce() *string { return env.queues(byReference) }

// Validate implements constructs.IValidation. Lambda would refuse the function only at deployment.
func (env *environment) Validate() *[]*string {
	size := len(mustJSON(env.spell(atLongest)))
	if size <= maxEnvironmentBytes {
		return &[]*string{}
	}
	return jsii.Strings(fmt.Sprintf(
		"errand: Props.Queues and WorkerProps.Environment can take %d bytes of this function's environment, "+
			"and Lambda allows %d; declare fewer queues or variables", size, maxEnvironmentBytes))
}

func (env *environment) spell(name namer) map[string]*string {
	e := env.errand
	stack := awscdk.Stack_Of(e.scope)
	prefix := jsii.Sprintf("https://sqs.%s.%s/%s/", *stack.Region(), *stack.UrlSuffix(), *stack.Account())
	variables := map[string]*string{
		envTable:     name(e.Table.TableName(), maxTableNameBytes),
		envBucket:    name(e.Bucket.BucketName(), maxBucketNameBytes),
		envRetention: jsii.String(strconv.FormatInt(int64(e.props.Retention/time.Second), 10)),
		envSQSPrefix: name(prefix, maxSQSPrefixBytes),
		envQueues:    env.queues(name),
	}
	maps.Copy(variables, env.extra)
	return variables
}

func (env *environment) queues(name namer) *string {
	settings := map[string]queueSetting{}
	for _, q := range env.errand.queues {
		setting := queueSetting{
			SQS:          *name(q.messages.QueueName(), maxQueueNameBytes),
			WindowMS:     q.HeartbeatWindow.Milliseconds(),
			MaxTimeoutMS: q.maxAttemptTimeout.Milliseconds(),
		}
		if env.deadLetters {
			setting.DLQ = *name(q.deadLetters.QueueName(), maxQueueNameBytes)
		}
		settings[q.Name] = setting
	}
	return jsii.String(mustJSON(settings))
}

func mustJSON[T any](values map[string]T) string {
	text, err := json.Marshal(values)
	must("environment", err)
	return string(text)
}
