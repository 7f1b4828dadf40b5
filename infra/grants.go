package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// tokenPartitions matches the partition keys of token records.
const tokenPartitions = "token*"

func (e *Errand) grantAPI(role awsiam.IRole) {
	e.grantTasks(role)
	e.grantIndexes(role, listIndexes...)
	grantReceive(role, e.queueARNs()...)
	for _, q := range e.firstQueues() {
		allow(role, []*string{q.deadLetters.QueueArn()}, "sqs:GetQueueAttributes")
	}
}

func (e *Errand) grantSweeper(role awsiam.IRole) {
	e.grantTasks(role)
	e.grantIndexes(role, indexDue, "all-failed") // The second lists the halted pipelines.
	allow(role, []*string{e.Table.TableArn()}, "dynamodb:DeleteItem")
	e.denyTokens(role)
	e.denyRecords(role, secretPartitions)
}

func (e *Errand) grantWorker(role awsiam.IRole, q *queue) {
	e.grantTasks(role)
	grantReceive(role, q.arns()...)
	e.denyTokens(role)
	if q != e.builtIn { // Only the built-in function signs hooks' requests.
		e.denyRecords(role, secretPartitions)
	}
}

// grantTasks allows what every part does: read and write records and payloads, and send messages to any queue.
func (e *Errand) grantTasks(role awsiam.IRole) {
	allow(role, []*string{e.Table.TableArn()}, "dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:PutItem")
	// Whoever saves a large checkpoint deletes the one before it. The bucket is versioned, so a deletion can be undone.
	allow(role, []*string{e.Bucket.ArnForObjects(jsii.String("*"))}, "s3:GetObject", "s3:PutObject", "s3:DeleteObject")
	// Without this, S3 reports a missing object as access denied.
	allow(role, []*string{e.Bucket.BucketArn()}, "s3:ListBucket")
	allow(role, e.queueARNs(), "sqs:SendMessage")
	if e.builtIn != nil {
		allow(role, []*string{e.builtIn.messages.QueueArn()}, "sqs:SendMessage")
	}
	e.grantLimits(role)
	if e.more != nil {
		e.more.grantDocument(role)
	}
	// The role may be a user's, so the pattern must not cover their own buckets.
	bucket := notAlphanumeric.ReplaceAllString(*e.scope.Node().Id(), "") + "Bucket"
	suppress(role, "IAM5", "Payloads are keyed by task, and the bucket holds nothing else.", `^Resource::.*`+bucket+`.*\/\*$`)
}

func (e *Errand) grantIndexes(role awsiam.IRole, names ...string) {
	var arns []*string
	for _, name := range names {
		arns = append(arns, jsii.String(*e.Table.TableArn()+"/index/"+name))
	}
	allow(role, arns, "dynamodb:Query")
}

// queueARNs covers the messages of every queue.
func (e *Errand) queueARNs() (arns []*string) {
	for _, q := range e.firstQueues() {
		arns = append(arns, q.arns()...)
	}
	if e.more != nil {
		arns = append(arns, e.more.arn())
	}
	return arns
}

func grantReceive(role awsiam.IRole, queues ...*string) {
	allow(role, queues, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
}

// denyTokens forbids a role to read or write token records, so that a handler's code cannot make itself an admin.
func (e *Errand) denyTokens(role awsiam.IRole) { e.denyRecords(role, tokenPartitions) }

// denyRecords forbids a role to read or write the records whose partition keys match a pattern.
func (e *Errand) denyRecords(role awsiam.IRole, partitions string) {
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Effect:    awsiam.Effect_DENY,
		Actions:   jsii.Strings("dynamodb:*"),
		Resources: &[]*string{e.Table.TableArn()},
		Conditions: &map[string]any{
			"ForAnyValue:StringLike": map[string]string{"dynamodb:LeadingKeys": partitions},
		},
	}))
}

// grantNetworkInterfaces is AWS's policy for a function in a VPC, without its permission to write to any log.
func grantNetworkInterfaces(role awsiam.IRole) {
	allow(role, *jsii.Strings("*"), "ec2:CreateNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
		"ec2:DeleteNetworkInterface", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses")
	suppress(role, "IAM5", "Lambda needs these actions on every resource to join a VPC.", `^Resource::\*$`)
}

func suppressTracing(role awsiam.IRole) {
	suppress(role, "IAM5", "X-Ray's write actions take no resource.", `^Resource::\*$`)
}

func allow(role awsiam.IRole, resources []*string, actions ...string) {
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions:   jsii.Strings(actions...),
		Resources: &resources,
	}))
}
