package infra

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

// oddName is a queue's name that JSON, IAM and CloudFormation could each misread.
const oddName = `gpu "é"/${x}#1`

func TestAStackWithEveryPropSet(t *testing.T) {
	stack := newStack(t)
	vpc := awsec2.NewVpc(stack, jsii.String("Network"), nil)
	buses := []awsevents.IEventBus{awsevents.NewEventBus(stack, jsii.String("Audit"), nil)}
	errand := New(stack, "Errand", Props{
		Hooks:     HookProps{EventBuses: buses, Networks: []string{*vpc.VpcCidrBlock(), "fd00::/8"}, VPC: vpc},
		Queues:    []Queue{{Name: oddName, Untracked: true}, {Name: "default", HeartbeatWindow: 2 * time.Minute}},
		Retention: 7 * day, RequestsPerSecond: 50, ServiceMemoryMB: 1024, LogRetention: awslogs.RetentionDays_ONE_WEEK,
		AlarmEmail: "ops@example.com", NoTracing: true, NoDashboard: true,
		Format: 2, AccountConcurrency: 7, BurstRequests: 70, AWSManagedKey: true, TableName: "kept-table", BucketName: "kept-bucket",
	})
	role := awsiam.NewRole(stack, jsii.String("Container"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("ecs-tasks.amazonaws.com"), nil),
	})
	for name, value := range *errand.GrantWorker(oddName, role) {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
	}
	vpc.AddFlowLog(jsii.String("Flows"), nil)
	errand.AddWorker("default", WorkerProps{
		Dir: exampleWorker, Timeout: 2 * time.Minute, MemoryMB: 2048, BatchSize: 3, MaxConcurrency: 7,
		Environment: map[string]*string{"COLOUR": jsii.String("green")}, VPC: vpc,
	})
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	// A mistake of the user's own shows that cdk-nag looks, and that Errand's suppressions do not cover it.
	allow(role, *jsii.Strings("arn:aws:s3:::reports/*"), "s3:GetObject")
	tp := synthesise(t, stack)

	t.Run("passes each one on", func(t *testing.T) { passesPropsOn(t, tp) })
	t.Run("feeds the built-in function from a queue of its own", func(t *testing.T) { servesBuiltInQueue(t, tp) })
	t.Run("lets only the built-in function do what hooks need", func(t *testing.T) { grantsHooks(t, tp) })
	t.Run("lets a container serve its queue and no other", func(t *testing.T) { grantsContainer(t, tp) })
	t.Run("has findings only for the user's own mistakes", func(t *testing.T) {
		if got := findings(stack); len(got) != 2 || !strings.Contains(got[0], "The workers may take all 7") ||
			!strings.Contains(got[1], "AwsSolutions-IAM5[Resource::arn:aws:s3:::reports/*]") {
			t.Errorf("the findings are %q", got)
		}
	})
	t.Run("passes cfn-lint", func(t *testing.T) { lint(t, tp.path) })
}

func passesPropsOn(t *testing.T, tp template) {
	api, worker := tp.find(t, functionType, "ErrandApi"), tp.find(t, functionType, defaultQueueID)
	api.expect(t, map[string]string{"MemorySize": "1024", "TracingConfig": "", "Environment": `"ERRAND_RETENTION_SECONDS":"604800"`})
	api.expect(t, map[string]string{"Environment": `\"window_ms\":120000,\"max_timeout_ms\":110000}`})
	worker.expect(t, map[string]string{
		"MemorySize": "2048", "Timeout": "120", "TracingConfig": "", "VpcConfig": "NetworkPrivateSubnet", "Environment": `"COLOUR":"green"`,
	})
	tp.find(t, policyType, defaultQueueID).expect(t, map[string]string{"PolicyDocument": "ec2:DescribeSubnets"})
	tp.find(t, "AWS::Lambda::EventSourceMapping", defaultQueueID).expect(t, map[string]string{"BatchSize": "3", "ScalingConfig": ":7}"})
	tp.find(t, queueType, "ErrandQueuedefault37A8EEMessages3D7EFAEB").expect(t, map[string]string{"VisibilityTimeout": "150"})
	tp.find(t, "AWS::ApiGatewayV2::Stage", "").expect(t, map[string]string{"DefaultRouteSettings": `:70,"ThrottlingRateLimit":50}`})
	tp.find(t, "AWS::Logs::LogGroup", "ErrandAccessLogs").expect(t, map[string]string{"RetentionInDays": "7"})
	tp.find(t, "AWS::SNS::Subscription", "").expect(t, map[string]string{"Endpoint": "ops@example.com"})
	for _, function := range []resource{api, worker, tp.find(t, functionType, "ErrandSweeper")} {
		function.expect(t, map[string]string{"Environment": `"ERRAND_FORMAT":"2"`})
	}
	tp.find(t, "AWS::DynamoDB::Table", "ErrandTableE70CCE57").expect(t, map[string]string{
		"TableName": "kept-table", "SSESpecification": `"SSEEnabled":true`,
	})
	tp.find(t, "AWS::S3::Bucket", "").expect(t, map[string]string{"BucketName": "kept-bucket"})
	if ids := tp.ids("AWS::CloudWatch::Dashboard"); len(ids) > 0 {
		t.Errorf("NoDashboard left %q", ids)
	}
}

func servesBuiltInQueue(t *testing.T, tp template) {
	tp.find(t, "AWS::Lambda::EventSourceMapping", "ErrandBuiltIn").expect(t, map[string]string{
		"EventSourceArn": "ErrandBuiltInQueueMessages", "FunctionResponseTypes": "ReportBatchItemFailures", "ScalingConfig": ":2}",
	})
	tp.find(t, functionType, "ErrandBuiltIn").expect(t, map[string]string{"RecursiveLoop": "Allow", "Timeout": "310"})
	for _, sender := range []string{"ErrandApi", "ErrandSweeper", "ErrandBuiltIn", defaultQueueID} {
		tp.find(t, functionType, sender).expect(t, map[string]string{"Environment": "ErrandBuiltInQueueMessages"})
		tp.find(t, policyType, sender).expect(t, map[string]string{"PolicyDocument": "ErrandBuiltInQueueMessages"})
	}
}

func grantsContainer(t *testing.T, tp template) {
	policy := tp.find(t, policyType, "Container")
	actions := allowedActions(t, policy)
	if slices.Contains(actions, "xray:PutTraceSegments") || strings.Count(policy.property("PolicyDocument"), "dynamodb:DeleteItem") != 1 {
		t.Errorf("the container may %q", actions)
	}
	policy.expect(t, map[string]string{
		"PolicyDocument": `"dynamodb:DeleteItem","Condition":{"ForAnyValue:StringLike":{"dynamodb:LeadingKeys":["waiters#*","review#*"]}}`,
	})
	policy.expect(t, map[string]string{
		"PolicyDocument": `"sqs:GetQueueAttributes"],"Effect":"Allow","Resource":{"Fn::GetAtt":["ErrandQueuegpux1`,
	})
	policy.expect(t, map[string]string{"PolicyDocument": `{"dynamodb:LeadingKeys":"token*"}},"Effect":"Deny"`})

	// The Lambda worker was added after the grant, and its limit is there all the same.
	queues := resource{Type: "Outputs", Properties: tp.Outputs}
	for _, piece := range []string{`\"gpu \\\"é\\\"/${x}#1\":{\"sqs\"`, `\"window_ms\":0}`, `\"max_timeout_ms\":110000`} {
		queues.expect(t, map[string]string{"ERRANDQUEUES": piece})
	}
}
