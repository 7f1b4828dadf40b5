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
	// pollerVisibility only has to cover a claim, after which a poller deletes the message.
	pollerVisibility = time.Minute
	// maxReceives is generous, since a receive spends no attempt.
	maxReceives = 10
)

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

type queue struct {
	Queue
	scope       constructs.Construct
	messages    awssqs.Queue
	deadLetters awssqs.Queue
	// maxAttemptTimeout is zero until the queue has a Lambda worker.
	maxAttemptTimeout time.Duration
}

func newQueue(parent constructs.Construct, settings Queue) *queue {
	q := &queue{Queue: settings, scope: constructs.NewConstruct(parent, jsii.String(queueID(settings.Name)))}
	props := awssqs.QueueProps{
		Encryption:      awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:      jsii.Bool(true),
		RetentionPeriod: duration(messageRetention),
	}
	q.deadLetters = awssqs.NewQueue(q.scope, jsii.String("DeadLetters"), &props)
	props.VisibilityTimeout = duration(pollerVisibility)
	props.DeadLetterQueue = &awssqs.DeadLetterQueue{Queue: q.deadLetters, MaxReceiveCount: jsii.Number(maxReceives)}
	q.messages = awssqs.NewQueue(q.scope, jsii.String("Messages"), &props)
	return q
}

// queueID depends on the name alone, so that reordering queues replaces
// nothing. The hash keeps apart names that differ only in punctuation.
func queueID(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("Queue%.24s%X", notAlphanumeric.ReplaceAllString(name, ""), sum[:3])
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

func duration(d time.Duration) awscdk.Duration {
	return awscdk.Duration_Seconds(jsii.Number(d.Seconds()))
}
