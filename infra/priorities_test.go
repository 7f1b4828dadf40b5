package infra

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func TestAQueueWithPrioritiesFeedsItsWorkerFromThreeSQSQueues(t *testing.T) {
	stack := newStack(t)
	queues := []Queue{{Name: "mail", Priorities: true}, {Name: "plain"}}
	errand := New(stack, "Errand", Props{Format: 2, AccountConcurrency: 1000, Queues: queues})
	errand.AddWorker("mail", WorkerProps{Dir: exampleWorker, MaxConcurrency: 40})
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	tp := synthesise(t, stack)
	if got := findings(stack); len(got) > 0 {
		t.Errorf("the findings are %q", got)
	}
	scope := "ErrandQueue" + shortName("mail")
	policy := tp.find(t, "AWS::IAM::Policy", scope).property("PolicyDocument")
	for level, concurrency := range map[string]string{"High": "40", "Low": "10"} {
		tp.find(t, "AWS::SQS::Queue", scope+"Messages"+level).expect(t, map[string]string{
			"QueueName": shortName("mail") + "-" + strings.ToLower(level), "VisibilityTimeout": "930", "RedrivePolicy": scope + "DeadLetters",
		})
		tp.find(t, "AWS::Lambda::EventSourceMapping", scope+"WorkerFunctionFeed"+level).expect(t, map[string]string{
			"EventSourceArn": scope + "Messages" + level, "ScalingConfig": concurrency,
		})
		if !strings.Contains(policy, scope+"Messages"+level) {
			t.Errorf("the worker may not use the queue for %s", level)
		}
	}
	if environment := tp.find(t, "AWS::Lambda::Function", scope).property("Environment"); strings.Count(environment, "priority_sqs") != 1 {
		t.Errorf("the environment is %s", environment)
	}
	expectRefusal(t, func() { New(newStack(t), "Errand", Props{Queues: queues}) }, "Queues[0].Priorities", "Format 2")
}
