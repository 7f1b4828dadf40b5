package infra

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func numberedQueues(count, nameBytes int) (queues []Queue) {
	for i := range count {
		queues = append(queues, Queue{Name: fmt.Sprintf("%0*d", nameBytes, i)})
	}
	return queues
}

// Moving a queue to a nested stack would replace it. The first release took a list if this environment of the api function fitted.
func TestEveryListThatTheFirstReleaseTookStaysInTheUsersStack(t *testing.T) {
	for nameBytes := 2; nameBytes <= 128; nameBytes++ {
		queues, settings := numberedQueues(20, nameBytes), map[string]json.RawMessage{}
		first := countFirstQueues(queues)
		for _, q := range queues[:first+1] {
			settings[q.Name] = fmt.Appendf(nil, `{"sqs":"%080d","dlq":"%080d","window_ms":0}`, 0, 0)
		}
		released := map[string]string{
			envTable: strings.Repeat("x", 255), envBucket: strings.Repeat("x", 63), envSQSPrefix: strings.Repeat("x", 80),
			envRetention: "3600", envQueues: mustJSON(settings),
		}
		if len(mustJSON(released)) <= maxEnvironmentBytes {
			t.Errorf("with names of %d bytes, only %d queues stay, and the first release took more", nameBytes, first)
		}
	}
}

func TestTwoHundredQueuesFitTheLimitsOfCloudFormationIAMAndLambda(t *testing.T) {
	stack := newStack(t)
	queues := numberedQueues(200, 3) // Short names put the most queues in the environment and the policies.
	last := queues[199].Name
	errand := New(stack, "Errand", Props{Format: 2, AccountConcurrency: 1000, Queues: queues})
	errand.AddWorker(last, WorkerProps{Dir: exampleWorker, Timeout: 2 * time.Minute})
	role := awsiam.NewRole(stack, jsii.String("Container"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("ecs-tasks.amazonaws.com"), nil),
	})
	errand.GrantWorker(queues[198].Name, role)
	// The environment is largest when every queue in it has a worker.
	for _, q := range errand.firstQueues() {
		q.maxAttemptTimeout = maxWorkerTimeout
	}
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	root := synthesise(t, stack)
	if got := findings(stack); len(got) > 0 {
		t.Errorf("the findings are %q", got)
	}

	dir, sqsQueues, withWorker := filepath.Dir(root.path), 0, ""
	paths, _ := filepath.Glob(filepath.Join(dir, "*.template.json"))
	for _, path := range paths {
		tp := readTemplate(t, path)
		sqsQueues += len(tp.ids(queueType))
		// A queue has two SQS queues, and with a worker ten resources.
		resources := len(tp.Resources) + 5*len(tp.ids(queueType))/2
		if info, _ := os.Stat(path); resources > 500 || len(tp.Parameters) > 200 || len(tp.Outputs) > 200 || info.Size() > 1_000_000 {
			t.Errorf("%s has %d resources, %d parameters, %d outputs and %d bytes",
				path, resources, len(tp.Parameters), len(tp.Outputs), info.Size())
		}
		for _, id := range tp.ids(policyType) {
			// An ARN with a name of 80 bytes is at most 50 bytes longer than the reference that stands for it.
			policy := tp.Resources[id].property("PolicyDocument")
			if size := len(policy) + 50*strings.Count(policy, "Fn::GetAtt"); size > 10_240 {
				t.Errorf("%s may have %d bytes", id, size)
			}
			tp.Resources[id].expect(t, map[string]string{"PolicyDocument": `/*.errand"`})
		}
		if path != root.path && len(tp.ids("AWS::Lambda::EventSourceMapping")) > 0 {
			withWorker = path
		}
	}
	if sqsQueues != 402 { // Two are for the built-in queue.
		t.Errorf("there are %d SQS queues", sqsQueues)
	}

	documents, _ := filepath.Glob(filepath.Join(dir, "asset.*.errand"))
	if len(documents) != 1 {
		t.Fatalf("the documents are %q", documents)
	}
	text, _ := os.ReadFile(documents[0])
	want := fmt.Sprintf(`"199":{"sqs":%q,"window_ms":30000,"max_timeout_ms":110000}`, shortName(last))
	if !strings.Contains(string(text), want) || strings.Count(string(text), `"sqs"`) != 200-len(errand.firstQueues()) {
		t.Errorf("the document is %s", text)
	}
	nested, key := readTemplate(t, withWorker), strings.TrimPrefix(filepath.Base(documents[0]), "asset.")
	nested.find(t, queueType, "Queue"+shortName(last)+"Messages").expect(t, map[string]string{"QueueName": `"-` + shortName(last) + `"`})
	// The prefix must come from the user's stack, as it does in the environment and the policies.
	if text, _ := os.ReadFile(withWorker); strings.Contains(string(text), "AWS::StackId") {
		t.Error("a nested stack names its queues by its own id")
	}
	for _, function := range []resource{root.find(t, functionType, "ErrandApi"), nested.find(t, functionType, "")} {
		function.expect(t, map[string]string{"Environment": "/" + key})
	}
	lint(t, root.path, withWorker)
}

func TestAWorkersEnvironmentThatLambdaWouldRefuseStopsTheSynth(t *testing.T) {
	stack := newStack(t)
	large := map[string]*string{"LARGE": jsii.String(strings.Repeat("x", 3500))}
	New(stack, "Errand", Props{}).AddWorker("default", WorkerProps{Dir: exampleWorker, Environment: large})
	expectRefusal(t, func() { synthesise(t, stack) }, "WorkerProps.Environment", "Lambda allows 4096")
}
