package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"
)

const (
	// maxPrioritySQSBytes is the greatest length of queue.prioritySQS.
	maxPrioritySQSBytes = maxMorePrefixBytes + 30
	// lowShare divides a worker's MaxConcurrency to give that of its low priority.
	lowShare = 4
)

// level is one of a queue's SQS queues.
type level struct {
	// id ends the ids of its resources. It is empty for the normal priority.
	id       string
	messages awssqs.Queue
}

// addPriorities gives a queue that asks for them two more SQS queues, which share its dead letters. Their names have one start,
// so that the environment need hold only that.
func (e *Errand) addPriorities(q *queue) {
	if !q.Priorities {
		return
	}
	q.prioritySQS = "errand-" + e.stackUUID() + "-" + shortName(q.Name)
	for _, priority := range []struct{ id, suffix string }{{"High", "-high"}, {"Low", "-low"}} {
		q.priorities = append(q.priorities, level{priority.id, q.newMessages("Messages"+priority.id, q.prioritySQS+priority.suffix)})
	}
}

// levels returns all the SQS queues that hold the queue's messages.
func (q *queue) levels() []level { return append([]level{{"", q.messages}}, q.priorities...) }

func (q *queue) arns() (arns []*string) {
	for _, l := range q.levels() {
		arns = append(arns, l.messages.QueueArn())
	}
	return arns
}

// concurrency returns how many invocations the level may have at once. Lambda polls each SQS queue
// by itself, so high work never waits behind other work, and low work is slowed by its smaller share.
func (l level) concurrency(props WorkerProps) int {
	if l.id == "Low" {
		return max(props.MaxConcurrency/lowShare, minMaxConcurrency)
	}
	return props.MaxConcurrency
}

// grantLimits lets a role delete the records with which limits keep track of waiting tasks.
func (e *Errand) grantLimits(role awsiam.IRole) {
	if e.props.Format < 2 {
		return
	}
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions:   jsii.Strings("dynamodb:DeleteItem"),
		Resources: &[]*string{e.Table.TableArn()},
		Conditions: &map[string]any{
			"ForAnyValue:StringLike": map[string][]string{"dynamodb:LeadingKeys": {"waiters#*", "review#*"}},
		},
	}))
}
