package infra

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

const (
	messageRetention = 14 * day
	// pollerVisibility is how long SQS hides a message that a container received: enough to claim the work and delete the message.
	pollerVisibility = time.Minute
	// maxReceives is how often a message may come back before it is a dead letter. A receive spends none of a task's attempts.
	maxReceives = 10
)

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

type queue struct {
	Queue
	scope       constructs.Construct
	messages    awssqs.Queue
	deadLetters awssqs.Queue
	// priorities is empty unless the queue has Priorities. prioritySQS is the start of their SQS names.
	priorities  []level
	prioritySQS string
	// maxAttemptTimeout is zero until the queue has a Lambda worker.
	maxAttemptTimeout time.Duration
}

func (e *Errand) addQueues() {
	first := countFirstQueues(e.props.Queues)
	if first < len(e.props.Queues) {
		e.more = e.newMoreQueues()
	}
	for i, settings := range e.props.Queues {
		if i < first {
			e.queues = append(e.queues, newQueue(e.scope, settings, ""))
		} else {
			e.queues = append(e.queues, e.more.add(settings))
		}
		e.addPriorities(e.queues[i])
	}
}

// firstQueues returns the queues that are listed in the environment. The rest belong to moreQueues.
func (e *Errand) firstQueues() []*queue { return e.queues[:countFirstQueues(e.props.Queues)] }

// newQueue makes the two SQS queues of a queue. Without sqsName, CloudFormation names them.
func newQueue(parent constructs.Construct, settings Queue, sqsName string) *queue {
	return newQueueIn(constructs.NewConstruct(parent, jsii.String("Queue"+shortName(settings.Name))), settings, sqsName)
}

func newQueueIn(scope constructs.Construct, settings Queue, sqsName string) *queue {
	q := &queue{Queue: settings, scope: scope}
	props := commonQueueProps()
	if sqsName != "" {
		props.QueueName = jsii.String(sqsName + "-dlq")
	}
	q.deadLetters = awssqs.NewQueue(q.scope, jsii.String("DeadLetters"), &props)
	q.messages = q.newMessages("Messages", sqsName)
	return q
}

func commonQueueProps() awssqs.QueueProps {
	return awssqs.QueueProps{
		Encryption:      awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:      jsii.Bool(true),
		RetentionPeriod: duration(messageRetention),
	}
}

func (q *queue) newMessages(id, sqsName string) awssqs.Queue {
	props := commonQueueProps()
	props.QueueName, props.VisibilityTimeout = optional(sqsName), duration(pollerVisibility)
	props.DeadLetterQueue = &awssqs.DeadLetterQueue{Queue: q.deadLetters, MaxReceiveCount: jsii.Number(maxReceives)}
	return awssqs.NewQueue(q.scope, &id, &props)
}

// shortName turns a queue's name into at most 30 letters and digits, for logical ids and SQS names.
// The hash keeps apart names that differ only in punctuation or near their ends.
func shortName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.24s%X", notAlphanumeric.ReplaceAllString(name, ""), sum[:3])
}

func (e *Errand) queue(name string) (*queue, error) {
	var declared []string
	for _, q := range e.queues {
		if q.Name == name {
			return q, nil
		}
		declared = append(declared, q.Name)
	}
	return nil, fmt.Errorf("the queue is not in Props.Queues, which declares %q", declared)
}

// optional returns nil for "", which is how the CDK takes a prop that is left out.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func duration(d time.Duration) awscdk.Duration {
	return awscdk.Duration_Seconds(jsii.Number(d.Seconds()))
}
