package infra

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

const (
	// nestedStacks is enough for 200 queues, each with a worker, to keep well under 500 resources and 1 MB in each stack.
	nestedStacks = 16
	// documentExtension ends the document's key. It lets a role read the document and none of the account's other assets.
	documentExtension = ".errand"
)

// countFirstQueues returns how many of the queues, from the start, live in the user's own stack and are listed in the environment.
// Never change the numbers: moving a queue to another stack replaces it. They admit every list that the first release did.
func countFirstQueues(queues []Queue) int {
	const budgetBytes, bytesEach = 3600, 203
	size := 0
	for i, q := range queues {
		if size += bytesEach + len(mustJSON(mustJSON(q.Name))); size > budgetBytes {
			return i
		}
	}
	return len(queues)
}

// moreQueues holds the queues after the first dozen or so, which would outgrow a function's 4 KB of environment,
// a role's 10 KB of policy and a stack's 500 resources. Their settings are in a document in the CDK's bucket of
// assets, their SQS names share a prefix that one wildcard covers, and their resources are in nested stacks.
type moreQueues struct {
	errand *Errand
	prefix string
	stacks map[byte]awscdk.NestedStack
	// bucket and key locate the document.
	bucket, key *string
	document    awss3assets.Asset
}

func (e *Errand) newMoreQueues() *moreQueues {
	m := &moreQueues{errand: e, prefix: "errand-" + e.stackUUID() + "-", stacks: map[byte]awscdk.NestedStack{}}
	m.bucket = atSynth(func() *string { return m.document.S3BucketName() })
	m.key = atSynth(func() *string { return m.document.S3ObjectKey() })
	awscdk.Aspects_Of(constructs.NewConstruct(e.scope, jsii.String("MoreQueues"))).Add(m, nil)
	return m
}

// add makes a queue in the nested stack that its name selects, so that other queues can come and go without moving it.
func (m *moreQueues) add(settings Queue) *queue {
	number := sha256.Sum256([]byte(settings.Name))[0] % nestedStacks
	if m.stacks[number] == nil {
		m.stacks[number] = awscdk.NewNestedStack(m.errand.scope, jsii.Sprintf("Queues%d", number), nil)
	}
	return newQueue(m.stacks[number], settings, m.prefix+shortName(settings.Name))
}

// Visit implements awscdk.IAspect. It writes the document at synth, because a worker that is added later limits its queue's timeouts.
func (m *moreQueues) Visit(constructs.IConstruct) {
	if m.document != nil {
		return
	}
	settings := map[string]queueSetting{}
	for _, q := range m.errand.queues[len(m.errand.firstQueues()):] {
		settings[q.Name] = q.setting(shortName(q.Name), shortName(q.Name))
	}
	dir, err := os.MkdirTemp("", "errand-queues-")
	must("Props.Queues", err)
	defer os.RemoveAll(dir) // The asset copies the file at once.
	path := filepath.Join(dir, "queues"+documentExtension)
	must("Props.Queues", os.WriteFile(path, []byte(mustJSON(settings)), 0o600))
	m.document = awss3assets.NewAsset(m.errand.scope, jsii.String("QueueSettings"), &awss3assets.AssetProps{Path: &path})
}

// grantDocument lets a role read every version of the document, since a worker may still start with the previous one during a deployment.
func (m *moreQueues) grantDocument(role awsiam.IRole) {
	allow(role, *jsii.Strings(fmt.Sprintf("arn:%s:s3:::%s/*%s", *m.errand.stack.Partition(), *m.bucket, documentExtension)), "s3:GetObject")
	suppress(role, "IAM5", "The wildcards cover only this deployment's queues and the documents that describe them.",
		`^Resource::arn:.*:s3:::.*\/\*\`+documentExtension+`$`, `^Resource::arn:.*:sqs:.*:errand-.*-\*$`)
}

// arn matches the SQS queues of all these queues.
func (m *moreQueues) arn() *string {
	return m.errand.stack.FormatArn(&awscdk.ArnComponents{Service: jsii.String("sqs"), Resource: jsii.String(m.prefix + "*")})
}
